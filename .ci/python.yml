# The tests with other programs' readers, the HOOMD-blue references, and the linters of scripts.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12 # what this build of HOOMD-blue needs
  - numpy=2
  - h5py=3
  - mdanalysis=2.10.0
  - gsd=5.0.1
  - hoomd=7.2.0=cpu_*
  - ase=3.29.0
  - freud=3.6.1
  - markdown-it-py=4
  - pytest=9
  - ruff=0.16.9
  - shellcheck=0.11.0
