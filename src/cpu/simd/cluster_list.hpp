// The build of half lists. A lane is a candidate for one cluster's list.
#pragma once

#include <algorithm>

#include "cpu/simd/kernels.hpp"
#include "cpu/simd/lanes.hpp"

namespace mdmini::cpu::HWY_NAMESPACE {

/// The members of a cluster, as offsets from the first. Unused offsets are zero.
struct ClusterMembers {
  std::uint32_t size = 1;
  Vec3<float> offset[kClusterSize]{};
  Vec3<float> low{};
  Vec3<float> high{};

  /// Takes particles from `first` on, up to `end` or the first whose offset exceeds `max_offset`.
  ClusterMembers(const SortedCells& cells, Vec3<float> length_per_count, Vec3<float> max_offset,
                 std::uint32_t first, std::uint32_t end) {
    for (; size < kClusterSize && first + size < end; ++size) {
      Vec3<float> next{};
      for (int axis = 0; axis < 3; ++axis) {
        const std::uint32_t* top = cells.top[axis] + first;
        next[axis] = float(std::int32_t(top[size] - top[0])) * length_per_count[axis];
        if (!(__builtin_fabsf(next[axis]) < max_offset[axis])) return;
      }
      offset[size] = next;
      for (int axis = 0; axis < 3; ++axis) {
        low[axis] = std::min(low[axis], next[axis]);
        high[axis] = std::max(high[axis], next[axis]);
      }
    }
  }
};

[[MDMINI_FLATTEN]] inline void list_clusters(const StepParameters<Fixed>& parameters,
                                             const SortedCells& sorted_cells, std::uint32_t begin,
                                             std::uint32_t end, ChunkClusters& chunk) {
  constexpr std::uint32_t kScale = ChunkClusters::kScale;
  SortedCells cells = sorted_cells;  // a local copy cannot alias the stores below
  Vec3<float> length_per_count = parameters.geometry.length_per_top_count;
  const float radius2 = parameters.list_radius2;
  const float radius = __builtin_sqrtf(radius2);
  // Within these offsets, a member's neighbors have the same nearest images as seen from the first
  // member, and the rounding of the test below is within the margin in the list radius.
  Vec3<float> max_offset{};
  Vec3<float> counts_per_length{};
  for (int axis = 0; axis < 3; ++axis) {
    max_offset[axis] = std::min(2 * radius, 0.49F * 0x1p32F * length_per_count[axis] - radius);
    counts_per_length[axis] = 1 / length_per_count[axis];
  }
  auto scale = length_per_count.as<FloatLanes>();
  const WordLanes lane_entries = make_indices(0) * kScale;

  std::size_t used = 0;
  chunk.cluster_count = 0;
  for (std::uint32_t first = begin; first < end;) {
    ClusterMembers members(cells, length_per_count, max_offset, first, end);
    const std::size_t list_begin = used;
    std::uint32_t* entries = chunk.entries.at_least(used + kClusterSize);
    // |r - offset|^2 - radius^2 = |r|^2 + r . gradient + intercept
    Vec3<FloatLanes> gradient[kClusterSize];
    FloatLanes intercept[kClusterSize];
    for (std::uint32_t m = 0; m < kClusterSize; ++m) {
      gradient[m] = (members.offset[m] * -2.0F).as<FloatLanes>();
      intercept[m] = norm2(members.offset[m]) - radius2;
      entries[used + m] = (first - begin + m) * kScale;
    }
    used += members.size;

    Vec3<std::uint32_t> origin{};
    for (int axis = 0; axis < 3; ++axis) {
      origin[axis] = cells.top[axis][first];
      members.low[axis] = (members.low[axis] - radius) * counts_per_length[axis];
      members.high[axis] = (members.high[axis] + radius) * counts_per_length[axis];
    }
    const std::uint32_t next = first + members.size;
    const auto test_range = [&](std::uint32_t from, std::uint32_t until) {
      from = std::max(from, next);
      if (from >= until) return;
      entries = chunk.entries.at_least(used + (until - from) + kWordLanes);
      for (std::size_t j = from; j < until; j += kWordLanes) {
        const auto load = [&](int axis) {
          return load_offsets(cells.top[axis] + j, origin[axis], scale[axis]);
        };
        Vec3<FloatLanes> r{load(0), load(1), load(2)};
        FloatLanes nearest = -radius2;  // the first member's offset is zero
        for (std::uint32_t m = 1; m < kClusterSize; ++m) {
          nearest = minimum(nearest, mul_add(r.x, gradient[m].x,
                                             mul_add(r.y, gradient[m].y,
                                                     mul_add(r.z, gradient[m].z, intercept[m]))));
        }
        const auto is_near = WordLanes::Mask::from(norm2(r) + nearest < 0);
        used += append(is_near & get_first_lanes<std::uint32_t, kWordLanes>(until - j),
                       lane_entries + (j - begin) * kScale, entries + used);
      }
    };
    cells.for_each_range(first, members.low, members.high, cells.grid.get_cell(origin).z,
                         test_range);
    chunk.clusters[chunk.cluster_count++] = {first - begin, members.size, list_begin,
                                             std::uint32_t(used - list_begin)};
    first = next;
  }
  chunk.entry_count = used;
  std::uint32_t* padding = chunk.entries.at_least(used + kGroup) + used;
  for (std::uint32_t k = 0; k < kGroup; ++k) padding[k] = 0;
}

}  // namespace mdmini::cpu::HWY_NAMESPACE
