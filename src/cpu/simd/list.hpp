// The build of full lists. A lane is a candidate for one particle's list.
#pragma once

#include <algorithm>

#include "cpu/simd/kernels.hpp"
#include "cpu/simd/lanes.hpp"
#include "physics/neighbor/neighbor_search.hpp"

namespace mdmini::cpu::HWY_NAMESPACE {

/// The particles in one particle's stencil, packed as float offsets from it. The other particles of
/// its cell usually reuse them.
class Candidates {
 public:
  template <class F>
  Candidates(const StepParameters<F>& parameters, const SortedCells& cells, ListScratch& scratch)
      : cells_(cells),
        scratch_(scratch),
        length_per_count_(parameters.geometry.length_per_top_count),
        radius2_(parameters.list_radius2) {
    // This close to the origin, a particle's neighbors have the same nearest images as seen from
    // there, and floats are far more precise than the margin in the list radius.
    const float radius = __builtin_sqrtf(radius2_);
    for (int axis = 0; axis < 3; ++axis) {
      shared_within_[axis] = std::min(radius, 0.49F * 0x1p32F * length_per_count_[axis] - radius);
    }
  }

  /// Appends the neighbors of particle i to the `used` words of `lists`, and returns their number.
  std::uint32_t list(std::uint32_t i, Vec3i cell, AlignedBuffer& lists, std::size_t used) {
    Vec3<float> offset{};
    bool shared = cell == cell_;
    for (int axis = 0; axis < 3; ++axis) {
      offset[axis] =
          float(std::int32_t(cells_.top[axis][i] - origin_[axis])) * length_per_count_[axis];
      shared &= __builtin_fabsf(offset[axis]) < shared_within_[axis];
    }
    if (!shared) {
      gather(i, cell);
      offset = {};
    }
    return select(i, offset, lists.at_least(used + count_ + kWordLanes) + used);
  }

 private:
  void gather(std::uint32_t i, Vec3i cell) {
    std::uint32_t from[2 * kStencilWidth * kStencilWidth];
    std::uint32_t until[2 * kStencilWidth * kStencilWidth];
    int range_count = 0;
    std::size_t count = 0;
    const CellGrid grid = cells_.grid;
    const auto start = [&](Vec3i other) { return cells_.cell_start[grid.get_index(other)]; };
    for_each_nearby_range(grid.size, cell, start, [&](std::uint32_t begin, std::uint32_t end) {
      from[range_count] = begin;
      until[range_count] = end;
      range_count += int(begin != end);
      count += end - begin;
    });

    Vec3<const std::uint32_t*> top = cells_.top;
    cell_ = cell;
    count_ = count;
    origin_ = {top.x[i], top.y[i], top.z[i]};
    Vec3<std::uint32_t*> to{scratch_.x.at_least(count + kWordLanes),
                            scratch_.y.at_least(count + kWordLanes),
                            scratch_.z.at_least(count + kWordLanes)};
    std::uint32_t* index = scratch_.index.at_least(count + kWordLanes);
    auto origin = origin_.as<WordLanes>();
    auto scale = length_per_count_.as<FloatLanes>();
    std::size_t done = 0;
    for (int range = 0; range < range_count; done += until[range] - from[range], ++range) {
      for (std::size_t j = from[range], k = done; j < until[range];
           j += kWordLanes, k += kWordLanes) {
        for (int axis = 0; axis < 3; ++axis) {
          const FloatLanes offset = load_offsets(top[axis] + j, origin[axis], scale[axis]);
          offset.bits_as<std::uint32_t>().store(to[axis] + k);
        }
        make_indices(j).store(index + k);
      }
    }
    FloatLanes(HUGE_VALF).bits_as<std::uint32_t>().store(to.x + count);  // pads the last vector
  }

  std::uint32_t select(std::uint32_t i, Vec3<float> offset, std::uint32_t* list) const {
    Vec3<const std::uint32_t*> from{scratch_.x.data(), scratch_.y.data(), scratch_.z.data()};
    const std::uint32_t* indices = scratch_.index.data();
    auto own = offset.as<FloatLanes>();
    const FloatLanes radius2 = radius2_;
    std::size_t listed = 0;
    for (std::size_t k = 0, count = count_; k < count; k += kWordLanes) {
      const auto get_difference = [&](int axis) {
        return WordLanes::load(from[axis] + k).bits_as<float>() - own[axis];
      };
      const auto near = norm2(Vec3<FloatLanes>{get_difference(0), get_difference(1),
                                               get_difference(2)}) < radius2;
      const WordLanes index = WordLanes::load(indices + k);
      listed += append(WordLanes::Mask::from(near) & (index != i), index, list + listed);
    }
    return listed;
  }

  const SortedCells& cells_;
  ListScratch& scratch_;
  Vec3<float> length_per_count_;
  float radius2_;
  Vec3<float> shared_within_{};
  Vec3i cell_{-1, -1, -1};
  Vec3<std::uint32_t> origin_{};
  std::size_t count_ = 0;
};

/// Transposes the lists of a group, which begin at `starts` in `lists`, into `rows` rows of
/// entries, followed by one to four rows of padding. No entry exceeds `last`.
inline void interleave(const std::uint32_t* lists, const std::size_t* starts,
                       const std::uint32_t* counts, std::uint32_t first, std::uint32_t last,
                       std::uint32_t rows, std::uint32_t* entries) {
  for (std::uint32_t part = 0; part < kGroup; part += kWordLanes) {
    const auto count = WordLanes::load(counts + part);
    const WordLanes padding = hn::Min(make_indices(first + part).raw, WordLanes(last).raw);
    for (std::size_t row = 0; row <= rows; row += 4) {
      auto four = load_four<std::uint32_t, kWordLanes>(
          [&](int lane) { return lists + starts[part + lane] + row; });
      for (int k = 0; k < 4; ++k) {
        const WordLanes index = choose(row + k < count, four[k], padding);
        (index * ChunkLists::kScale).store(entries + (row + k) * kGroup + part);
      }
    }
  }
}

template <class F>
[[MDMINI_FLATTEN]] void list_chunk(const StepParameters<F>& parameters, const Position<F>* position,
                                   const SortedCells& cells, std::uint32_t begin, std::uint32_t end,
                                   ListScratch& scratch, ChunkLists& lists) {
  lists.count = {};
  Candidates candidates(parameters, cells, scratch);
  std::size_t written = 0;
  for (std::uint32_t first = begin; first < end; first += kGroup) {
    std::uint32_t* counts = &lists.count[first - begin];
    std::size_t starts[kGroup] = {};
    std::size_t used = 0;
    std::uint32_t rows = 0;
    for (std::uint32_t lane = 0; lane < kGroup && first + lane < end; ++lane) {
      const std::uint32_t i = first + lane;
      counts[lane] = candidates.list(i, cells.grid.get_cell(position[i].at), scratch.lists, used);
      starts[lane] = used;
      used += counts[lane];
      rows = std::max(rows, counts[lane]);
    }
    lists.group_start[(first - begin) / kGroup] = written;
    std::uint32_t* entries = lists.entries.at_least(written + std::size_t{rows + 4} * kGroup);
    interleave(scratch.lists.at_least(used + rows + 4), starts, counts, first, end - 1, rows,
               entries + written);
    written += std::size_t{rows} * kGroup;
  }
}

}  // namespace mdmini::cpu::HWY_NAMESPACE
