# OpenMM for `--device gpu`. The peers' CUDA versions conflict, so each has its own file.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - openmm=8.6.1
  - cuda-version=13.0
