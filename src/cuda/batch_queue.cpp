#include "cuda/batch_queue.hpp"

#include "cuda/device/resources.hpp"
#include "kernels/common/device_state.hpp"

namespace mdmini::cuda {

/// The plan kernel reads timestamps a warp at a time, and one beyond.
constexpr std::size_t kTimestampCount = kernels::kMaxLaunches + 2 * kernels::kWarp;

BatchQueue::BatchQueue()
    : launcher_(get_stream(), device_state_.reserve(1),
                timestamps_.reserve_zeroed(kTimestampCount, get_stream())) {
  *host_state_ = {};
  noise_ring_.reserve_zeroed(kernels::kNoiseRingSize, get_stream());
}

void BatchQueue::run_batches(std::int64_t batch_count, BatchShape shape,
                             const std::function<void(kernels::Launcher&, bool)>& launch_batch) {
  cudaStream_t stream = get_stream();
  host_state_->noise_ring = noise_ring_.data();
  copy_async(device_state_.data(), host_state_.get(), 1, stream);
  for (; batch_count > 0; batch_count -= shape.repeat_count) {
    if (batch_count < shape.repeat_count) shape.repeat_count = 1;
    GraphExec& graph = graphs_[shape];
    if (!graph) {
      graph = capture_graph(stream, [&] {
        for (int i = 0; i < shape.repeat_count; ++i) launch_batch(launcher_, i == 0);
      });
    }
    check(cudaGraphLaunch(graph.get(), stream), "launching a graph");
  }
  kernels::launch_commit(launcher_);
  copy(host_state_.get(), device_state_.data(), 1, stream);
}

void BatchQueue::reset_timers() {
  kernels::launch_commit(launcher_);  // restarts the open `host` stage
  check(cudaStreamSynchronize(get_stream()), "running the kernels");
  host_state_->timers = {};
}

std::vector<KernelTime> BatchQueue::get_kernel_times(const GpuProperties& gpu) const {
  const kernels::Timers& timers = host_state_->timers;
  std::vector<KernelTime> rows;
  for (int i = 0; i < kStageCount; ++i) {
    if (timers.calls[i] == 0) continue;
    const auto stage = static_cast<Stage>(i);
    rows.push_back({std::string(to_string(stage)), std::int64_t(timers.calls[i]),
                    1e-6 * double(timers.nanoseconds[i]), std::nullopt});
    // In these two stages, the kernel only records a timestamp.
    const bool is_kernel = stage != Stage::Host && stage != Stage::CellCopy;
    const kernels::KernelLaunch& launch = launcher_.get_last_launch(stage);
    if (is_kernel && launch.function != nullptr) rows.back().resources = get_resources(launch, gpu);
  }
  return rows;
}

}  // namespace mdmini::cuda
