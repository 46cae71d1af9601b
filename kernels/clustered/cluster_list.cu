// The cluster list build. A warp splits eight sorted particles into clusters. For each cluster,
// each lane finds one row's candidates; then each tests one candidate, and a ballot compacts the
// results.
#include "kernels/cells/box_row.cuh"
#include "kernels/clustered/cluster_lists.hpp"

namespace mdmini::kernels {

template <class F>
class ClusterSearch {
 public:
  __device__ ClusterSearch(const DeviceState<F>& state, const ClusterShape& shape,
                           const CellGeometry& geometry, const Position<F>* positions,
                           Cluster cluster)
      : state_(state),
        shape_(shape),
        geometry_(geometry),
        positions_(positions),
        first_(int(cluster.first)),
        cell_(state.grid.get_cell(positions[first_].at)),
        origin_(state.parameters.geometry, positions[first_].at) {
    const Coord3<F> at = positions[first_].at;
    for (int m = 0; m < kClusterSize; ++m) {
      const Vec3<float> member =
          origin_.get_approximate_separation(positions[first_ + min(m, cluster.size - 1)].at);
      probes_[m] = {-2 * member.x, -2 * member.y, -2 * member.z, norm2(member)};
      for (int axis = 0; axis < 3; ++axis) {
        low_[axis] = fminf(low_[axis], member[axis]);
        high_[axis] = fmaxf(high_[axis], member[axis]);
      }
    }
    for (int axis = 0; axis < 3; ++axis) {
      const std::uint32_t in_cell = get_top_bits(at[axis]) * std::uint32_t(state.grid.size[axis]);
      const float offset = float(in_cell) * 0x1p-32F * geometry.width[axis];
      low_[axis] += offset;
      high_[axis] += offset;
    }
  }

  /// Writes at most `capacity` entries, and returns the number required.
  __device__ unsigned build_list(std::uint32_t* entries, unsigned capacity) const {
    const int lane = int(threadIdx.x % kWarp);
    const int rows = shape_.stencil_y + 1 + shape_.stencil_z * (2 * shape_.stencil_y + 1);
    unsigned count = 0;
    for (int first_row = 0; first_row < rows; first_row += kWarp) {
      BoxRow lane_row{};
      const int lane_size =
          first_row + lane < rows ? find_candidates(first_row + lane, lane_row) : 0;
      for (unsigned pending = vote_ballot(lane_size > 0); pending != 0; pending &= pending - 1) {
        const auto broadcast = [&](int value) { return shuffle(value, __ffs(pending) - 1); };
        const BoxRow row{0, broadcast(lane_row.begin), broadcast(lane_row.end),
                         broadcast(lane_row.first)};
        const int size = broadcast(lane_size);
#pragma unroll 1
        for (int k = lane; k - lane < size; k += kWarp) {
          const int j = row.get_particle(min(k, size - 1));
          const bool listed = is_near(positions_[j].at) && k < size;
          const unsigned lanes = vote_ballot(listed);
          const unsigned index = count + __popc(lanes & ((1U << lane) - 1));
          if (listed && index < capacity) entries[index] = j;
          count += __popc(lanes);
        }
      }
    }
    return count;
  }

 private:
  /// Sets `row` to the index range of candidates in stencil row `number`, and returns its length.
  /// Row 0 is the cluster's own.
  __device__ int find_candidates(int number, BoxRow& row) const {
    const int span = 2 * shape_.stencil_y + 1;
    const int dy = (number + shape_.stencil_y) % span - shape_.stencil_y;
    const int dz = (number + shape_.stencil_y) / span;
    const auto get_gap = [&](int axis, int offset) {
      const float begin = float(offset) * geometry_.width[axis];
      return fmaxf(0, fmaxf(begin - high_[axis], low_[axis] - begin - geometry_.width[axis]));
    };
    const float half_chord2 =
        geometry_.radius2 - get_gap(1, dy) * get_gap(1, dy) - get_gap(2, dz) * get_gap(2, dz);
    if (half_chord2 <= 1e-6F) return 0;
    const float half_chord = approximate_sqrt(half_chord2);
    const auto get_cell_x = [&](float x) {
      return cell_.x + int(floorf(x * geometry_.inverse_width.x));
    };
    row = BoxRow::load(state_, cell_.y + dy, cell_.z + dz);
    row.first = number == 0 ? first_ : row.get_cell_start(state_, get_cell_x(low_.x - half_chord));
    return row.get_cell_start(state_, get_cell_x(high_.x + half_chord) + 1) - row.first;
  }

