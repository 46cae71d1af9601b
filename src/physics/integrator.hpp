// Velocity Verlet for one particle, split at the force evaluation: a half kick completes the
// previous step, then a half kick and a drift begin the next. A restart between the two is
// bit-exact.
#pragma once

#include <cstdint>

#include "physics/step_parameters.hpp"

namespace mdmini {

/// Why a run is unstable. When several particles fail, the lowest id is reported.
enum class InstabilityCause : std::uint32_t { None, Force, Speed, Energy };

struct Instability {
  static constexpr std::uint64_t kNone = ~std::uint64_t{0};
  MDMINI_HD static std::uint64_t encode(std::uint32_t id, InstabilityCause cause) {
    return std::uint64_t{id} << 32 | std::uint32_t(cause);
  }
};

struct StepContext {
  std::int64_t step;
  bool is_first_step;  ///< velocities need no second half kick: just loaded, or minimizing
  Rescaling rescaling;
};

/// A particle's force and velocity at an integer step.
template <class F>
struct OnStepState {
  Real3<F> force;
  Real3<F> velocity;
  typename F::Real field_energy;  ///< in texel units
  InstabilityCause cause;
};

/// Returns the field's energy, in texel units.
template <class F, class Texels>
MDMINI_HD typename F::Real add_field_force(const StepParameters<F>& parameters,
                                           const Texels& texels, const Position<F>& position,
                                           Real3<F>& force) {
  if (!parameters.has_field()) return 0;
  const auto strength = parameters.type_parameters[position.type].field_strength;
  const auto sample = sample_field(parameters.field, texels, position.at);
  force = mul_add(sample.force, strength, force);
  return sample.texel_energy * strength;
}

template <class F, bool kDriven, class Texels, class Force = ForceAccumulator3<F>>
MDMINI_HD OnStepState<F> apply_second_half_kick(const StepParameters<F>& parameters,
                                                const Texels& texels, const StepContext& context,
                                                const Position<F>& position, Real3<F> velocity,
                                                Force pair_force) {
  using Real = typename F::Real;
  const TypeParameters<F>& type = parameters.type_parameters[position.type];
  OnStepState<F> result{pair_force.template as<Real>(), velocity, 0, InstabilityCause::None};
  if (kDriven) result.field_energy = add_field_force(parameters, texels, position, result.force);
  if (!(norm2(result.force) < type.force_limit2) && !(kDriven && parameters.is_minimizing()))
    result.cause = InstabilityCause::Force;
  if (!context.is_first_step) {
    if (kDriven) velocity = velocity * Real(context.rescaling.before);
    result.velocity = mul_add(result.force, type.half_kick, velocity);
  }
  return result;
}

template <class F>
MDMINI_HD typename F::EnergyReal compute_kinetic_energy(const TypeParameters<F>& type,
                                                        Real3<F> velocity) {
  return norm2(convert<typename F::EnergyReal>(velocity)) *
         (typename F::EnergyReal(type.mass) * 0.5);
}

/// Moves a position, and updates its periodic image counts.
template <class F, class Images>
MDMINI_HD void drift(const BoxGeometry<F>& geometry, Real3<F> move, Coord3<F>& x,
                     const std::uint32_t& id, Images image_by_id) {
  using Coord = typename F::Coord;
  Vec3i crossed{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto counts =
        round_to<std::make_signed_t<Coord>>(move[axis] * geometry.counts_per_length[axis]);
    const Coord moved = x[axis] + Coord(counts);
    crossed[axis] = int(moved < x[axis]) - int(counts < 0);
    x[axis] = moved;
  }
  if ((crossed.x | crossed.y | crossed.z) != 0) image_by_id[id] = image_by_id[id] + crossed;
}

struct StepResult {
  InstabilityCause cause;
  bool stale;              ///< the neighbor lists may no longer hold every pair
  bool exceeds_half_skin;  ///< the missed-pair check then decides whether to rebuild
  ExactSum energy;         ///< for Thermostat::sum
};

/// After a move whose squared length is `move2`.
template <class F>
MDMINI_HD void check_displacement(const StepParameters<F>& parameters, float move2,
                                  const Position<F>& position, const Velocity<F>& velocity,
                                  StepResult& result) {
  if (is_injected(parameters.injected_fault, InjectedFault::MissedRebuild)) return;
  const DisplacementCheck& check = parameters.displacement_check;
  const float moved2 =
      norm2(check.compute_displacement(position.at, std::uint32_t(velocity.reference_position)));
  // A single step beyond the threshold could wrap the ten-bit reference position.
  result.stale = move2 > check.rebuild_threshold_sq || moved2 > check.rebuild_threshold_sq;
  result.exceeds_half_skin = !result.stale && moved2 > check.half_skin_sq;
}

/// The standard normal numbers of a particle's Langevin noise.
template <class Real>
MDMINI_HD Vec3<Real> draw_langevin_normals(std::uint64_t seed, std::int64_t step,
                                           std::uint32_t id) {
  return draw_normal_vector<Real>(draw_random_bits(seed, RandomPurpose::Langevin, step, id));
}

/// `id` is a reference, so that it is loaded only for Langevin noise or a change of image. A caller
/// that has called draw_langevin_normals already passes the result as `normals`.
template <class F, bool kDriven, class Texels, class Images, class Force = ForceAccumulator3<F>>
MDMINI_HD StepResult step_particle(const StepParameters<F>& parameters,
                                   const BoxGeometry<F>& geometry, const Texels& texels,
                                   const StepContext& context, Force pair_force,
                                   Position<F>& position, Velocity<F>& velocity,
                                   const std::uint32_t& id, Images image_by_id,
                                   const Real3<F>* normals = nullptr) {
  using Real = typename F::Real;
  const TypeParameters<F>& type = parameters.type_parameters[position.type];
  const OnStepState<F> on_step = apply_second_half_kick<F, kDriven>(
      parameters, texels, context, position, velocity.v, pair_force);
  Real3<F> v = mul_add(on_step.force, type.half_kick, on_step.velocity);
  Real3<F> move = v;
  StepResult result{on_step.cause, false, false, {}};

  if (kDriven && parameters.thermostat.kind != ThermostatKind::None) {
    typename F::EnergyReal energy;
    if (parameters.thermostat.is_rescaling()) {
      move = v = v * Real(context.rescaling.after);
      energy = compute_kinetic_energy(type, v);
    } else {
      // BAOAB: friction and noise act halfway through the drift.
      const Real noise =
          type.noise * parameters.thermostat.template get_noise_scale<Real>(context.step);
      v = mul_add(normals != nullptr
                      ? *normals
                      : draw_langevin_normals<Real>(parameters.thermostat.seed, context.step, id),
                  noise, v * type.damping);
      energy = compute_kinetic_energy(type, v) - compute_kinetic_energy(type, move);
      move = (move + v) * Real(0.5);
    }
    if (!(std::fabs(plain(energy)) < parameters.energy_limit))
      result.cause = InstabilityCause::Energy;
    result.energy = ExactSum::from_double(plain(energy));
  }

  const auto move2 = float(plain(norm2(move)));
  if (!(move2 < parameters.step_limit2)) result.cause = InstabilityCause::Speed;
  if (on_step.cause != InstabilityCause::None) result.cause = on_step.cause;
  if (result.cause != InstabilityCause::None) return result;

  drift(geometry, move, position.at, id, image_by_id);
  velocity.v = v;
  check_displacement(parameters, move2, position, velocity, result);
  if (is_injected(parameters.injected_fault, InjectedFault::BitFlip) && context.step == 4999 &&
      id == kFaultParticleId) {
    position.at.x ^= 1U;
  }
  return result;
}

}  // namespace mdmini
