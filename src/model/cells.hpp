#pragma once

#include "model/state.hpp"
#include "physics/neighbor/cell_grid.hpp"

namespace mdmini {

/// (r_cut + skin)^2, and a little more to cover the force grid and the rounding of distance tests.
float list_radius2(double r_cut, double skin, Vec3d box_lengths);

/// How many cells of half a list radius fit along a side.
double count_cells_along(double side, float list_radius2);

/// Cells half a list radius wide, folded where there would be more than eight for each particle.
CellGrid choose_grid(Vec3d box_lengths, float list_radius2, std::size_t particles);

/// The mean density around a particle. In a droplet or a slab, that is the liquid's.
double estimate_local_density(const State& state, Vec3d box_lengths, float list_radius2);

/// The length of a neighbor list at that density.
double estimate_neighbor_count(double density, float list_radius2);

}  // namespace mdmini
