// Minimum-image separations, and displacements since the last neighbor list build.
#pragma once

#include <cstdint>
#include <type_traits>

#include "physics/neighbor/cell_grid.hpp"
#include "physics/precisions.hpp"

namespace mdmini {

/// `fixed` truncates positions to a grid of this spacing before subtracting them. A float
/// represents grid offsets up to kExactCoordinateRange exactly, so a separation has the same bits
/// whether it is computed directly or from two tile-relative coordinates.
constexpr float kGridSpacing = 0x1p-20F;
constexpr float kExactCoordinateRange = 16;

template <class F>
struct BoxGeometry {
  Vec3i grid_points;   ///< along each side, in the 32-bit formats
  Vec3d grid_stretch;  ///< box length / (grid_points * kGridSpacing): 1 to within 1e-7
  Vec3<Plain<typename F::Real>> length_per_count;
  Real3<F> counts_per_length;
  /// Of the top 32 bits, in the box of the neighbor search. A barostat leaves it unchanged.
  Vec3<float> length_per_top_count;

  /// Sets what forces and moves use, for the box `initial_lengths * box_scale`.
  MDMINI_HD void set_lengths(Vec3d initial_lengths, double box_scale) {
    constexpr double kCounts = kCoordBits<F> == 32 ? 0x1p32 : 0x1p64;
    for (int axis = 0; axis < 3; ++axis) {
      const Strict<double> length = Strict<double>(initial_lengths[axis]) * box_scale;
      if (kCoordBits<F> == 32) {
        const Strict<double> points = length * (1 / kGridSpacing);
        grid_points[axis] = round_to<int>(points);
        grid_stretch[axis] = plain(points / grid_points[axis]);
      }
      length_per_count[axis] = plain(length * (1 / kCounts));
      counts_per_length[axis] = plain(kCounts / length);
    }
  }
};

template <class Coord>
MDMINI_HD std::make_signed_t<Coord> get_image_offset(Coord to, Coord from) {
  return std::make_signed_t<Coord>(to - from);
}

/// Computes minimum-image separations from one origin.
template <class F>
class MinimumImage {
 public:
  MDMINI_HD MinimumImage(const BoxGeometry<F>& geometry, Coord3<F> at)
      : geometry_(geometry), at_(at) {}

  /// The separation that forces are computed from.
  [[nodiscard]] MDMINI_HD Real3<F> get_separation(Coord3<F> x) const {
    return {get_component(x, 0), get_component(x, 1), get_component(x, 2)};
  }

  /// Coordinates whose differences do not depend on the origin, in the 32-bit formats. Two tiles
  /// then agree on whether a pair is within the cutoff, as Newton's third law requires.
  [[nodiscard]] MDMINI_HD Real3<F> get_tile_coordinates(Coord3<F> x) const {
    if constexpr (kCoordBits<F> == 32) {
      return {get_grid_offset(x, 0), get_grid_offset(x, 1), get_grid_offset(x, 2)};
    } else {
      return get_separation(x);
    }
  }

  /// From the top 32 bits of each coordinate: accurate enough for neighbor lists.
  [[nodiscard]] MDMINI_HD Vec3<float> get_approximate_separation(Coord3<F> x) const {
    const auto get_component = [&](int axis) {
      return float(std::int32_t(get_top_bits(x[axis] - at_[axis]))) *
             geometry_.length_per_top_count[axis];
    };
    return {get_component(0), get_component(1), get_component(2)};
  }

 private:
  /// floor(x * points / 2^32) - floor(at * points / 2^32) grid spacings, in one multiply-add.
  [[nodiscard]] MDMINI_HD float get_grid_offset(Coord3<F> x, int axis) const {
    const std::int64_t counts = get_image_offset(x[axis], at_[axis]);
    const int points = geometry_.grid_points[axis];
    const std::uint32_t remainder = at_[axis] * std::uint32_t(points);
    return float(std::int32_t((counts * points + remainder) >> 32)) * kGridSpacing;
  }

  [[nodiscard]] MDMINI_HD typename F::Real get_component(Coord3<F> x, int axis) const {
    if constexpr (kIsFixed<F>) {
      return get_grid_offset(x, axis);
    } else {
      return
          typename F::Real(get_image_offset(x[axis], at_[axis])) * geometry_.length_per_count[axis];
    }
  }

  const BoxGeometry<F>& geometry_;
  Coord3<F> at_;
};

/// Measures a particle's displacement since the last list build. The reference position is ten bits
/// of each coordinate, which fit the padding of Velocity and span +-2 rebuild thresholds.
struct DisplacementCheck {
  Vec3i shift;                 ///< index of the lowest of the ten bits
  Vec3<float> unit;            ///< the length that this bit represents
  float rounding;              ///< upper bound on the error of compute_displacement
  float cutoff;                ///< upper bound on every r_cut
  float listed;                ///< reference positions closer than this are in the lists
  float half_skin_sq;          ///< ((listed - cutoff) / 2)^2; negative with no skin
  float rebuild_threshold_sq;  ///< skin^2 with the pair check, else half_skin_sq

  template <class Coord>
  [[nodiscard]] MDMINI_HD std::uint32_t pack_reference_position(Vec3<Coord> x) const {
    const auto bits = [&](int axis) { return std::uint32_t(x[axis] >> shift[axis]) & 1023U; };
    return bits(0) | bits(1) << 10 | bits(2) << 20;
  }

  template <class Coord>
  [[nodiscard]] MDMINI_HD Vec3<float> compute_displacement(Vec3<Coord> x,
                                                           std::uint32_t reference_position) const {
    const auto get_component = [&](int axis) {
      const std::uint32_t bits =
          std::uint32_t(x[axis] >> shift[axis]) - (reference_position >> 10 * axis);
      return float(std::int32_t(bits << 22) >> 22) * unit[axis];
    };
    return {get_component(0), get_component(1), get_component(2)};
  }
};

}  // namespace mdmini
