// Everything that a step needs besides the particles. Its pointers are in the backend's memory.
#pragma once

#include <cstdint>

#include "physics/barostat.hpp"
#include "physics/geometry.hpp"
#include "physics/potentials/field.hpp"
#include "physics/potentials/pair_force.hpp"

namespace mdmini {

template <class F>
struct TypeParameters {
  using Real = typename F::Real;
  Real half_kick;     ///< velocity change per unit force in half a step
  Real force_limit2;  ///< squared force that moves a particle by sigma / 2 in a step
  Real field_strength;
  Real damping;  ///< Langevin: exp(-gamma dt / m)
  Real noise;    ///< Langevin: sqrt((1 - damping^2) kT / m), at the largest kT
  double mass;   ///< so that mass * v^2 is in the engine's unit of energy; 0 in a minimization
};

/// A pair's coefficients for energy and pressure, which are computed in double in every format.
template <class F>
struct PairEnergy {
  PairPotential<typename F::EnergyReal> potential;
  typename F::EnergyReal shift;
};

struct MinimizerConstants {
  double force_scale;      ///< from the engine's force to FIRE's; 0 in a segment with dynamics
  double force_tolerance;  ///< in FIRE's units
};

template <class F>
struct StepParameters {
  BoxGeometry<F> geometry;
  PairTable<F> pairs;
  const PairEnergy<F>* pair_energies;  ///< types x types
  const TypeParameters<F>* type_parameters;
  FieldConstants<F> field;
  ThermostatConstants thermostat;
  float step_limit2;    ///< squared displacement per step beyond which images are ambiguous
  double energy_limit;  ///< per particle, so that an ExactSum over all cannot overflow
  float list_radius2;
  DisplacementCheck displacement_check;
  InjectedFault injected_fault;
  BarostatConstants barostat;
  MinimizerConstants minimizer;

  [[nodiscard]] MDMINI_HD bool has_field() const { return field.size.x != 0; }
  [[nodiscard]] MDMINI_HD bool is_minimizing() const { return minimizer.force_scale != 0; }
  /// Whether steps need more than plain NVE, which costs registers.
  [[nodiscard]] MDMINI_HD bool is_driven() const {
    return has_field() || thermostat.kind != ThermostatKind::None || is_minimizing();
  }
};

/// Calls action(flag) with a compile-time constant.
void dispatch_flag(bool flag, const auto& action) {
  flag ? action(std::true_type{}) : action(std::false_type{});
}

template <CoefficientStorage kStorage>
using StorageConstant = std::integral_constant<CoefficientStorage, kStorage>;

/// Calls action(storage) with a compile-time constant.
void dispatch_coefficient_storage(CoefficientStorage storage, const auto& action) {
  using enum CoefficientStorage;
  if (storage == OneType) return action(StorageConstant<OneType>{});
  if (storage == TwoTypes) return action(StorageConstant<TwoTypes>{});
  action(StorageConstant<Table>{});
}

}  // namespace mdmini
