#pragma once

#include <optional>
#include <string>

#include "model/system.hpp"

namespace mdmini {

/// The longest side of a box, in the engine's unit of length.
constexpr double kMaxSide = 1e9;

/// The engine's units (see physics/precisions.hpp), in the user's.
struct Units {
  double length;
  double velocity;
  double force;
  double energy;  ///< of sums: the largest epsilon or kT so far

  /// No unit depends on a later segment, so that a run can be extended with the same bits.
  explicit Units(const System& system, std::size_t segment_index = 0);
};

/// The longest cutoff, in the user's units.
double get_max_r_cut(const System& system);

/// The largest epsilon / sigma. With no pairs, the units' energy / length.
double get_max_force_scale(const System& system);

/// The factor by which the box can grow before `system.precision` loses its accuracy.
double get_max_box_scale(const System& system);

/// Why 32-bit positions cannot resolve a step at this temperature, if they cannot.
std::optional<std::string> check_step_resolution(const System& system, double kT);

/// Why 32-bit positions and floats cannot represent this box and these pairs, if they cannot.
std::optional<std::string> check_32bit_range(const System& system);

}  // namespace mdmini
