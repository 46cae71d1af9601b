// FIRE 2.0 (Guenole et al., Comput. Mater. Sci. 175, 109584) with unit masses, in units of the
// smallest sigma and the largest epsilon / sigma. An iteration sums over the particles, updates the
// controller, and then moves the particles. Bounds on each force and move let it untangle overlaps.
#pragma once

#include <bit>

#include "physics/integrator.hpp"

namespace mdmini {

constexpr double kMaxMinimizerForce = 100;
constexpr double kMaxMinimizerMove = 0.1;

/// Over the particles. Forces and velocities are divided by the last iteration's largest force, so
/// that the sums keep their resolution while the forces fall.
struct MinimizerSums {
  static constexpr int kPower = 0;
  static constexpr int kForce2 = 1;
  static constexpr int kVelocity2 = 2;
  static constexpr int kCount = 4;  ///< a power of two, for block reductions
  ExactSum sums[kCount];
  unsigned long long max_force_bits;  ///< those of a non-negative double, which order as integers

  MDMINI_HD void operator+=(const MinimizerSums& other) {
    for (int k = 0; k < kCount; ++k) sums[k] += other.sums[k];
    if (other.max_force_bits > max_force_bits) max_force_bits = other.max_force_bits;
  }
};

/// The new velocity is `inertia` v + `steering` f. The move is `time_step` times that, less
/// `retreat` v.
struct MinimizerMove {
  Strict<double> inertia, steering, time_step, retreat;
};

/// Scales `vector` down to a length of at most `limit`.
MDMINI_HD Vec3<Strict<double>> limit_length(Vec3<Strict<double>> vector, Strict<double> limit) {
  const Strict<double> length = sqrt_rn(norm2(vector));
  return limit < length ? vector * (limit / length) : vector;
}

/// Replaces one particle's pair force by its total force, bounded and in FIRE's units. Returns its
/// terms of the sums.
template <class F, class Texels>
MDMINI_HD MinimizerSums prepare_minimizer_force(const StepParameters<F>& parameters,
                                                const Texels& texels, const MinimizerState& state,
                                                const Position<F>& position, Real3<F> velocity,
                                                Real3<F>& force) {
  using Real = Strict<double>;
  const auto clamp = [](double x, double limit) { return std::fmin(std::fmax(x, -limit), limit); };
  add_field_force(parameters, texels, position, force);
  Vec3<Real> f{};
  for (int axis = 0; axis < 3; ++axis) {  // an overlap can overflow a float
    f[axis] = Real(clamp(plain(force[axis]), 1e100)) * parameters.minimizer.force_scale;
  }
  MinimizerSums terms{{}, std::bit_cast<unsigned long long>(plain(sqrt_rn(norm2(f))))};
  f = limit_length(f, kMaxMinimizerForce);
  force = convert<typename F::Real>(f);

  const Real scale = 1 / Real(std::fmin(std::fmax(state.max_force, 1e-100), kMaxMinimizerForce));
  const Vec3<Real> v = convert<Real>(velocity) * scale;
  f = f * scale;
  const auto set_term = [&](int k, Real term) {
    terms.sums[k] = ExactSum::from_double(clamp(term.value, parameters.energy_limit));
  };
  set_term(MinimizerSums::kPower, f.x * v.x + f.y * v.y + f.z * v.z);
  set_term(MinimizerSums::kForce2, norm2(f));
  set_term(MinimizerSums::kVelocity2, norm2(v));
  return terms;
}

/// Updates the controller. If it has converged, the move is not to be made.
MDMINI_HD MinimizerMove advance_minimizer(const MinimizerConstants& constants,
                                          const MinimizerSums& totals, MinimizerState& state) {
  using Real = Strict<double>;
  constexpr double kFirstTimeStep = 0.005;
  constexpr double kMinTimeStep = 1e-4;
  constexpr double kMaxTimeStep = 0.05;  // a liquid's fastest mode is unstable from about 0.07
  constexpr double kFirstMixing = 0.25;
  constexpr int kDelay = 5;

  state.max_force = std::bit_cast<double>(totals.max_force_bits);
  state.is_converged = state.max_force <= constants.force_tolerance ? 1 : 0;
  const Real power = totals.sums[MinimizerSums::kPower].value();
  const Real force2 = totals.sums[MinimizerSums::kForce2].value();
  if (!(Real(0) < power && Real(0) < force2)) {
    const Real retreat = Real(state.time_step) * 0.5;
    state.time_step =
        state.time_step == 0 ? kFirstTimeStep : std::fmax(retreat.value, kMinTimeStep);
    state.mixing = kFirstMixing;
    state.downhill_steps = 0;
    return {0, state.time_step, state.time_step, retreat};
  }
  if (++state.downhill_steps > kDelay) {
    state.time_step = std::fmin(plain(Real(state.time_step) * 1.1), kMaxTimeStep);
    state.mixing = plain(Real(state.mixing) * 0.99);
  }
  const Real dt = state.time_step;
  const Real kicked2 =
      totals.sums[MinimizerSums::kVelocity2].value() + dt * (power * 2 + dt * force2);
  const Real inertia = 1 - Real(state.mixing);
  return {inertia, inertia * dt + sqrt_rn(kicked2 / force2) * state.mixing, dt, 0};
}

/// `force` is from prepare_minimizer_force.
template <class F>
MDMINI_HD StepResult move_downhill(const StepParameters<F>& parameters, const MinimizerMove& move,
                                   Real3<F> force, Position<F>& position, Velocity<F>& velocity,
                                   const std::uint32_t& id, Vec3i* image_by_id) {
  using Real = Strict<double>;
  const Real max_move = std::fmin(kMaxMinimizerMove, std::sqrt(double(parameters.step_limit2)));
  const Vec3<Real> old = convert<Real>(velocity.v);
  const Vec3<Real> v = limit_length(old * move.inertia + convert<Real>(force) * move.steering,
                                    max_move / move.time_step);
  velocity.v = convert<typename F::Real>(v);
  const auto displacement =
      convert<typename F::Real>(limit_length(v * move.time_step - old * move.retreat, max_move));
  drift(parameters.geometry, displacement, position.at, id, image_by_id);
  StepResult result{};
  check_displacement(parameters, float(plain(norm2(displacement))), position, velocity, result);
  return result;
}

}  // namespace mdmini
