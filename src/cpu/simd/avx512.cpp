// GCC 12 warns of the vectors that its own AVX-512 headers leave undefined on purpose.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

#include "cpu/simd/target.hpp"

const mdmini::cpu::KernelsByFormat mdmini::cpu::kAvx512Kernels = HWY_NAMESPACE::kKernelsByFormat;
