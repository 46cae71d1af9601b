# The Python for compare.py, and the four peers for `--device cpu`.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - numpy=2
  - h5py=3
  - gromacs=2026.3=nompi_h*
  - lammps=2025.07.22=cpu_*mpi_openmpi*
  - hoomd=7.2.0=cpu_*
  - openmm=8.6.1
