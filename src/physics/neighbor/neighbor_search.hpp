// Cell-list search in cells at least half a list radius wide, for the CPU and the Verlet kernels.
#pragma once

#include <cstdint>

#include "physics/step_parameters.hpp"

namespace mdmini {

/// Cells on either side of a particle's own that can hold its neighbors.
constexpr int kStencilRadius = 2;
constexpr int kStencilWidth = 2 * kStencilRadius + 1;

/// A box of cells, which may wrap around the grid but holds no cell twice.
struct CellBlock {
  Vec3i first;
  Vec3i span;

  /// Calls visit(begin, end) for the one or two index ranges that make up one of its rows.
  MDMINI_HD void for_each_index_range(Vec3i size, int dy, int dz, const auto& start,
                                      const auto& visit) const {
    const int y = first.y + dy - (first.y + dy < size.y ? 0 : size.y);
    const int z = first.z + dz - (first.z + dz < size.z ? 0 : size.z);
    const int beyond = first.x + span.x - size.x;  // cells that wrap to the start of the row
    if (beyond > 0) visit(start(Vec3i{0, y, z}), start(Vec3i{beyond, y, z}));
    visit(start(Vec3i{first.x, y, z}), start(Vec3i{beyond > 0 ? size.x : first.x + span.x, y, z}));
  }
};

/// Calls visit(begin, end) for each index range in the stencil around `cell`. No particle is
/// visited twice, however few cells an axis has. `start(cell)` returns the index of a cell's first
/// particle.
MDMINI_HD void for_each_nearby_range(Vec3i size, Vec3i cell, const auto& start, const auto& visit) {
  Vec3i first{};
  Vec3i span{};
  for (int axis = 0; axis < 3; ++axis) {
    span[axis] = size[axis] < kStencilWidth ? size[axis] : kStencilWidth;
    first[axis] = size[axis] <= kStencilWidth ? 0 : cell[axis] - kStencilRadius;
    if (first[axis] < 0) first[axis] += size[axis];
  }
  const CellBlock block{first, span};
  for (int dz = 0; dz < span.z; ++dz) {
    for (int dy = 0; dy < span.y; ++dy) block.for_each_index_range(size, dy, dz, start, visit);
  }
}

}  // namespace mdmini
