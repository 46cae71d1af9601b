// A check that holds at any size: periodic replicas of a small system must all follow its
// trajectory.
#pragma once

#include "sim/prepare.hpp"

namespace mdmini::perf::bench {

/// Doubles the box along x, y and z in turn. Each side is first rounded to 2^-10, so that in
/// `fixed` all replicas round their forces identically, and stay bitwise equal. It needs a sigma
/// of 1, and no field or thermostat.
void replicate(InitialState& start, int doublings);

/// The largest difference in a component of velocity between a particle and its first replica,
/// which is among the first `size`.
double compute_replica_spread(const State& state, std::size_t size);

/// Bounds the large case's final `replica_spread` per unit of error in the starting coordinates.
/// The test Replicas.AmplifyAnErrorByLessThanTheBound measures it.
constexpr double kErrorAmplification = 1e4;

/// The largest `replica_spread` that FP64 rounding explains in the large case: one rounding of a
/// coordinate at each step, added in quadrature and multiplied by kErrorAmplification.
double compute_replica_tolerance(double particle_count, int step_count);

}  // namespace mdmini::perf::bench
