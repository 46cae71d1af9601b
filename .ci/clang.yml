# clang-format and clang-tidy, with CUDA headers of a version that this clang can parse, and the C++
# library of GCC 13, so that clang-tidy rejects whatever the oldest supported compiler lacks.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22.1.0
  - clang=22.1.0
  - libstdcxx-devel_linux-64=13
  - cuda-version=12.9
  - cuda-nvcc-impl
  - cuda-nvtx-dev
  - libcurand-dev
