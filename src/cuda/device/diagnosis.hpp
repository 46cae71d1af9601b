// Error messages for a build that is incompatible with a GPU or driver. They need no CUDA.
#pragma once

#include <string>

#include "model/record.hpp"

namespace mdmini::cuda {

/// "sm_80, sm_90", or "none".
std::string format_target_list(const char* prefix, const std::vector<int>& numbers);

/// Whether the driver must JIT-compile PTX, because no machine code of the build runs on this GPU.
bool needs_jit(const CudaBuild& build, int compute_capability);

std::string describe_missing_driver();
std::string describe_old_driver(const CudaBuild& build, const std::string& driver_cuda);
std::string describe_missing_code(const CudaBuild& build, const Device& device);
std::string describe_new_ptx(const CudaBuild& build, const Device& device);

}  // namespace mdmini::cuda
