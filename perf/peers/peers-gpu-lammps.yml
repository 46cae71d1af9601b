# LAMMPS for `--device gpu`. The peers' CUDA versions conflict, so each has its own file.
channels: [conda-forge, nodefaults]
dependencies:
  - lammps=2024.08.29=cuda129*
