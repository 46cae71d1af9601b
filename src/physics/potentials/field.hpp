// The external field: a quadratic B-spline whose coefficients are the values on a periodic grid.
// Its force is continuous, which conserves energy, and it does not overshoot, so a steep wall makes
// no spurious well. De Boor's algorithm gives value and gradient from eight trilinear
// interpolations, which take 27 point fetches or eight hardware-filtered ones.
#pragma once

#include <cstddef>
#include <cstdint>

#include "physics/fault_injection.hpp"
#include "physics/precisions.hpp"

namespace mdmini {

template <class F>
struct FieldConstants {
  Vec3i size;  ///< 0 for no field. The texels have one more layer on each side, wrapped around.
  Real3<F> force_per_difference;  ///< -2 / spacing
  double energy_per_texel;
  InjectedFault injected_fault;
};

/// Texels in host memory. The GPU's are in a 3D texture.
template <class T>
struct HostTexels {
  static constexpr bool kCanFilter = false;
  const T* values;
  Vec3i size;

  [[nodiscard]] const T& at(int x, int y, int z) const {
    return values[(std::size_t(z) * size.y + y) * size.x + x];
  }
};

template <class Real>
struct FieldSample {
  Real texel_energy;
  Vec3<Real> force;
};

template <class Real>
MDMINI_HD Real lerp(Real from, Real to, Real share) {
  return mul_add(to - from, share, from);
}

/// corner[z][y][x]: the trilinear values at (1 - t) / 2 below the nearest node and t / 2 above it.
template <class Real>
struct FieldCorners {
  Real corner[2][2][2];
};

/// `low` is the texel below the nearest node, and t - 1/2 the offset from that node, in spacings.
/// Along an axis with one node, such as an open one of a pore, texels are not fetched again.
template <class Real, class Texels>
MDMINI_HD FieldCorners<Real> interpolate_field_corners(const Texels& texels, Vec3i low,
                                                       Vec3<Real> t, Vec3i node_counts) {
  const Vec3<Real> up = t * Real(0.5);
  const Vec3<Real> down = Vec3<Real>{0.5, 0.5, 0.5} - up;
  FieldCorners<Real> result;
  if constexpr (Texels::kCanFilter) {
    if (texels.filters) {
      for (int c = 0; c < 8; ++c) {
        const auto at = [&](int axis) {  // a texel's centre is at its index + 1/2
          return Real(low[axis]) + Real(1.5) + ((c >> axis & 1) != 0 ? up[axis] : -down[axis]);
        };
        result.corner[c >> 2][c >> 1 & 1][c & 1] = texels.filtered(at(0), at(1), at(2));
      }
      return result;
    }
  }
  const auto side = [&](int axis, int upper, const auto& value) {
    return lerp<Real>(value(1), value(2 * upper), upper != 0 ? up[axis] : down[axis]);
  };
  Real planes[3][2][2];
  for (int z = 0; z < 3; ++z) {
    if (z > 0 && node_counts.z == 1) {
      for (int c = 0; c < 4; ++c) planes[z][c >> 1][c & 1] = planes[0][c >> 1][c & 1];
      continue;
    }
    Real rows[3][2];
    Real row[3];
    for (int y = 0; y < 3; ++y) {
      for (int x = 0; x < 3 && (y == 0 || node_counts.y != 1); ++x)
        row[x] =
            x > 0 && node_counts.x == 1 ? row[0] : Real(texels.at(low.x + x, low.y + y, low.z + z));
      for (int x = 0; x < 2; ++x) rows[y][x] = side(0, x, [&](int i) { return row[i]; });
    }
    for (int c = 0; c < 4; ++c) {
      planes[z][c >> 1][c & 1] = side(1, c >> 1, [&](int i) { return rows[i][c & 1]; });
    }
  }
  for (int c = 0; c < 8; ++c) {
    result.corner[c >> 2][c >> 1 & 1][c & 1] =
        side(2, c >> 2, [&](int i) { return planes[i][c >> 1 & 1][c & 1]; });
  }
  return result;
}

/// Sets the `low` and `t` of interpolate_field_corners, for the position x.
template <class F>
MDMINI_HD void locate_in_field(const FieldConstants<F>& field, Coord3<F> x, Vec3i& low,
                               Real3<F>& t) {
  using Real = typename F::Real;
  constexpr int kBits = kCoordBits<F> < 48 ? kCoordBits<F> : 48;  // times a size, it fits 64 bits
  constexpr std::uint64_t kOne = std::uint64_t{1} << kBits;
  const std::uint64_t half =
      is_injected(field.injected_fault, InjectedFault::HalfTexel) ? 0 : kOne / 2;
  for (int axis = 0; axis < 3; ++axis) {
    const auto nodes = std::uint64_t(x[axis] >> (kCoordBits<F> - kBits)) * field.size[axis] + half;
    const int nearest = int(nodes >> kBits);
    low[axis] = nearest == field.size[axis] ? 0 : nearest;
    t[axis] = Real(typename F::Coord(nodes & (kOne - 1))) * Real(1.0 / kOne);
  }
}

/// `scale` is FieldConstants::force_per_difference.
template <class Real, class Texels>
MDMINI_HD FieldSample<Real> interpolate_field(const Texels& texels, Vec3i low, Vec3<Real> t,
                                              const Vec3<Real>& scale, Vec3i node_counts = {}) {
  FieldCorners<Real> corners = interpolate_field_corners(texels, low, t, node_counts);
  const auto& c = corners.corner;
  const auto over_x = [&](int z, int y) { return lerp(c[z][y][0], c[z][y][1], t.x); };
  const auto over_xy = [&](int z) { return lerp(over_x(z, 0), over_x(z, 1), t.y); };
  const auto x_difference = [&](int z) {
    return lerp(c[z][0][1] - c[z][0][0], c[z][1][1] - c[z][1][0], t.y);
  };
  Vec3<Real> difference{lerp(x_difference(0), x_difference(1), t.z),
                        lerp(over_x(0, 1) - over_x(0, 0), over_x(1, 1) - over_x(1, 0), t.z),
                        over_xy(1) - over_xy(0)};
  return {lerp(over_xy(0), over_xy(1), t.z),
          {difference.x * scale.x, difference.y * scale.y, difference.z * scale.z}};
}

/// Not inlined on a GPU, to keep the caller's register spills away from the texture fetches: ptxas
/// 13.0.88 can reload a spilled value into a register that a pending fetch then overwrites.
template <class F, class Texels>
MDMINI_HD_CALL FieldSample<typename F::Real> sample_field(FieldConstants<F> field, Texels texels,
                                                          Coord3<F> x) {
  Vec3i low{};
  Real3<F> t{};
  locate_in_field(field, x, low, t);
  return interpolate_field(texels, low, t, field.force_per_difference, field.size);
}

/// For a caller that has sampled the field at x already.
template <class F, class Real>
MDMINI_HD FieldSample<Real> sample_field(FieldConstants<F> /*field*/, FieldSample<Real> sample,
                                         Coord3<F> /*x*/) {
  return sample;
}

}  // namespace mdmini
