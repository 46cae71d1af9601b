// The `force` and `measure` stages on cluster lists, one warp per cluster. Each pair is computed
// once: a lane sums the forces on the cluster's particles in registers, and scatters the force on
// its neighbor with one atomic per axis.
#include "kernels/clustered/cluster_lists.hpp"
#include "kernels/common/batch_step.cuh"

namespace mdmini::kernels {

template <class F>
LaunchDimensions get_cluster_launch_dimensions(const ClusterLists<F>& lists) {
  return LaunchDimensions::make_covering(std::size_t{lists.capacity.item_warps} * kWarp,
                                         kClusterBlock);
}

/// Each lane holds all the cluster's particles in registers, and processes one neighbor at a time.
template <class F>
class ClusterPairs {
 public:
  /// A warp beyond the last cluster gets an empty one. No load depends on the cluster's header.
  __device__ ClusterPairs(const ClusterLists<F>& lists, const BatchState& batch,
                          const BatchStep<F>& step, const BoxGeometry<F>& geometry)
      : positions_(step.get_positions()),
        entries_(lists.entries + get_index() * lists.capacity.max_neighbors + get_lane()),
        cluster_(lists.clusters[get_index()]),
        first_entries_{__ldcs(entries_), __ldcs(entries_ + kWarp)},
        own_(positions_[first_entries_[0]]),
        origin_(geometry, broadcast(own_.at, 0)) {
    if (get_index() >= batch.required.item_warps) cluster_ = {};
    for (int k = get_lane() * kWarp; k < cluster_.entries; k += kWarp * kWarp) {
      prefetch_to_l2(entries_ + k - get_lane());
    }
    Real3<F> at = origin_.get_separation(own_.at);
    if (get_lane() >= get_size()) at.x = -kPaddingCoordinate;
    for (int m = 0; m < kClusterSize; ++m) {
      members_[m] = broadcast(at, m);
      types_[m] = shuffle(int(own_.type), m);
    }
  }

  __device__ static int get_lane() { return int(threadIdx.x % kWarp); }
  [[nodiscard]] __device__ std::uint32_t get_first() const { return cluster_.first; }
  [[nodiscard]] __device__ int get_size() const { return cluster_.size; }

  /// The number of times that for_each_neighbor calls its body.
  [[nodiscard]] __device__ int get_iteration_count() const {
    return max(1, (cluster_.entries + kWarp - 1) / kWarp);
  }

  /// Calls body(j, type, member) for this lane's entries, with the warp converged. member(m) is the
  /// cluster's particle m as a Neighbor of j, or beyond the cutoff if they are not a pair.
  template <class Body>
  __device__ void for_each_neighbor(const Body& body) const {
    const std::uint32_t* entries = entries_;
    std::uint32_t prefetched[] = {first_entries_[0], first_entries_[1]};
    Position<F> next_position = own_;
    int remaining = cluster_.entries;
    const auto process_entry = [&](auto is_first) {
      const Position<F> position = next_position;
      Real3<F> at = origin_.get_separation(position.at);
      // The type test never passes. It keeps the register live: ptxas reuses a dead one, which then
      // stalls on the pending load.
      if (get_lane() >= remaining || position.type > 0xffU) at.x = kPaddingCoordinate;
      const std::uint32_t j = prefetched[0];
      next_position = positions_[prefetched[0] = prefetched[1]];
      prefetched[1] = __ldcs((entries += kWarp) + kWarp);
      body(j, int(position.type), [&](int m) {
        Neighbor<F> member{members_[m] - at, types_[m]};
        if (is_first && m >= get_lane())
          member.separation.x = kPaddingCoordinate;  // counts intra-cluster pairs once
        return member;
      });
    };
    process_entry(std::true_type{});
#pragma unroll 1
    for (remaining -= kWarp; remaining > 0; remaining -= kWarp) process_entry(std::false_type{});
  }

 private:
  __device__ static std::size_t get_index() { return get_thread_index() / kWarp; }
  template <class T>
  __device__ static Vec3<T> broadcast(Vec3<T> value, int lane) {
    const auto get = [&](T component) -> T {
      if constexpr (std::is_integral_v<T>) {
        return shuffle(component, lane);
      } else {
        return shuffle(plain(component), lane);
      }
    };
    return {get(value.x), get(value.y), get(value.z)};
  }

