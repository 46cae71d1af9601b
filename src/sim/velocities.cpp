#include "sim/velocities.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "model/units.hpp"
#include "physics/math/random.hpp"

namespace mdmini {
namespace {

/// A center of mass with less than this share of the kinetic energy moves only by rounding.
constexpr double kNegligibleDrift = 1e-7;

struct MotionSums {
  Vec3d drift_velocity{};
  double total_mass = 0;
  double twice_thermal_energy = 0;
};

/// The sums run in order of id, so that they have the same bits everywhere.
MotionSums sum_motion(const Composition& composition, const std::vector<Vec3d>& velocities) {
  const auto get_mass = [&](std::size_t i) { return composition.masses[composition.type[i]]; };
  MotionSums sums;
  Vec3d momentum{};
  for (std::size_t i = 0; i < velocities.size(); ++i) {
    momentum = momentum + velocities[i] * get_mass(i);
    sums.total_mass += get_mass(i);
  }
  if (velocities.size() > 1) sums.drift_velocity = momentum * (1 / sums.total_mass);
  for (std::size_t i = 0; i < velocities.size(); ++i) {
    const Vec3d v = velocities[i] - sums.drift_velocity;
    sums.twice_thermal_energy += get_mass(i) * (v.x * v.x + v.y * v.y + v.z * v.z);
  }
  return sums;
}

/// Maxwell-Boltzmann velocities with no total momentum and exactly this temperature.
void draw_velocities(const System& system, double temperature, State& state) {
  const Composition& composition = system.composition;
  const auto size = static_cast<std::uint32_t>(system.size());
  std::vector<Vec3d>& velocities = state.velocity;
  velocities.resize(size);
  state.velocity_unit = 1;
#pragma omp parallel for if (size > 100'000)
  for (std::uint32_t i = 0; i < size; ++i) {
    const RandomBits bits =
        draw_random_bits(system.get_random_key(), RandomPurpose::Velocities, state.step, i);
    velocities[i] =
        draw_normal_vector<double>(bits) * (1 / std::sqrt(composition.masses[composition.type[i]]));
  }
  const MotionSums sums = sum_motion(composition, velocities);
  const double scale = std::sqrt(
      temperature * system.get_degrees_of_freedom(system.segments[state.get_segment_index()]) /
      sums.twice_thermal_energy);
  for (Vec3d& velocity : velocities) velocity = (velocity - sums.drift_velocity) * scale;
}

/// Whether rescaling would amplify only rounding errors, or find a kinetic energy of 0 in its sum.
bool is_at_rest(const System& system, double temperature, double kT) {
  return temperature < std::max(1e-9 * kT, std::min(1e-12 * Units(system).energy, 0.5 * kT));
}

}  // namespace

KineticSplit split_kinetic_energy(const Composition& composition,
                                  const std::vector<Vec3d>& velocities) {
  const MotionSums sums = sum_motion(composition, velocities);
  const double components = 3 * static_cast<double>(composition.size());
  return {.drift_velocity = sums.drift_velocity,
          .drift_temperature = sums.total_mass * norm2(sums.drift_velocity) / components,
          .thermal_temperature = sums.twice_thermal_energy / components};
}

void initialize_velocities(const System& system, State& state, const LogCallback& notify) {
  const auto earlier = std::span(system.segments).first(state.get_segment_index());
  const Segment& segment = system.segments[earlier.size()];
  if (segment.minimize) return state.velocity.assign(system.size(), {});
  if (system.start_temperature && std::ranges::all_of(earlier, [](const Segment& other) {
        return other.minimize.has_value();
      })) {
    if (std::ranges::any_of(state.velocity, [](Vec3d v) { return v != Vec3d{}; })) {
      notify("system.temperature replaces the file's velocities; leave it out to keep them");
    }
    draw_velocities(system, *system.start_temperature, state);
  }
  state.velocity.resize(system.size());
  if (segment.has(ThermostatKind::Langevin)) return;

  const auto [drift, drift_temperature, temperature] =
      split_kinetic_energy(system.composition, state.velocity);
  // Momentum that a field or Langevin's noise has supplied is thermal, and needs no note.
  bool removes_drift =
      !earlier.empty() && earlier.back().has(ThermostatKind::Langevin) && !system.field;
  if (!removes_drift && drift_temperature > kNegligibleDrift * temperature &&
      (earlier.empty() || (segment.thermostat && !system.field))) {
    const Vec3d speed = drift * state.velocity_unit;
    notify(fmt::format(
        "the start has net momentum: its center of mass moves at ({:.3g}, {:.3g}, {:.3g}), with "
        "{:.3g}% of the kinetic energy. {}",
        speed.x, speed.y, speed.z, 100 * drift_temperature / (drift_temperature + temperature),
        segment.thermostat ? "It is removed, since the thermostat would count it as heat"
                           : "It is kept, and the reported temperature and pressure include it"));
    removes_drift = segment.thermostat.has_value();
  }
  if (removes_drift) {
    for (Vec3d& velocity : state.velocity) velocity = velocity - drift;
  }
  const double unit2 = state.velocity_unit * state.velocity_unit;
  if (segment.thermostat && is_at_rest(system, temperature * unit2, segment.thermostat->kT)) {
    notify(fmt::format(
        "{} is at rest, which rescaling cannot heat: drawing velocities at the thermostat's kT",
        earlier.empty() ? "the start" : "the start of " + segment.name));
    draw_velocities(system, segment.thermostat->kT, state);
  }
}

void begin_next_segment(const System& system, State& state, const LogCallback& notify) {
  if (system.segments[state.get_segment_index()].minimize) state.velocity.assign(system.size(), {});
  state.finished_segments.push_back({state.step, state.minimizer.is_converged});
  state.thermostat = {};
  state.minimizer = {};
  state.barostat.work = 0;
  initialize_velocities(system, state, notify);
}

}  // namespace mdmini
