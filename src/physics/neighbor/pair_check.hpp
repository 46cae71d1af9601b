// The missed-pair check (`lookout`). The half-skin criterion is conservative: lists usually stay
// complete much longer. A pair can enter the cutoff from beyond the list radius only if one
// particle is displaced by over half the skin, and the other lies in the direction of that
// displacement.
#pragma once

#include <algorithm>

#include "physics/neighbor/neighbor_search.hpp"

namespace mdmini {

/// With more displaced particles than this, a rebuild is cheaper than the check.
MDMINI_HD std::uint32_t get_max_displaced_count(std::uint32_t particles) {
  return particles / 16 + 32;
}

/// The cells that can hold an unlisted neighbor of a displaced particle, assuming that the neighbor
/// has moved less. They cover the spherical cap of radius cutoff + |moved| around the particle that
/// lies outside its list sphere.
template <class F>
MDMINI_HD CellBlock find_candidate_cells(const StepParameters<F>& parameters, const CellGrid& grid,
                                         Coord3<F> at, Vec3<float> moved) {
  const DisplacementCheck& check = parameters.displacement_check;
  const float distance2 = norm2(moved);
  const float distance = std::sqrt(distance2);
  const float reach2 = (check.cutoff + distance) * (check.cutoff + distance);
  const float cap_height =
      std::fmax(0.0F, (check.listed * check.listed - distance2 - reach2) / (2 * distance));
  const float radius =
      std::sqrt(std::fmax(0.0F, reach2 - cap_height * cap_height)) + check.rounding;

  Vec3<std::uint32_t> low{};
  Vec3<std::uint32_t> high{};
  Vec3<float> box_fraction{};
  for (int axis = 0; axis < 3; ++axis) {
    const float counts = 1 / parameters.geometry.length_per_top_count[axis];
    const float center = moved[axis] * (cap_height / distance);
    low[axis] = get_top_bits(at[axis]) + std::uint32_t(std::int64_t((center - radius) * counts));
    high[axis] = get_top_bits(at[axis]) + std::uint32_t(std::int64_t((center + radius) * counts));
    box_fraction[axis] = 2 * radius * counts * 0x1p-32F;
  }
  CellBlock block{grid.get_cell(low), {}};
  const Vec3i last = grid.get_cell(high);
  for (int axis = 0; axis < 3; ++axis) {
    const int size = grid.size[axis];
    const int apart = last[axis] - block.first[axis];
    const bool all =
        box_fraction[axis] * float(grid.folds[axis]) * float(size) > float(size) - 1.5F;
    block.span[axis] = all ? size : apart + (apart < 0 ? size : 0) + 1;
  }
  return block;
}

/// The rows, and the particles within a row, that one thread of a cooperative search visits.
struct SearchShare {
  int row = 0;
  int rows = 1;
  int column = 0;
  int columns = 1;
};

/// Whether displaced particle i has a neighbor within the cutoff that may be missing from its list.
template <class F>
MDMINI_HD bool has_missed_pair(const StepParameters<F>& parameters, const CellGrid& grid,
                               const std::uint32_t* cell_start, const Position<F>* position,
                               const Velocity<F>* velocity, std::uint32_t i,
                               SearchShare share = {}) {
  const DisplacementCheck& check = parameters.displacement_check;
  const auto compute_displacement = [&](std::uint32_t j) {
    return check.compute_displacement(position[j].at,
                                      std::uint32_t(velocity[j].reference_position));
  };
  const Vec3<float> own_displacement = compute_displacement(i);
  const MinimumImage<F> origin(parameters.geometry, position[i].at);
  const CellBlock block = find_candidate_cells(parameters, grid, position[i].at, own_displacement);
  const auto start = [&](Vec3i cell) { return cell_start[grid.get_index(cell)]; };
  bool is_missed = false;
  const auto search = [&](std::uint32_t begin, std::uint32_t end) {
    constexpr int kInFlight = 3;  // independent loads per iteration, to hide their latency
    for (begin += share.column; begin < end; begin += kInFlight * share.columns) {
      for (int e = 0; e < kInFlight; ++e) {
        const std::uint32_t j = std::min(begin + e * share.columns, end - 1);
        const Vec3<float> current = origin.get_approximate_separation(position[j].at);
        const Vec3<float> at_build = current - compute_displacement(j) + own_displacement;
        is_missed |= (norm2(current) < check.cutoff * check.cutoff) &
                     (norm2(at_build) >= check.listed * check.listed);
      }
    }
  };
  for (int row = share.row; row < block.span.y * block.span.z; row += share.rows) {
    block.for_each_index_range(grid.size, row % block.span.y, row / block.span.y, start, search);
  }
  return is_missed && !is_injected(parameters.injected_fault, InjectedFault::SkippedPairCheck);
}

}  // namespace mdmini
