# The host toolchain of the release archive: a compiler and C++ libraries for glibc 2.28.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_impl_linux-64=16
  - sysroot_linux-64=2.28
  - yaml-cpp-static=0.8
