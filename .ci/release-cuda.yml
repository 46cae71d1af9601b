# The one CUDA that has every GPU generation from Maxwell to Blackwell, and a host compiler that it
# accepts. Its package excludes GCC 16, so it cannot be in .ci/release.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_impl_linux-64=12
  - sysroot_linux-64=2.28
  - cuda-version=12.9
  - cuda-nvcc-impl
  - cuda-nvtx-dev
