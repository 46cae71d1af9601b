#pragma once

#include <cstdint>
#include <vector>

#include "physics/geometry.hpp"

namespace mdmini::cpu {

/// The sum of a particle's pair forces, converted for the integrator.
template <class F>
using PairForce = Vec3<Plain<typename F::Real>>;

/// In the order of the latest sort, except for images.
template <class F>
struct Particles {
  std::vector<Position<F>> position;
  std::vector<Position<F>> next_position;  ///< a step writes here while others still read
  std::vector<Velocity<F>> velocity;
  std::vector<std::uint32_t> id;
  std::vector<Vec3i> image_by_id;

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(id.size()); }
};

/// Particle i's neighbors, as the scalar formulas take them. `partners.for_each(i, visit)` calls
/// visit(j) for each.
template <class F>
auto make_neighbor_walker(std::uint32_t i, const BoxGeometry<F>& geometry,
                          const Position<F>* position, const auto& partners) {
  return [i, geometry, position, &partners](const auto& visit) {
    const MinimumImage<F> origin(geometry, position[i].at);
    partners.for_each(i, [&](auto j) {
      const Position<F>& other = position[j];
      visit(origin.get_separation({other.at.x, other.at.y, other.at.z}),
            static_cast<int>(other.type));
    });
  };
}

}  // namespace mdmini::cpu
