#include "cpu/simd/target.hpp"

const mdmini::cpu::KernelsByFormat mdmini::cpu::kBaselineKernels = HWY_NAMESPACE::kKernelsByFormat;
