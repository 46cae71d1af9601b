# HOOMD-blue for `--device gpu`. The peers' CUDA versions conflict, so each has its own file.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - hoomd=4.9.1=gpu*
