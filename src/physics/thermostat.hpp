// The velocity-rescaling thermostats. They act once per step, after the drift, on the kinetic
// energy of the half-step velocities, which the step kernel sums.
#pragma once

#include <cstdint>

#include "physics/integrator_state.hpp"
#include "physics/math/exact_sum.hpp"
#include "physics/math/random.hpp"
#include "physics/ramp.hpp"

namespace mdmini {

struct ThermostatConstants {
  ThermostatKind kind;
  Ramp kT;
  double inverse_max_kT;  ///< 0 if kT is 0
  double tau;             ///< in steps
  double degrees_of_freedom;
  std::uint64_t seed;

  [[nodiscard]] MDMINI_HD bool is_rescaling() const {
    return kind == ThermostatKind::Bussi || kind == ThermostatKind::Mttk;
  }

  /// Langevin's noise at `step`, relative to that at the ramp's maximum.
  template <class Real>
  [[nodiscard]] MDMINI_HD Real get_noise_scale(std::int64_t step) const {
    if (kT.increment == 0) return 1;
    return sqrt_rn(
        Real(std::fmax(plain(Strict<double>(kT.get_value(step)) * inverse_max_kT), 0.0)));
  }

  /// The energy of MTTK's extended variables, per degree of freedom and kT.
  [[nodiscard]] MDMINI_HD Strict<double> get_mttk_energy(const ThermostatState& state) const {
    const Strict<double> momentum = Strict<double>(state.xi) * tau;
    return momentum * 0.5 * momentum + state.eta;
  }
};

/// Velocities are scaled by `before` ahead of the first half kick, and by `after` behind the
/// second.
struct Rescaling {
  double before;
  double after;
};

MDMINI_HD Rescaling compute_mttk_rescaling(double xi) {
  const double factor = portable::exp(Strict<double>(xi) * -0.5).value;
  return {factor, factor};
}

/// A chi-squared number with at least two degrees of freedom (Marsaglia and Tsang's gamma method).
MDMINI_HD Strict<double> draw_chi_squared(double degrees, std::uint64_t seed, std::int64_t step) {
  using Real = Strict<double>;
  const Real d = Real(degrees) * 0.5 - 1.0 / 3;
  const Real c = Real(1) / sqrt_rn(d * 9);
  for (std::uint32_t attempt = 1;; ++attempt) {
    const RandomBits bits = draw_random_bits(seed, RandomPurpose::Bussi, step, attempt);
    const Real x = draw_normal_pair<Real>(bits.v[0], bits.v[1]).cos;
    const Real root = c * x + 1;
    const Real v = root * root * root;
    if (Real(0) < v && portable::log(to_uniform<Real>(bits.v[2])) <
                           x * x * 0.5 + d * (Real(1) - v + portable::log(v))) {
      return d * v * 2;
    }
  }
}

/// The random terms of one step of Bussi's thermostat. They do not depend on the particles.
struct BussiNoise {
  Strict<double> decay;        ///< exp(-dt / tau)
  Strict<double> gaussian;     ///< noise parallel to the velocity vector
  Strict<double> chi_squared;  ///< squared noise in the other degrees of freedom

  MDMINI_HD static BussiNoise draw(const ThermostatConstants& constants, std::int64_t step) {
    using Real = Strict<double>;
    if (constants.kind != ThermostatKind::Bussi) return {0, 0, 0};
    const Real decay = constants.tau > 0 ? portable::exp(Real(-1) / constants.tau) : Real(0);
    const Real share = (Real(1) - decay) * constants.kT.get_value(step) * 0.5;
    const RandomBits bits = draw_random_bits(constants.seed, RandomPurpose::Bussi, step, 0);
    return {decay, draw_normal_pair<Real>(bits.v[0], bits.v[1]).cos * sqrt_rn(share),
            share * draw_chi_squared(constants.degrees_of_freedom - 1, constants.seed, step)};
  }
};

/// Bussi, Donadio and Parrinello, J. Chem. Phys. 126, 014101 (2007): the next kinetic energy.
MDMINI_HD Rescaling advance_bussi(const BussiNoise& draw, ThermostatState& state,
                                  Strict<double> kinetic) {
  using Real = Strict<double>;
  if (!(Real(0) < kinetic)) return {1, 1};
  const Real gaussian = sqrt_rn(draw.decay * kinetic) + draw.gaussian;
  const Real next = gaussian * gaussian + draw.chi_squared;
  state.work = plain(Real(state.work) + (next - kinetic));
  return {plain(sqrt_rn(next / kinetic)), 1};
}

/// Nose-Hoover: d(xi)/dt = (T / T0 - 1) / tau^2.
MDMINI_HD Rescaling advance_mttk(const ThermostatConstants& constants, ThermostatState& state,
                                 Strict<double> kinetic, std::int64_t step) {
  using Real = Strict<double>;
  const Real degrees = constants.degrees_of_freedom;
  const Real excess = kinetic * 2 / (degrees * constants.kT.get_value(step)) - 1;
  const Real xi = Real(state.xi) + excess / (Real(constants.tau) * constants.tau);
  state.eta = plain(Real(state.eta) + (xi + state.xi) * 0.5);
  state.xi = xi.value;
  if (constants.kT.increment != 0) {  // a change of kT does work on the extended variables
    state.work =
        plain(degrees * constants.kT.increment * constants.get_mttk_energy(state) + state.work);
  }
  return compute_mttk_rescaling(state.xi);
}

struct Thermostat {
  ThermostatState state;
  Rescaling rescaling;
  /// Accumulated by steps: this step's kinetic energy for Bussi and MTTK, the total heat for
  /// Langevin.
  ExactSum sum;

  static Thermostat restore(const ThermostatState& state) {
    return {state, compute_mttk_rescaling(state.xi), {state.heat_high, state.heat_low}};
  }

  [[nodiscard]] MDMINI_HD ThermostatState save() const {
    const ExactSum heat = sum.normalize();
    return {state.xi, state.eta, state.work, heat.high, heat.low};
  }

  /// Computes the next rescaling. `draw` is the noise of `step`, which has just run.
  MDMINI_HD void advance(const ThermostatConstants& constants, const BussiNoise& draw,
                         std::int64_t step) {
    rescaling = constants.kind == ThermostatKind::Bussi
                    ? advance_bussi(draw, state, sum.value())
                    : advance_mttk(constants, state, sum.value(), step);
    sum = {};
  }
};

}  // namespace mdmini
