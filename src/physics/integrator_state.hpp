// What the thermostat, the barostat and the minimizer add to the state of the particles.
#pragma once

#include <cstdint>

namespace mdmini {

/// `None` has no name in a config, which leaves the thermostat out instead.
enum class ThermostatKind { Bussi, Mttk, Langevin, None };

/// A thermostat's persistent state, in engine units. The random generator is counter-based.
struct ThermostatState {
  double xi;               ///< MTTK's friction, per step
  double eta;              ///< MTTK's integral of xi
  double work;             ///< energy that Bussi's rescaling, or a ramp under MTTK, has added
  std::int64_t heat_high;  ///< energy that Langevin's bath has added, as the limbs of an ExactSum
  std::int64_t heat_low;
};

struct BarostatState {
  double box_scale = 1;  ///< the box lengths over those at step 0
  double work = 0;       ///< done on the pairs by rescaling, to first order; in engine units
};

/// FIRE's state, in its reduced units. A segment starts with zeros.
struct MinimizerState {
  double time_step;
  double mixing;     ///< alpha
  double max_force;  ///< on a particle, at the latest evaluation
  std::int64_t downhill_steps;
  std::int64_t is_converged;
};

}  // namespace mdmini
