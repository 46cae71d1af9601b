// The prologue of every kernel in a batch, and global-memory loads.
#pragma once

#include "kernels/common/device_state.hpp"
#include "kernels/common/intrinsics.cuh"

/// For explicit instantiations. They spell out each signature: with `decltype`, nvcc 13.2 crashes.
#define MDMINI_FOR_EACH_PRECISION(macro) macro(Fixed) macro(Single) macro(Double)

namespace mdmini::kernels {

/// A coordinate beyond any cutoff that tiles or clusters support.
constexpr float kPaddingCoordinate = 1e4F;

__device__ inline Timestamp read_timestamp(Stage stage) {
  return read_global_timer() << kTimestampStageBits | (Timestamp(stage) + 1);
}

__device__ inline bool is_first_thread() {
  return (threadIdx.x | blockIdx.x | blockIdx.y | blockIdx.z) == 0;
}

/// Waits for the preceding kernel, triggers the next (programmatic dependent launch) and records
/// the timestamp. All threads of the block call this. A block that has no work may skip the wait,
/// because the first block always waits.
__device__ inline BatchState& wait_for_dependency(const LaunchContext& launch,
                                                  bool may_have_work = true) {
  if (is_first_thread() || (threadIdx.x == 0 && may_have_work)) {
    wait_for_preceding_kernel();
    trigger_dependent_launch();
    if (is_first_thread()) *launch.timestamp = read_timestamp(launch.stage);
  }
  __syncthreads();
  return *launch.batch_state;
}

/// Returns `has_work`. If it is false, the launch is timed as Stage::Skipped.
__device__ inline bool mark_skipped_unless(const LaunchContext& launch, bool has_work) {
  if (!has_work && is_first_thread())
    *launch.timestamp += Timestamp(Stage::Skipped) - Timestamp(launch.stage);
  return has_work;
}

/// Calls use(i, load(i)) for i = first, first + stride, ... below `end`, with kInFlight loads in
/// flight to hide latency.
template <int kInFlight, class Load, class Use>
__device__ void for_each_loaded(int first, int end, int stride, const Load& load, const Use& use) {
#pragma unroll 1
  for (; first < end; first += kInFlight * stride) {
    decltype(load(0)) values[kInFlight];
    for (int e = 0; e < kInFlight; ++e) values[e] = load(min(first + e * stride, end - 1));
    for (int e = 0; e < kInFlight; ++e) {
      if (first + e * stride < end) use(first + e * stride, values[e]);
    }
  }
}

__device__ inline std::size_t get_thread_index() {
  return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

/// Loads through the read-only (texture) cache.
template <class F>
__device__ Position<F> fetch(const Position<F>* position) {
  if constexpr (kCoordBits<F> == 32) {
    const uint4 all = __ldg(reinterpret_cast<const uint4*>(position));
    return {{all.x, all.y, all.z}, all.w};
  } else {
    const ulonglong2 xy = __ldg(reinterpret_cast<const ulonglong2*>(position));
    const ulonglong2 rest = __ldg(reinterpret_cast<const ulonglong2*>(position) + 1);
    return {{xy.x, xy.y, rest.x}, rest.y};
  }
}

/// Called by a list build that exceeds its capacity. Cancels the rest of the batch.
__device__ inline void report_overflow(BatchState& batch) {
  batch.overflowed = 1;
  batch.active_step_count = 0;
  batch.measure = false;
}

}  // namespace mdmini::kernels
