// The independent check of forces: every pair, in double precision, from the textbook formulas.
// It shares no formula with the engine, so that they do not share a mistake.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/snapshot.hpp"
#include "model/system.hpp"

namespace mdmini::validate {

/// Sums over the sampled particles, each with half of each of its pairs. In the user's units.
struct OracleResult {
  std::vector<Vec3d> force;  ///< pairs and field, in the order of the sample
  double pair_energy = 0;
  double field_energy = 0;
  double tail_energy = 0;          ///< of the whole system; 0 unless it has the correction
  double tail_pressure = 0;        ///< likewise
  std::array<double, 6> virial{};  ///< sum of r_a F_b over pairs: xx, xy, xz, yy, yz, zz
  double kinetic_energy = 0;       ///< 0 if the frame has no velocities
  std::array<double, 6> pressure_tensor{};
  std::int64_t pairs = 0;  ///< within the cutoff, counted from both ends

  /// Bounds on what OracleOptions' rounding can change, pairs at their cutoff included.
  std::vector<double> force_tolerance;
  double energy_tolerance = 0;
  double pressure_tolerance = 0;  ///< of each component
  /// The part of force_tolerance from pairs so near their cutoff that they may fall on either side.
  std::vector<double> force_at_cutoff;

  [[nodiscard]] double potential_energy() const { return pair_energy + field_energy + tail_energy; }
  [[nodiscard]] double pressure() const {
    return (pressure_tensor[0] + pressure_tensor[3] + pressure_tensor[5]) / 3;
  }
};

struct OracleOptions {
  std::vector<std::uint32_t> sample;  ///< the particles to evaluate; all if empty
  double length_error = 0;            ///< of a position or a separation
  double relative_error = 0;          ///< of a few floating-point operations
  double force_step = 0;              ///< the quantization step of a pair force
  double weight_error = 0;            ///< of the weights that interpolate the field
};

OracleResult compute_oracle(const System& system, const Frame& frame,
                            const OracleOptions& options = {});

/// a - b, to the nearest periodic image.
inline Vec3d separation(const Box& box, Vec3d a, Vec3d b) {
  const auto wrapped = [](double d, double side) {
    // Adding and subtracting 1.5 * 2^52 rounds to an integer, without a call into libm.
    return d - side * ((d * (1 / side) + 0x1.8p52) - 0x1.8p52);
  };
  const Vec3d d = a - b;
  return {wrapped(d.x, box.length.x), wrapped(d.y, box.length.y), wrapped(d.z, box.length.z)};
}

inline double squared(Vec3d a) { return a.x * a.x + a.y * a.y + a.z * a.z; }

}  // namespace mdmini::validate
