// The `force` and `measure` stages on Verlet lists. Forces are gathered from full lists
// (`classic`), or computed once per pair of a half list and scattered with atomics (`atomic`).
#include "kernels/common/batch_step.cuh"
#include "kernels/verlet/verlet_lists.hpp"

namespace mdmini::kernels {

/// Every `stride`-th neighbor of one particle, from `first` on.
template <class F>
class VerletNeighbors {
 public:
  /// A thread beyond the last particle gets an empty list.
  __device__ VerletNeighbors(const DeviceState<F>& state, const VerletLists<F>& lists,
                             const BatchStep<F>& step, const BoxGeometry<F>& geometry,
                             std::size_t particle, int first, int stride)
      : positions_(step.get_positions()),
        self_(fetch(positions_ + min(particle, std::size_t{state.size} - 1))),
        origin_(geometry, self_.at),
        entries_(lists.entries + lists.get_entry_offset(std::uint32_t(particle))),
        count_(particle < state.size ? lists.counts[particle] : 0),
        first_(first),
        stride_(stride) {}

  [[nodiscard]] __device__ int get_type() const { return int(self_.type); }

  /// Calls visit(j, separation, type).
  template <class Visit>
  __device__ void visit_with_index(const Visit& visit) const {
#pragma unroll 4
    for (unsigned k = first_; k < count_; k += stride_) {
      const std::uint32_t j = __ldcs(entries_ + std::size_t{k} * kWarp);
      const Position<F> other = fetch(positions_ + j);
      visit(j, origin_.get_separation(other.at), int(other.type));
    }
  }

  template <class Visit>
  __device__ void operator()(const Visit& visit) const {
    visit_with_index(
        [&](std::uint32_t /*j*/, Real3<F> separation, int type) { visit(separation, type); });
  }

 private:
  const Position<F>* positions_;
  Position<F> self_;
  MinimumImage<F> origin_;
  const std::uint32_t* entries_;
  unsigned count_;
  unsigned first_;
  unsigned stride_;
};

template <class F, CoefficientStorage kStorage, bool kHalf>
__global__ void __launch_bounds__(kMaxBlock)
    verlet_force_kernel(LaunchContext launch, DeviceState<F> state, VerletLists<F> lists,
                        int step_index) {
  BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, needs_forces(batch, step_index))) return;
  crash_if_injected(state);
  const int threads_per_atom = lists.threads_per_atom;
  const std::size_t i = get_thread_index() >> (__ffs(threads_per_atom) - 1);
  const int offset = int(threadIdx.x) & (threads_per_atom - 1);
  const BatchStep<F> step(state, batch, max(step_index, 0));
  const BoxGeometry<F> geometry = step.get_geometry();  // a copy, which is loaded only once
  const VerletNeighbors<F> neighbors(state, lists, step, geometry, i, offset, threads_per_atom);

  ForceAccumulator3<F> force{};
  if constexpr (kHalf) {
    const PairRow<F, kStorage> row(state.parameters.pairs, neighbors.get_type());
    neighbors.visit_with_index([&](std::uint32_t j, Real3<F> separation, int type) {
      const auto force_div_r = row.compute_force_div_r(separation, type);
      if (plain(force_div_r) == 0) return;
      ForceAccumulator3<F> term = compute_pair_term<F>(force_div_r, separation);
      if (is_injected(state.parameters.injected_fault, InjectedFault::WrongSign)) term.y = -term.y;
      force = force + term;
      if (is_injected(state.parameters.injected_fault, InjectedFault::LostAtomic) && i % 64 == 0)
        return;
      scatter_force(state, lists.forces, j, ForceAccumulator3<F>{} - term);
    });
  } else {
    force = sum_pair_forces<F, kStorage>(state.parameters.pairs, neighbors.get_type(), neighbors);
  }

  force = sum_over_lanes(force, threads_per_atom);
  if (i >= state.size || offset != 0) return;
  if constexpr (kHalf) {
    scatter_force(state, lists.forces, i, force);
  } else {
    for (int axis = 0; axis < 3; ++axis)
      *lists.forces.get_address(state.size, axis, i) = force[axis];
  }
}

template <class F>
void launch_verlet_force(Launcher& launcher, const DeviceState<F>& state,
                         const VerletLists<F>& lists, int step_index) {
  const auto dimensions = LaunchDimensions::make_covering(
      std::size_t{state.size} * lists.threads_per_atom, lists.block);
  dispatch_coefficient_storage(state.parameters.pairs.storage, [&](auto storage) {
    dispatch_flag(lists.forces.scattered, [&](auto is_half) {
      launcher.launch<verlet_force_kernel<F, decltype(storage)::value, decltype(is_half)::value>>(
          Stage::Force, dimensions, state, lists, step_index);
    });
  });
}

template <class F>
__global__ void verlet_measure_kernel(LaunchContext launch, DeviceState<F> state,
                                      VerletLists<F> lists) {
  BatchState& batch = wait_for_dependency(launch);
  const BatchStep<F> step(state, batch, 0);
  if (!mark_skipped_unless(launch, batch.measure)) return;
  const std::size_t i = get_thread_index();
  const VerletNeighbors<F> neighbors(state, lists, step, step.get_geometry(), i, 0, 1);
  const ObservedSums sums;
  Observables pairs{};
  step.observe_pairs_of(i, neighbors.get_type(), neighbors, lists.forces.scattered ? 1 : 0.5,
                        pairs);
  sums.add(pairs.sums);
  finish_measurement(state, lists.forces, step, i, i < state.size, sums);
}

template <class F>
void launch_verlet_step(Launcher& launcher, const DeviceState<F>& state,
                        const VerletLists<F>& lists, int step_index) {
  launch_verlet_force(launcher, state, lists, step_index);
  launch_integrate(launcher, state, lists.forces, step_index);
}

template <class F>
void launch_verlet_measure(Launcher& launcher, const DeviceState<F>& state,
                           const VerletLists<F>& lists) {
  launch_verlet_force(launcher, state, lists, kForMeasurement);
  launcher.launch<verlet_measure_kernel<F>>(
      Stage::Measure, LaunchDimensions::make_covering(state.size, 128), state, lists);
}

#define MDMINI_INSTANTIATE(F)                                                                     \
  template void launch_verlet_step(Launcher&, const DeviceState<F>&, const VerletLists<F>&, int); \
  template void launch_verlet_measure(Launcher&, const DeviceState<F>&, const VerletLists<F>&);
MDMINI_FOR_EACH_PRECISION(MDMINI_INSTANTIATE)

}  // namespace mdmini::kernels
