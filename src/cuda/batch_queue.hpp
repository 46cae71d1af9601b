// The stream, the CUDA graphs of batches, and the host's copy of the BatchState. Between calls the
// GPU is idle and that copy is authoritative.
#pragma once

#include <map>

#include "cuda/handles.hpp"
#include "cuda/scheduler.hpp"
#include "model/record.hpp"

namespace mdmini::cuda {

class BatchQueue {
 public:
  BatchQueue();

  [[nodiscard]] cudaStream_t get_stream() const { return stream_.get(); }
  [[nodiscard]] kernels::BatchState& get_batch_state() const { return *host_state_; }

  /// Runs and synchronizes. launch_batch(launcher, is_first) is captured if no graph is cached.
  void run_batches(std::int64_t batch_count, BatchShape shape,
                   const std::function<void(kernels::Launcher&, bool)>& launch_batch);
  /// Call it when the arguments of any kernel change.
  void invalidate_graphs() { graphs_.clear(); }

  void reset_timers();
  [[nodiscard]] std::vector<KernelTime> get_kernel_times(const GpuProperties& gpu) const;

 private:
  Stream stream_ = make_stream();
  Pinned<kernels::BatchState> host_state_ = allocate_pinned<kernels::BatchState>(1);
  DeviceArray<kernels::BatchState> device_state_;
  DeviceArray<kernels::Timestamp> timestamps_;
  DeviceArray<BussiNoise> noise_ring_;
  kernels::Launcher launcher_;
  std::map<BatchShape, GraphExec> graphs_;
};

}  // namespace mdmini::cuda
