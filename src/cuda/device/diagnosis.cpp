#include "cuda/device/diagnosis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace mdmini::cuda {

std::string format_target_list(const char* prefix, const std::vector<int>& numbers) {
  if (numbers.empty()) return "none";
  return fmt::format("{}{}", prefix, fmt::join(numbers, fmt::format(", {}", prefix)));
}

bool needs_jit(const CudaBuild& build, int compute_capability) {
  return std::ranges::none_of(build.sass_targets, [&](int target) {
    return target / 10 == compute_capability / 10 && target <= compute_capability;
  });
}

std::string describe_missing_driver() {
  return "no NVIDIA driver was found; install one, or in a container pass the GPU through";
}

std::string describe_old_driver(const CudaBuild& build, const std::string& driver_cuda) {
  return fmt::format(
      "the NVIDIA driver is too old: it supports CUDA {}, and this build uses CUDA {}. Update the "
      "driver, build with an older toolkit, or run with --device cpu",
      driver_cuda, build.toolkit);
}

std::string describe_missing_code(const CudaBuild& build, const Device& device) {
  return fmt::format(
      "this build has no code for {0} (sm_{1}). It holds machine code for {2} and PTX for {3}, "
      "from CUDA {4}. Build with -DCMAKE_CUDA_ARCHITECTURES={1} and a toolkit that knows that "
      "target, or run with --device cpu",
      device.name, device.gpu->compute_capability, format_target_list("sm_", build.sass_targets),
      format_target_list("compute_", build.ptx_targets), build.toolkit);
}

std::string describe_new_ptx(const CudaBuild& build, const Device& device) {
  return fmt::format(
      "this build's PTX, from CUDA {0}, is too new for the driver, which supports CUDA {1}, and "
      "{2} would have to run it by JIT. Build with -DCMAKE_CUDA_ARCHITECTURES={3} so that no JIT "
      "is needed, update the driver, or build with CUDA {1} or older",
      build.toolkit, device.gpu->driver_cuda, device.name, device.gpu->compute_capability);
}

}  // namespace mdmini::cuda
