#include "kernels/common/launcher.hpp"

#include <algorithm>
#include <mutex>

#include "kernels/common/dependent_launch.hpp"

// Some packagings of CUDA 12 leave NVTX out.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
namespace {
void nvtxRangePushA(const char* /*name*/) {}
void nvtxRangePop() {}
}  // namespace
#endif

namespace mdmini::kernels {

void check(cudaError_t status, const std::string& action) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // clears the error, or the next launch reports it
  throw MachineError("CUDA failed while " + action + ": " + cudaGetErrorString(status) + " (" +
                     cudaGetErrorName(status) + ")");
}

StageRange::StageRange(Stage stage) { nvtxRangePushA(std::string(to_string(stage)).c_str()); }

StageRange::~StageRange() { nvtxRangePop(); }

namespace {

bool is_dependent_launch_disabled = false;

/// The limit belongs to the kernel, which all backends of a process share, so it only grows.
void raise_shared_memory_limit(const void* function, int bytes, const std::string& action) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, function), action);
  if (bytes > attributes.maxDynamicSharedSizeBytes)
    check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
          action);
}

/// Programmatic dependent launch needs code for sm_90 or later, and CUDA 12.3 to work in a graph.
bool supports_dependent_launch(const void* function, const std::string& action) {
  constexpr int kFirstVersion = 12030;
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, function), action);
  int driver = 0;
  check(cudaDriverGetVersion(&driver), action);
  return attributes.ptxVersion >= 90 && std::min(driver, CUDART_VERSION) >= kFirstVersion;
}

}  // namespace

void disable_dependent_launch() { is_dependent_launch_disabled = true; }

void Launcher::launch(Stage stage, const KernelLaunch& kernel,
                      const LaunchFunction& launch_function) {
  const StageRange range(stage);
  const std::string action = "launching the " + std::string(to_string(stage)) + " kernel";
  const LaunchDimensions& dimensions = kernel.dimensions;
  const KernelLaunch& previous = last_launches_[int(stage)];
  if (dimensions.shared_bytes >
      (previous.function == kernel.function ? previous.dimensions.shared_bytes : 0))
    raise_shared_memory_limit(kernel.function, int(dimensions.shared_bytes), action);
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  if (!has_dependent_launch_)
    has_dependent_launch_ =
        !is_dependent_launch_disabled && supports_dependent_launch(kernel.function, action);
  const unsigned attribute_count = follows_kernel_ && *has_dependent_launch_ ? 1 : 0;
  check(launch_function({dimensions.grid, dim3(dimensions.block), dimensions.shared_bytes, stream_,
                         &attribute, attribute_count},
                        {batch_state_, timestamps_ + launch_count_++, stage}),
        action);
  last_launches_[int(stage)] = kernel;
  follows_kernel_ = true;
}

}  // namespace mdmini::kernels
