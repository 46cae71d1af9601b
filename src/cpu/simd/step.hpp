// The integrator and the Langevin noise, as scalar loops that the compiler vectorizes over
// particles. That needs loop bodies which work on local copies, and copy them number by number.
#pragma once

#include "cpu/simd/field.hpp"

namespace mdmini::cpu::HWY_NAMESPACE {

/// Stands for the images of all particles, and takes the change of one.
struct ImageChange {
  Vec3i& change;
  Vec3i& operator[](std::uint32_t /*id*/) const { return change; }
};

template <class F, bool kDriven>
[[MDMINI_FLATTEN, gnu::noinline]] ExactSum step_particles_with(
    StepParameters<F> parameters, StepContext context, StepArrays<F> arrays,
    const FieldSample<typename F::Real>* samples, const Real3<F>* normals) {
  using Real = typename F::Real;
  const TypeParameters<F>* types = parameters.type_parameters;
  // Fewer loop-invariant branches: the ramp goes into `noise` below, and no step minimizes.
  const Real noise_scale = parameters.thermostat.template get_noise_scale<Real>(context.step);
  parameters.thermostat.kT.increment = 0;
  parameters.minimizer.force_scale = 0;
  ExactSum energy{};
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (std::size_t i = 0; i < arrays.count; ++i) {
    const Position<F>& from = arrays.position[i];
    const int t = int(from.type);
    TypeParameters<F> type{plain(types[t].half_kick),      plain(types[t].force_limit2),
                           plain(types[t].field_strength), plain(types[t].damping),
                           types[t].noise * noise_scale,   types[t].mass};
    parameters.type_parameters = &type;
    Position<F> position{{from.at.x, from.at.y, from.at.z}, 0};
    const auto reference_position = arrays.velocity[i].reference_position;
    Velocity<F> velocity{convert<Real>(arrays.velocity[i].v), reference_position};
    FieldSample<Real> sample{0, kDriven ? convert<Real>(samples[i].force) : Real3<F>{}};
    Real3<F> normal = kDriven ? convert<Real>(normals[i]) : Real3<F>{};
    Vec3i crossed{};
    StepResult result = step_particle<F, kDriven>(
        parameters, parameters.geometry, sample, context, convert<Plain<Real>>(arrays.force[i]),
        position, velocity, arrays.id[i], ImageChange{crossed}, &normal);
    for (int axis = 0; axis < 3; ++axis) {
      arrays.next_position[i].at[axis] = position.at[axis];
      arrays.velocity[i].v[axis] = plain(velocity.v[axis]);
    }
    arrays.next_position[i].type = t;
    arrays.velocity[i].reference_position = reference_position;
    arrays.flags[i].bits = StepFlags::pack(result, crossed).bits;
    energy += result.energy;
  }
  return energy;
}

template <class F>
[[MDMINI_FLATTEN]] ExactSum step_particles(const StepParameters<F>& parameters,
                                           HostTexels<Plain<typename F::Real>> texels,
                                           const StepContext& context,
                                           const StepArrays<F>& arrays) {
  using Real = typename F::Real;
  if (!parameters.is_driven()) {
    return step_particles_with<F, false>(parameters, context, arrays, nullptr, nullptr);
  }
  FieldSample<Real> samples[kChunk]{};
  Real3<F> normals[kChunk]{};
  if (parameters.has_field())
    sample_field_at_particles(parameters.field, texels, arrays.position, arrays.count, samples);
  if (parameters.thermostat.kind == ThermostatKind::Langevin) {
    for (std::size_t i = 0; i < arrays.count; ++i) {
      Real3<F> drawn =
          draw_langevin_normals<Real>(parameters.thermostat.seed, context.step, arrays.id[i]);
      for (int axis = 0; axis < 3; ++axis) normals[i][axis] = plain(drawn[axis]);
    }
  }
  return step_particles_with<F, true>(parameters, context, arrays, samples, normals);
}

}  // namespace mdmini::cpu::HWY_NAMESPACE
