// Energy and pressure. They are summed in double in every format, and in `fixed` to the same bits
// in any order.
#pragma once

#include <cmath>

#include "physics/integrator.hpp"

namespace mdmini {

/// Sums over particles. Stress is sum m v v + sum over pairs r F, as xx, xy, xz, yy, yz, zz.
struct Observables {
  static constexpr int kPotential = 6;
  static constexpr int kKinetic = 7;
  static constexpr int kCount = 8;
  ExactSum sums[kCount];

  /// The trace of the sum over pairs of r F.
  [[nodiscard]] MDMINI_HD Strict<double> get_virial() const {
    const Strict<double> kinetic = sums[kKinetic].value();
    return sums[0].value() - kinetic * 2 + sums[3].value() + sums[5].value();
  }
};

struct Measurement {
  std::int64_t step;
  Observables observables;
  ThermostatState thermostat;
  BarostatState barostat;
  double excess[Observables::kCount];  ///< the terms of overlaps, beyond the range of an ExactSum
};

/// Calls action(k, row, column) for the six components of a symmetric tensor.
MDMINI_HD void for_each_component(const auto& action) {
  action(0, 0, 0);
  action(1, 0, 1);
  action(2, 0, 2);
  action(3, 1, 1);
  action(4, 1, 2);
  action(5, 2, 2);
}

/// sum + a * b. In `fixed` the product is first rounded to a multiple of 2^-32, so that the sum is
/// exact (up to 2^19, far beyond what one particle of a stable run has).
template <class F, class EnergyReal>
MDMINI_HD EnergyReal add_product(EnergyReal sum, EnergyReal a, EnergyReal b) {
  if constexpr (!kIsFixed<F>) {
    return mul_add(a, b, sum);
  } else {
    const EnergyReal rounder = 0x1.8p20;
    return sum + (mul_add(a, b, rounder) - rounder);
  }
}

/// Adds to `total`. A term beyond energy_limit goes to add_excess(k, term) instead, which returns
/// false if the run does not allow for overlaps.
template <class AddExcess>
struct ObservableSink {
  Observables& total;
  AddExcess add_excess;

  /// Returns false if the term is an instability.
  template <class F>
  MDMINI_HD bool add(const StepParameters<F>& parameters, int k,
                     typename F::EnergyReal term) const {
    const bool fits = std::fabs(plain(term)) < parameters.energy_limit;
    total.sums[k] += ExactSum::from_double(fits ? plain(term) : 0);
    return fits || (std::fabs(plain(term)) < 1e290 && add_excess(k, plain(term)));
  }
};

/// Sums over the pairs of one particle.
template <class EnergyReal>
struct PairSums {
  EnergyReal virial[6];
  EnergyReal energy;
};

/// The separation that energy and pressure are computed from.
template <class F, class EnergyReal>
MDMINI_HD Vec3<EnergyReal> stretch_to_box(const BoxGeometry<F>& geometry, Vec3<EnergyReal> r) {
  if constexpr (kIsFixed<F>) {
    for (int axis = 0; axis < 3; ++axis) r[axis] = r[axis] * geometry.grid_stretch[axis];
  }
  return r;
}

template <class F, class EnergyReal>
MDMINI_HD void add_pair(Vec3<EnergyReal> r, const PairTerms<EnergyReal>& terms,
                        const EnergyReal& shift, PairSums<EnergyReal>& sums) {
  Vec3<EnergyReal> force = r * terms.force_div_r;
  for_each_component([&](int k, int a, int b) {
    sums.virial[k] = add_product<F>(sums.virial[k], force[a], r[b]);
  });
  sums.energy = add_product<F>(sums.energy, terms.energy - shift, EnergyReal(1));
}

template <class F>
MDMINI_HD PairSums<typename F::EnergyReal> sum_pairs(const StepParameters<F>& parameters,
                                                     const BoxGeometry<F>& geometry, int type,
                                                     const auto& neighbors) {
  using EnergyReal = typename F::EnergyReal;
  const PairEnergy<F>* row = parameters.pair_energies + type * parameters.pairs.types;
  PairSums<EnergyReal> sums{};
  neighbors([&](Real3<F> separation, int other_type) {
    // The same cutoff test as for the force, so that energy and force count the same pairs.
    const int pair = type * parameters.pairs.types + other_type;
    if (!(norm2(separation) < parameters.pairs.coefficients[pair].r_cut2)) return;
    const Vec3<EnergyReal> r = stretch_to_box(geometry, convert<EnergyReal>(separation));
    const auto& pair_energy = row[other_type].potential;
    const PairTerms<EnergyReal> terms = plain(pair_energy.smoothing) != 0
                                            ? pair_energy.template evaluate<true>(norm2(r))
                                            : pair_energy.template evaluate<false>(norm2(r));
    add_pair<F>(r, terms, row[other_type].shift, sums);
  });
  return sums;
}

/// `weight` is 1/2 with a full neighbor list, where each pair is visited twice.
template <class F>
MDMINI_HD InstabilityCause observe_sums(const StepParameters<F>& parameters,
                                        const PairSums<typename F::EnergyReal>& sums, double weight,
                                        const auto& sink) {
  bool fits = sink.add(parameters, Observables::kPotential, sums.energy * weight);
  for (int k = 0; k < 6; ++k) fits &= sink.add(parameters, k, sums.virial[k] * -weight);
  return fits ? InstabilityCause::None : InstabilityCause::Force;
}

/// Adds a particle's kinetic energy, kinetic stress and field energy.
template <class F>
MDMINI_HD InstabilityCause observe_particle(const StepParameters<F>& parameters, int type,
                                            const OnStepState<F>& on_step, const auto& sink) {
  using EnergyReal = typename F::EnergyReal;
  const TypeParameters<F>& type_parameters = parameters.type_parameters[type];
  const Vec3<EnergyReal> v = convert<EnergyReal>(on_step.velocity);
  const EnergyReal field_energy =
      EnergyReal(plain(on_step.field_energy)) * parameters.field.energy_per_texel;
  bool fits = sink.add(parameters, Observables::kPotential, field_energy);
  fits &= sink.add(parameters, Observables::kKinetic,
                   compute_kinetic_energy(type_parameters, on_step.velocity));
  for_each_component([&](int k, int a, int b) {
    fits &= sink.add(parameters, k, v[a] * v[b] * type_parameters.mass);
  });
  return on_step.cause != InstabilityCause::None ? on_step.cause
         : fits                                  ? InstabilityCause::None
                                                 : InstabilityCause::Energy;
}

}  // namespace mdmini
