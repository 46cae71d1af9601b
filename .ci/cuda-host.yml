# A host compiler for nvcc: the newest GCC that every toolkit from CUDA 12.0 on accepts, with glibc
# headers that are also old enough for all of them.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_impl_linux-64=12
  - sysroot_linux-64=2.28
