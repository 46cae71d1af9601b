// The exact state of a run at a whole step: what is hashed, checkpointed and resumed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/enums.hpp"
#include "model/snapshot.hpp"
#include "physics/integrator_state.hpp"

namespace mdmini {

/// Changes whenever the arithmetic of `fixed` does.
constexpr int kNumberFormatVersion = 1;

struct FinishedSegment {
  std::int64_t last_step = 0;
  std::int64_t is_converged = 0;  ///< for a minimization
};

/// `fixed` and `single` keep 32 bits of each position and a float velocity; both widen exactly.
struct State {
  std::int64_t step = 0;
  std::vector<Vec3<std::uint64_t>> position;  ///< fractions of the box, in units of 2^-64
  std::vector<Vec3i> image;
  std::vector<Vec3d> velocity;  ///< in units of `velocity_unit`
  double velocity_unit = 1;
  ThermostatState thermostat{};
  BarostatState barostat{};
  MinimizerState minimizer{};
  /// The segments before the current one. A segment stays current at its last step.
  std::vector<FinishedSegment> finished_segments{};

  [[nodiscard]] std::size_t get_segment_index() const { return finished_segments.size(); }
  [[nodiscard]] std::int64_t get_segment_start() const {
    return finished_segments.empty() ? 0 : finished_segments.back().last_step;
  }
};

struct Checkpoint {
  Composition composition;
  State state;
  /// Each setting that shapes the trajectory, by dotted key. A resumed run must match them.
  std::map<std::string, std::string> physics;
  std::uint64_t start_key = 0;           ///< System::start_key
  std::optional<Precision> precision{};  ///< the one that ran; version 1 does not store it
};

/// XXH3 of the step, positions, images, velocities and any change of the box, as 16 hexadecimal
/// digits.
std::string compute_state_hash(const State& state);

/// The state in the user's units, with no forces.
Frame to_frame(const State& state, const Box& initial_box, double dt);

}  // namespace mdmini