  const Position<F>* positions_;
  const std::uint32_t* entries_;  ///< this lane's
  Cluster cluster_;
  std::uint32_t first_entries_[2];
  Position<F> own_;  ///< of this lane's first entry
  MinimumImage<F> origin_;
  Real3<F> members_[kClusterSize];
  int types_[kClusterSize];
};

constexpr int kGroup = 4;  ///< pairs interleaved for instruction-level parallelism

/// A lane's force accumulator. In `fixed` it has 32 bits, and takes only weak pair forces.
template <class F>
struct LaneSum {
  using Number = std::conditional_t<kIsFixed<F>, std::uint32_t, typename F::ForceAccumulator>;
  Vec3<Number> sum;

  /// Returns an accumulator preloaded to cancel the rounding bias of `term_count` additions, or
  /// subtractions if it is negative.
  __device__ static LaneSum make_preloaded(int term_count) {
    if constexpr (kIsFixed<F>) {
      return {get_rounding_bias_correction(term_count)};
    } else {
      return {};
    }
  }

  /// Adds a pair force to this accumulator, and subtracts it from `other`.
  __device__ void add(Real3<F> separation, typename F::Real force_div_r, LaneSum& other) {
    if constexpr (kIsFixed<F>) {
      const Vec3<Number> term = round_by_addition(separation * force_div_r);
      sum = sum + term;
      other.sum = other.sum - term;
    } else {
      sum = mul_add(separation, force_div_r, sum);
      other.sum = mul_add(separation, -force_div_r, other.sum);
    }
  }

  __device__ static typename F::ForceAccumulator widen(Number number) {
    return std::conditional_t<kIsFixed<F>, std::int32_t, Number>(number);
  }
};

/// For the pairs of j with particles first .. first + kGroup - 1: scatters each force at or above
/// fast_round_limit with 64-bit atomics, and zeroes its force_div_r.
template <class F>
__device__ void scatter_strong_forces(const DeviceState<F>& state, const Forces<F>& forces,
                                      std::uint32_t j, std::uint32_t first,
                                      const Real3<F>* separation, typename F::Real* force_div_r) {
  const float limit = state.parameters.pairs.fast_round_limit;
  float magnitude_sum = std::fabs(force_div_r[0].value);
  for (int e = 1; e < kGroup; ++e) magnitude_sum += std::fabs(force_div_r[e].value);
  if (magnitude_sum < limit) return;
#pragma unroll
  for (int e = 0; e < kGroup; ++e) {
    if (std::fabs(force_div_r[e].value) < limit) continue;
    const ForceAccumulator3<F> term = compute_pair_term<F>(force_div_r[e], separation[e]);
    scatter_force(state, forces, j, term);
    scatter_force(state, forces, first + e, ForceAccumulator3<F>{} - term);
    force_div_r[e] = 0;
  }
}

/// Reduces the lanes' accumulators by a shared-memory transpose, and scatters the totals.
template <class F>
__device__ void scatter_member_forces(const DeviceState<F>& state, const Forces<F>& forces,
                                      const ClusterPairs<F>& pairs, const LaneSum<F>* sums) {
  using Number = typename LaneSum<F>::Number;
  constexpr int kSums = 3 * kClusterSize;
  struct alignas(16) Row {
    Number by_lane[kWarp + 16 / sizeof(Number)];  // padded against bank conflicts
  };
  __shared__ Row rows_of_warp[kClusterBlock / kWarp][kSums];
  Row* rows = rows_of_warp[threadIdx.x / kWarp];
  const int lane = pairs.get_lane();
  for (int k = 0; k < kSums; ++k)
    rows[k].by_lane[lane] = sums[k % kClusterSize].sum[k / kClusterSize];
  sync_warp();
  if (lane >= kSums || lane % kClusterSize >= pairs.get_size()) return;
  typename F::ForceAccumulator total = 0;
  for (int other = 0; other < kWarp; ++other) total += LaneSum<F>::widen(rows[lane].by_lane[other]);
  const std::size_t axis = lane / kClusterSize;
  if (is_injected(state.parameters.injected_fault, InjectedFault::WrongSign) && axis == 1)
    total = -total;
  atomic_add(forces.get_address(state.size, axis, pairs.get_first()) + lane % kClusterSize, total);
}

/// The highest occupancy that leaves a thread the registers that it needs.
template <class F, CoefficientStorage kStorage>
constexpr int kResidentBlocks = sizeof(typename F::Real) == 8             ? 3
                                : kStorage == CoefficientStorage::OneType ? 5
                                                                          : 4;

template <class F, CoefficientStorage kStorage>
__global__ void __launch_bounds__(kClusterBlock, kResidentBlocks<F, kStorage>)
    cluster_force_kernel(LaunchContext launch, DeviceState<F> state, ClusterLists<F> lists,
                         int step_index) {
  BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, needs_forces(batch, step_index))) return;
  crash_if_injected(state);
  const BatchStep<F> step(state, batch, max(step_index, 0));
  const BoxGeometry<F> geometry = step.get_geometry();  // a copy, which atomics cannot alias
  const ClusterPairs<F> pairs(lists, batch, step, geometry);
  if (pairs.get_size() == 0) return;

  LaneSum<F> on_members[kClusterSize];
  for (LaneSum<F>& sum : on_members) sum = LaneSum<F>::make_preloaded(-pairs.get_iteration_count());
  pairs.for_each_neighbor([&](std::uint32_t j, int type, const auto& member) {
    const PairRow<F, kStorage> row(state.parameters.pairs, type);
    auto on_j = LaneSum<F>::make_preloaded(kClusterSize);
#pragma unroll
    for (int first = 0; first < kClusterSize; first += kGroup) {
      Real3<F> separation[kGroup];
      typename F::Real force_div_r[kGroup];
      for (int e = 0; e < kGroup; ++e) {
        const Neighbor<F> other = member(first + e);
        separation[e] = other.separation;
        force_div_r[e] = row.compute_force_div_r(other.separation, other.type);
      }
      if constexpr (kIsFixed<F>) {
        scatter_strong_forces(state, lists.forces, j, pairs.get_first() + first, separation,
                              force_div_r);
      }
      for (int e = 0; e < kGroup; ++e)
        on_j.add(separation[e], force_div_r[e], on_members[first + e]);
    }
    const auto [x, y, z] = on_j.sum;
    if (x == 0 && y == 0 && z == 0) return;
    scatter_force(state, lists.forces, j,
                  {LaneSum<F>::widen(x), LaneSum<F>::widen(y), LaneSum<F>::widen(z)});
  });
  scatter_member_forces(state, lists.forces, pairs, on_members);
}

