#include "model/cells.hpp"

#include <algorithm>
#include <cmath>

#include "physics/neighbor/neighbor_search.hpp"

namespace mdmini {
namespace {

/// The longest side of a 3D array on the oldest GPUs, less the entry that ends a row.
constexpr double kMaxCellsAlong = 2047;

int next_prime(int from) {
  for (int candidate = from;; ++candidate) {
    bool prime = true;
    for (int d = 2; prime && d <= candidate / d; ++d) prime = candidate % d != 0;
    if (prime) return candidate;
  }
}

}  // namespace

float list_radius2(double r_cut, double skin, Vec3d box_lengths) {
  const double slack =
      1e-5 * (1 + r_cut + skin) + 0x1p-31 * std::max({box_lengths.x, box_lengths.y, box_lengths.z});
  const double radius = std::min(r_cut + skin + slack, 1e15);
  return static_cast<float>(radius * radius);
}

double count_cells_along(double side, float list_radius2) {
  return std::clamp(std::floor(side * kStencilRadius / std::sqrt(list_radius2)), 1.0, 0x1p30);
}

CellGrid choose_grid(Vec3d box_lengths, float list_radius2, std::size_t particles) {
  const double budget = std::clamp(8.0 * static_cast<double>(particles), 512.0, 0x1p31);
  Vec3d ideal{};
  for (int axis = 0; axis < 3; ++axis)
    ideal[axis] = count_cells_along(box_lengths[axis], list_radius2);
  double max_cells = kMaxCellsAlong;
  while (std::min(ideal.x, max_cells) * std::min(ideal.y, max_cells) *
             std::min(ideal.z, max_cells) >
         budget) {
    max_cells -= 1;
  }
  CellGrid grid{};
  for (int axis = 0; axis < 3; ++axis) {
    // A prime number of folds does not stack a lattice's sites on one another.
    grid.folds[axis] = next_prime(static_cast<int>(std::ceil(ideal[axis] / max_cells)));
    grid.size[axis] = std::max(1, static_cast<int>(ideal[axis] / grid.folds[axis]));
  }
  return grid;
}

double estimate_local_density(const State& state, Vec3d box_lengths, float list_radius2) {
  const std::size_t particles = state.position.size();
  const CellGrid grid =
      choose_grid(box_lengths, 16 * list_radius2, particles);  // two list radii wide
  std::vector<std::uint32_t> counts(grid.get_entry_count());
  for (const auto& position : state.position) ++counts[grid.get_index(grid.get_cell(position))];
  double others = 0;  // in the same cell, summed over particles
  for (const double count : counts) others += count * (count - 1);
  const double mean = static_cast<double>(particles) / box_lengths.product();
  const double stored_cells = grid.size.as<double>().product();
  const double folds = grid.folds.as<double>().product();
  const double by_folding = static_cast<double>(particles) / stored_cells * (1 - 1 / folds);
  const double cell_volume = box_lengths.product() / (stored_cells * folds);
  return std::max(mean, (others / static_cast<double>(particles) - by_folding) / cell_volume);
}

double estimate_neighbor_count(double density, float list_radius2) {
  return density * 4 / 3 * portable::kPi * std::pow(list_radius2, 1.5);
}

}  // namespace mdmini