  [[nodiscard]] __device__ bool is_near(Coord3<F> position) const {
    const Vec3<float> at = origin_.get_approximate_separation(position);
    float minimum = INFINITY;  // minimum of the squared distances, minus |at|^2
    for (const float4 probe : probes_) {
      minimum =
          fminf(minimum, fmaf(probe.x, at.x, fmaf(probe.y, at.y, fmaf(probe.z, at.z, probe.w))));
    }
    return minimum + norm2(at) < geometry_.radius2;
  }

  const DeviceState<F>& state_;
  const ClusterShape& shape_;
  const CellGeometry& geometry_;
  const Position<F>* positions_;
  int first_;
  Vec3i cell_;  ///< of the first particle, which is also the origin
  MinimumImage<F> origin_;
  float4 probes_[kClusterSize];
  Vec3<float> low_{};  ///< bounding box, relative to the corner of cell_
  Vec3<float> high_{};
};

template <class F>
__global__ void __launch_bounds__(kClusterBlock, 6)
    cluster_list_kernel(LaunchContext launch, DeviceState<F> state, ClusterLists<F> lists,
                        CellGeometry geometry) {
  BatchState& batch = wait_for_dependency(launch);
  const std::size_t group = get_thread_index() / kWarp * kClusterSize;
  if (!mark_skipped_unless(launch, batch.rebuild) || group >= state.size) return;
  const Position<F>* positions = state.get_buffer(state.positions, batch.position_buffer_index);
  const int lane = int(threadIdx.x % kWarp);
  const int particles = int(min(std::size_t{kClusterSize}, state.size - group));
  const Vec3i cell = state.grid.get_cell(positions[group + min(lane, particles - 1)].at);
  const int row = cell.z * state.grid.size.y + cell.y;

  for (int first = 0; first < particles;) {
    const bool same_row = row == shuffle(row, first);
    const bool is_in_span = cell.x - shuffle(cell.x, first) <= lists.shape.max_span;
    const int size =
        __popc(vote_ballot(lane >= first && lane < particles && same_row && is_in_span));
    Cluster cluster{std::uint32_t(group + first), std::uint16_t(size), 0};
    first += size;

    const std::size_t index = shuffle(lane == 0 ? atomicAdd(&batch.required.item_warps, 1U) : 0, 0);
    const unsigned capacity = index < lists.capacity.item_warps ? lists.capacity.max_neighbors : 0;
    const unsigned entries = ClusterSearch<F>(state, lists.shape, geometry, positions, cluster)
                                 .build_list(lists.entries + index * capacity, capacity);
    if (lane != 0) continue;
    if (entries > capacity) {
      atomicMax(&batch.required.max_neighbors, entries);
      report_overflow(batch);
    } else {
      cluster.entries = std::uint16_t(entries);
      lists.clusters[index] = cluster;
    }
  }
}

template <class F>
void launch_cluster_list(Launcher& launcher, const DeviceState<F>& state,
                         const ClusterLists<F>& lists) {
  const std::size_t groups = (std::size_t{state.size} + kClusterSize - 1) / kClusterSize;
  launcher.launch<cluster_list_kernel<F>>(
      Stage::List, LaunchDimensions::make_covering(groups * kWarp, kClusterBlock), state, lists,
      CellGeometry::compute(state));
}

#define MDMINI_INSTANTIATE(F) \
  template void launch_cluster_list(Launcher&, const DeviceState<F>&, const ClusterLists<F>&);
MDMINI_FOR_EACH_PRECISION(MDMINI_INSTANTIATE)

}  // namespace mdmini::kernels