template <class F>
void launch_cluster_force(Launcher& launcher, const DeviceState<F>& state,
                          const ClusterLists<F>& lists, int step_index) {
  dispatch_coefficient_storage(state.parameters.pairs.storage, [&](auto storage) {
    launcher.launch<cluster_force_kernel<F, decltype(storage)::value>>(
        Stage::Force, get_cluster_launch_dimensions(lists), state, lists, step_index);
  });
}

template <class F>
__global__ void __launch_bounds__(kClusterBlock, sizeof(typename F::Real) == 4 ? 4 : 3)
    cluster_measure_kernel(LaunchContext launch, DeviceState<F> state, ClusterLists<F> lists) {
  BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, batch.measure)) return;
  const BatchStep<F> step(state, batch, 0);
  const ClusterPairs<F> pairs(lists, batch, step, step.get_geometry());
  const ObservedSums sums;
  Observables thread_sum{};
  pairs.for_each_neighbor([&](std::uint32_t j, int type, const auto& member) {
    const auto members = [&](const auto& visit) { visit_group<F, kClusterSize>(visit, member); };
    step.observe_pairs_of(j, type, members, 1, thread_sum);
  });
  sums.add(thread_sum.sums);
  const std::uint32_t i = pairs.get_first() + pairs.get_lane();
  finish_measurement(state, lists.forces, step, i, pairs.get_lane() < pairs.get_size(), sums);
}

template <class F>
void launch_cluster_step(Launcher& launcher, const DeviceState<F>& state,
                         const ClusterLists<F>& lists, int step_index) {
  launch_cluster_force(launcher, state, lists, step_index);
  launch_integrate(launcher, state, lists.forces, step_index);
}

template <class F>
void launch_cluster_measure(Launcher& launcher, const DeviceState<F>& state,
                            const ClusterLists<F>& lists) {
  launch_cluster_force(launcher, state, lists, kForMeasurement);
  launcher.launch<cluster_measure_kernel<F>>(Stage::Measure, get_cluster_launch_dimensions(lists),
                                             state, lists);
}

#define MDMINI_INSTANTIATE(F)                                                                 \
  template void launch_cluster_step(Launcher&, const DeviceState<F>&, const ClusterLists<F>&, \
                                    int);                                                     \
  template void launch_cluster_measure(Launcher&, const DeviceState<F>&, const ClusterLists<F>&);
MDMINI_FOR_EACH_PRECISION(MDMINI_INSTANTIATE)

}  // namespace mdmini::kernels
