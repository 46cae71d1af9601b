#pragma once

#include <cuda_runtime.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <typeinfo>

#include "kernels/common/batch_state.hpp"
#include "util/errors.hpp"

namespace mdmini::kernels {

/// Throws MachineError, naming `action`, unless `status` is cudaSuccess.
void check(cudaError_t status, const std::string& action);

/// An NVTX range under a stage's name.
class StageRange {
 public:
  explicit StageRange(Stage stage);
  StageRange(const StageRange&) = delete;
  StageRange& operator=(const StageRange&) = delete;
  ~StageRange();
};

struct LaunchDimensions {
  dim3 grid;
  int block = 0;
  std::size_t shared_bytes = 0;

  static LaunchDimensions make_covering(std::size_t threads, int block) {
    return {static_cast<unsigned>((threads + block - 1) / block), block};
  }
};

/// The kernel that a stage last launched.
struct KernelLaunch {
  const void* function = nullptr;
  const std::type_info* name = nullptr;  ///< of KernelName<kernel>
  LaunchDimensions dimensions;
};

template <auto kKernel>
struct KernelName {};

/// Launches the kernels of a batch on one stream, each with its own timestamp.
class Launcher {
 public:
  Launcher(cudaStream_t stream, BatchState* batch_state, Timestamp* timestamps)
      : stream_(stream), batch_state_(batch_state), timestamps_(timestamps) {}

  [[nodiscard]] cudaStream_t get_stream() const { return stream_; }
  [[nodiscard]] const KernelLaunch& get_last_launch(Stage stage) const {
    return last_launches_[int(stage)];
  }
  void begin_batch() { launch_count_ = 0; }
  /// Disables programmatic dependent launch for the next kernel.
  void end_overlap() { follows_kernel_ = false; }

#ifdef __CUDACC__
  template <auto kKernel, class... Args>
  void launch(Stage stage, LaunchDimensions dimensions, const Args&... args) {
    const KernelLaunch kernel{reinterpret_cast<const void*>(kKernel), &typeid(KernelName<kKernel>),
                              dimensions};
    launch(stage, kernel, [&](const cudaLaunchConfig_t& config, LaunchContext launch) {
      return cudaLaunchKernelEx(&config, kKernel, launch, args...);
    });
  }
#endif

 private:
  using LaunchFunction = std::function<cudaError_t(const cudaLaunchConfig_t&, LaunchContext)>;
  void launch(Stage stage, const KernelLaunch& kernel, const LaunchFunction& launch_function);

  cudaStream_t stream_;
  BatchState* batch_state_;
  Timestamp* timestamps_;
  int launch_count_ = 0;
  bool follows_kernel_ = false;
  std::optional<bool> has_dependent_launch_;  ///< the same for every kernel of a build
  std::array<KernelLaunch, kStageCount> last_launches_{};
};

}  // namespace mdmini::kernels
