#include "cpu/simd/target.hpp"

const mdmini::cpu::KernelsByFormat mdmini::cpu::kAvx2Kernels = HWY_NAMESPACE::kKernelsByFormat;
