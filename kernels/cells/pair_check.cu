// The missed-pair check, for particles displaced by more than half the skin since the last rebuild.
#include "kernels/common/batch_step.cuh"
#include "physics/neighbor/pair_check.hpp"

namespace mdmini::kernels {

constexpr int kPairCheckBlock = 256;
constexpr int kMaxThreads = 1 << 17;  ///< about what a large GPU runs at once

template <class F>
__global__ void __launch_bounds__(kPairCheckBlock)
    pair_check_kernel(LaunchContext launch, DeviceState<F> state, int step_index) {
  trigger_dependent_launch();  // overlaps the prologue of the next step
  BatchState& batch = wait_for_dependency(launch);
  const std::uint32_t displaced_count = batch.displaced_counts[step_index & 1];
  const BatchStep<F> next(state, batch, step_index + 1);
  if (is_first_thread()) batch.displaced_counts[(step_index + 1) & 1] = 0;
  if (!mark_skipped_unless(launch, (step_index < batch.active_step_count) & (batch.stale == 0)) ||
      displaced_count == 0)
    return;
  bool stale = displaced_count > get_max_displaced_count(state.size);
  // The slowest search sets the latency, so each particle gets as many threads as are available.
  const unsigned threads = gridDim.x * kPairCheckBlock;
  unsigned group_size = 16;
  while (group_size < kPairCheckBlock && 2 * group_size * displaced_count <= threads)
    group_size *= 2;
  const unsigned columns = group_size >= 128 ? group_size / 32 : group_size / 16;
  const unsigned self = threadIdx.x % group_size;
  const SearchShare share{int(self / columns), int(group_size / columns), int(self % columns),
                          int(columns)};
  for (unsigned s = unsigned(get_thread_index()) / group_size; s < displaced_count && !stale;
       s += threads / group_size) {
    stale = has_missed_pair(state.parameters, state.grid, state.cell_start, next.get_positions(),
                            next.get_velocities(), state.get_displaced_indices()[s], share);
  }
  if (!stale) return;
  batch.stale = 1;
  batch.active_step_count = step_index + 1;
}

template <class F>
void launch_pair_check(Launcher& launcher, const DeviceState<F>& state, int step_index) {
  const LaunchDimensions dimensions = LaunchDimensions::make_covering(
      std::min<std::size_t>(state.size / 4 + 1, kMaxThreads), kPairCheckBlock);
  launcher.launch<pair_check_kernel<F>>(Stage::PairCheck, dimensions, state, step_index);
}

#define MDMINI_INSTANTIATE(F) \
  template void launch_pair_check(Launcher&, const DeviceState<F>&, int);
MDMINI_FOR_EACH_PRECISION(MDMINI_INSTANTIATE)

}  // namespace mdmini::kernels
