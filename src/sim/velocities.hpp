#pragma once

#include <vector>

#include "model/backend.hpp"

namespace mdmini {

/// A state's kinetic energy, split into that of the center of mass and the rest. Both are given as
/// temperatures, 2K / 3N. A single particle's motion counts as thermal.
struct KineticSplit {
  Vec3d drift_velocity{};
  double drift_temperature = 0;
  double thermal_temperature = 0;
};

KineticSplit split_kinetic_energy(const Composition& composition,
                                  const std::vector<Vec3d>& velocities);

/// Prepares the velocities, which may be empty, for the first step of the state's segment. The
/// first segment with dynamics draws them at the start's temperature, if there is one.
void initialize_velocities(const System& system, State& state, const LogCallback& notify);

/// Turns the state at a segment's last step into the start of the next segment.
void begin_next_segment(const System& system, State& state, const LogCallback& notify);

}  // namespace mdmini
