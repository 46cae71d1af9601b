#pragma once

#include <cstdint>
#include <vector>

#include "model/config.hpp"
#include "model/snapshot.hpp"

namespace mdmini {

/// As a double, since a config may ask for more than any integer holds.
double count_lattice_sites(const LatticeConfig& lattice);

/// Centred on the origin.
Box make_lattice_box(const LatticeConfig& lattice);

/// As fractions of the box, in units of 2^-64. The lattice is centred, so no site lies on a face.
std::vector<Vec3<std::uint64_t>> make_lattice_sites(const LatticeConfig& lattice);

/// A uniformly random position, with 32 bits so that it is the same in every precision.
Vec3<std::uint64_t> draw_position(std::uint64_t seed, std::uint32_t id, int attempt);

/// A random order of types, with counts as near to `fractions` as whole numbers come.
std::vector<std::uint8_t> draw_types(const std::vector<double>& fractions, std::size_t particles,
                                     std::uint64_t seed);

}  // namespace mdmini
