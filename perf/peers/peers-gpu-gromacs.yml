# GROMACS for `--device gpu`. The peers' CUDA versions conflict, so each has its own file.
channels: [conda-forge, nodefaults]
dependencies:
  - gromacs=2026.3=nompi_cuda*
