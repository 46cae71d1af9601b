// One system from one state, on the device under test and on the CPU that it is compared with.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "sim/simulation.hpp"
#include "validate/oracle/oracle.hpp"

namespace mdmini::validate {

struct Backends {
  Device device;
  BackendFactory tested;
  BackendFactory all_pairs;
  BackendFactory cpu;  ///< with lists, for systems too large for all pairs
};

struct TestSystem {
  TestSystem(Backends factories, Config settings, InitialState prepared);

  /// A simulation on the device under test, loaded with `start`.
  [[nodiscard]] Simulation make_tested() const;
  /// The same on the CPU, with no neighbor lists or, for a large system, a rebuild at every step.
  [[nodiscard]] Simulation make_reference() const;

  /// Throws Skip if `simulation` fell back from the kernel set or launch settings of `config`.
  void require_kernels(Simulation& simulation) const;

  /// Whether all backends must be bitwise identical.
  [[nodiscard]] bool is_exact() const { return system.precision == Precision::Fixed; }
  /// The segment of `start`. A check does not leave it.
  [[nodiscard]] const Segment& get_segment() const {
    return system.segments[start.get_segment_index()];
  }
  Segment& get_segment() { return system.segments[start.get_segment_index()]; }
  [[nodiscard]] Box get_start_box() const {
    return system.composition.box.scale_by(start.barostat.box_scale);
  }
  [[nodiscard]] Frame make_frame(const State& state) const;
  /// The largest discontinuity of a pair force at its cutoff.
  [[nodiscard]] double get_cutoff_jump() const;
  [[nodiscard]] double get_min_mass() const { return std::ranges::min(system.composition.masses); }

  Backends backends;
  Config config;
  System system;
  State start;
  std::map<std::string, std::string> physics;
  OracleOptions rounding;        ///< this precision's rounding errors, and the particles to check
  bool allows_fallback = false;  ///< disables require_kernels
  std::int64_t last_step = 0;    ///< of a replay
};

/// The state at `step`, or nothing if the run becomes unstable.
std::optional<State> try_advance(auto&& simulation, std::int64_t step) {
  try {
    return simulation.advance_to(step).capture_state();
  } catch (const UnstableError&) {
    return {};
  }
}

/// Formats with round-trip precision.
std::string format_vector(Vec3d v);

inline double length(Vec3d v) { return std::sqrt(squared(v)); }

}  // namespace mdmini::validate
