// The three precisions, and the particle layout of each. Templates call the precision F.
//
// Engine units: length is the smallest sigma, time is one step, and force is 2^-16 of the smallest
// epsilon / sigma. A velocity is therefore a displacement, and no input units can overflow a float.
// Positions are integer fractions of the box, so they wrap by overflow and have uniform resolution.
#pragma once

#include <cstdint>
#include <type_traits>

#include "physics/math/strict.hpp"

namespace mdmini {

/// Each pair's force is rounded to an integer by itself, so sums do not depend on their order.
struct Fixed {
  using Coord = std::uint32_t;
  using Real = Strict<float>;
  using EnergyReal = Strict<double>;
  using ForceAccumulator = std::int64_t;
};

struct Single {
  using Coord = std::uint32_t;
  using Real = float;
  using EnergyReal = double;
  using ForceAccumulator = float;
};

struct Double {
  using Coord = std::uint64_t;
  using Real = double;
  using EnergyReal = double;
  using ForceAccumulator = double;
};

template <class F>
constexpr bool kIsFixed = std::is_same_v<F, Fixed>;
template <class F>
constexpr int kCoordBits = 8 * sizeof(typename F::Coord);
template <class F>
using Real3 = Vec3<typename F::Real>;
template <class F>
using Coord3 = Vec3<typename F::Coord>;
template <class F>
using ForceAccumulator3 = Vec3<typename F::ForceAccumulator>;

template <class F>
struct alignas(16) Position {
  Coord3<F> at;
  typename F::Coord type;
};

/// Leapfrog storage: `v` lags the position by half a step, except directly after a load.
template <class F>
struct alignas(16) Velocity {
  Real3<F> v;
  typename F::Coord reference_position;  ///< see DisplacementCheck
};

}  // namespace mdmini
