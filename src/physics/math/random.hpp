// Random numbers as a function of (seed, purpose, step, index), from Philox 4x32-10. They need no
// state, so they do not depend on threads, on the order of particles, or on restarts.
#pragma once

#include <Random123/philox.h>

#include <cstdint>

#include "physics/math/portable_math.hpp"

namespace mdmini {

enum class RandomPurpose : std::uint32_t {
  Velocities,
  Types,
  Langevin,
  Bussi,
  Barostat,
  Positions
};

using RandomBits = philox4x32_ctr_t;

MDMINI_HD RandomBits draw_random_bits(std::uint64_t seed, RandomPurpose purpose, std::int64_t step,
                                      std::uint32_t index) {
  const RandomBits counter = {
      {index, std::uint32_t(purpose), std::uint32_t(step), std::uint32_t(step >> 32)}};
  const philox4x32_key_t key = {{std::uint32_t(seed), std::uint32_t(seed >> 32)}};
  return philox4x32_R(10, counter, key);
}

/// In (0, 1), from as many bits as Real holds exactly.
template <class Real>
MDMINI_HD Real to_uniform(std::uint32_t bits) {
  constexpr int kDropped = sizeof(Real) == 4 ? 9 : 0;
  return (Real(bits >> kDropped) + Real(0.5)) * Real(0x1p-32 * (1 << kDropped));
}

/// Two independent standard normal numbers (Box and Muller).
template <class Real>
MDMINI_HD portable::Direction<Real> draw_normal_pair(std::uint32_t radial, std::uint32_t angular) {
  const Real radius = sqrt_rn(Real(-2) * portable::log(to_uniform<Real>(radial)));
  const Real signed_radius = (angular & 1U) != 0 ? radius : Real(-1) * radius;
  const auto [cos, sin] = portable::compute_sin_cos((to_uniform<Real>(angular & ~3U) - Real(0.5)) *
                                                    Real(portable::kPi / 2));
  const bool swap = (angular & 2U) != 0;  // the low two bits choose the quarter of the circle
  return {signed_radius * (swap ? sin : cos), signed_radius * (swap ? cos : sin)};
}

template <class Real>
MDMINI_HD Vec3<Real> draw_normal_vector(RandomBits bits) {
  const auto [x, y] = draw_normal_pair<Real>(bits.v[0], bits.v[1]);
  return {x, y, draw_normal_pair<Real>(bits.v[2], bits.v[3]).cos};
}

}  // namespace mdmini
