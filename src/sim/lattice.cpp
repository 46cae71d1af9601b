#include "sim/lattice.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "physics/math/random.hpp"

namespace mdmini {
namespace {

std::vector<Vec3d> get_basis(LatticeKind kind) {
  if (kind == LatticeKind::Sc) return {{0.5, 0.5, 0.5}};
  if (kind == LatticeKind::Bcc) return {{0.25, 0.25, 0.25}, {0.75, 0.75, 0.75}};
  return {{0.25, 0.25, 0.25}, {0.75, 0.75, 0.25}, {0.75, 0.25, 0.75}, {0.25, 0.75, 0.75}};
}

}  // namespace

double count_lattice_sites(const LatticeConfig& lattice) {
  return lattice.cells.as<double>().product() * static_cast<double>(get_basis(lattice.kind).size());
}

Box make_lattice_box(const LatticeConfig& lattice) {
  const double cell =
      portable::cbrt(static_cast<double>(get_basis(lattice.kind).size()) / lattice.density);
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    box.length[axis] = cell * lattice.cells[axis] * lattice.box_scale[axis];
  }
  box.lo = box.length * -0.5;
  return box;
}

std::vector<Vec3<std::uint64_t>> make_lattice_sites(const LatticeConfig& lattice) {
  const std::vector<Vec3d> in_cell = get_basis(lattice.kind);
  // Measured from the centre, so that a small lattice in a vast box keeps all its digits.
  const auto fraction = [&](int axis, int cell, Vec3d site) {
    const double from_center = (cell + site[axis] - 0.5 * lattice.cells[axis]) /
                               (lattice.cells[axis] * lattice.box_scale[axis]);
    return static_cast<std::uint64_t>(std::llrint(from_center * 0x1p64)) + (std::uint64_t{1} << 63);
  };
  std::vector<Vec3<std::uint64_t>> sites;
  sites.reserve(static_cast<std::size_t>(count_lattice_sites(lattice)));
  for (int z = 0; z < lattice.cells.z; ++z) {
    for (int y = 0; y < lattice.cells.y; ++y) {
      for (int x = 0; x < lattice.cells.x; ++x) {
        for (const Vec3d& site : in_cell) {
          sites.push_back({fraction(0, x, site), fraction(1, y, site), fraction(2, z, site)});
        }
      }
    }
  }
  return sites;
}

Vec3<std::uint64_t> draw_position(std::uint64_t seed, std::uint32_t id, int attempt) {
  const RandomBits bits = draw_random_bits(seed, RandomPurpose::Positions, attempt, id);
  return Vec3<std::uint64_t>{bits.v[0], bits.v[1], bits.v[2]} * (std::uint64_t{1} << 32);
}

std::vector<std::uint8_t> draw_types(const std::vector<double>& fractions, std::size_t particles,
                                     std::uint64_t seed) {
  std::vector<std::uint8_t> types;
  const double total = std::accumulate(fractions.begin(), fractions.end(), 0.0);
  double so_far = 0;
  for (std::size_t type = 0; type < fractions.size(); ++type) {
    so_far += fractions[type];
    types.resize(std::llrint(so_far / total * static_cast<double>(particles)), type);
  }
  if (fractions.size() == 1) return types;
  // std::shuffle's order differs from one standard library to the next.
  for (std::uint32_t i = particles; i > 1; --i) {
    const RandomBits bits = draw_random_bits(seed, RandomPurpose::Types, 0, i);
    std::swap(types[i - 1], types[(std::uint64_t{bits.v[0]} << 32 | bits.v[1]) % i]);
  }
  return types;
}

}  // namespace mdmini
