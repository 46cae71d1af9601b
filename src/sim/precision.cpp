#include "sim/precision.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "model/cells.hpp"
#include "model/units.hpp"
#include "physics/geometry.hpp"
#include "physics/potentials/lennard_jones.hpp"
#include "sim/velocities.hpp"

namespace mdmini {
namespace {

/// In units of the largest epsilon. Rounding heats a crystal by 1e-13 of that in each step, which
/// at this temperature is 1% in ten million steps.
constexpr double kMinTemperature = 1e-4;
/// The factor by which a thermostat scales velocities is a float near 1, with an error of 3e-8.
constexpr double kMinThermostatCoupling = 1e-5;
/// In units of the largest epsilon / sigma. The grid of separations keeps the largest force in a
/// Kob-Andersen glass above 2e-4 at a density of 1.2, and above 7e-4 at 1.4.
constexpr double kMinForceTolerance = 1e-3;

double get_max_epsilon(const System& system) {
  double epsilon = 0;
  for (const PairParams& pair : system.pairs) {
    if (pair.interacts()) epsilon = std::max(epsilon, pair.epsilon);
  }
  return epsilon;
}

/// About the energy that a particle gains in relaxing against its neighbors: its force squared over
/// the curvature of their repulsion. It visits every other particle.
double estimate_relaxation_energy(const System& system, const State& state, std::size_t i) {
  const Composition& composition = system.composition;
  const Vec3d length_per_count = composition.box.length * 0x1p-64;
  Vec3d force{};
  double curvature = 0;
  for (std::size_t j = 0; j < system.size(); ++j) {
    const PairParams& pair = system.get_pair(composition.type[i], composition.type[j]);
    Vec3d r{};
    for (int axis = 0; axis < 3; ++axis) {
      r[axis] = double(get_image_offset(state.position[j][axis], state.position[i][axis])) *
                length_per_count[axis];
    }
    const double r2 = r.x * r.x + r.y * r.y + r.z * r.z;
    if (j == i || !pair.interacts() || r2 >= pair.r_cut * pair.r_cut) continue;
    const double sigma2 = pair.sigma * pair.sigma;
    const auto get_force_div_r = [&](double attraction) {
      return LennardJones<double>{-48, attraction, 0, 0}.evaluate<false>(r2 / sigma2).force_div_r *
             pair.epsilon / sigma2;
    };
    force = force + r * get_force_div_r(24);
    curvature -= 13 * get_force_div_r(0);
  }
  return curvature == 0 ? 0 : norm2(force) / curvature;
}

/// The temperature that a start reaches by itself, to an order of magnitude. It is 0 for a start at
/// rest in equilibrium, such as a perfect lattice.
double estimate_temperature(const System& system, const State& state, double start_temperature) {
  constexpr std::size_t kSampleCount = 64;
  const double epsilon = get_max_epsilon(system);
  double temperature = start_temperature;
  if (temperature < kMinTemperature * epsilon) {
    const std::size_t sample_count = std::min(kSampleCount, system.size());
    for (std::size_t k = 0; k < sample_count; ++k) {
      temperature += estimate_relaxation_energy(system, state, k * system.size() / sample_count) /
                     double(sample_count);
      if (!(temperature < 100 * kMinTemperature * epsilon)) return epsilon;
    }
    if (start_temperature == 0 && temperature < 1e-20 * epsilon) temperature = 0;
  }
  if (temperature > 0 || !system.field) return temperature;
  const auto [lowest, highest] = std::ranges::minmax(system.field->grid.energy);
  const auto [weakest, strongest] = std::ranges::minmax(system.field->strength);
  return std::min((highest - lowest) * std::max(-weakest, strongest), Units(system).energy);
}

/// A kick below the spacing of float velocities is lost. Along lines through the field's grid, this
/// compares the work that can be lost so with the field's own variation, counted up to kT.
bool loses_field_kicks(const System& system, int type, double kT) {
  constexpr int kLinesPerAxis = 8;
  const FieldGrid& grid = system.field->grid;
  const double force_error = 0x1p-23 * std::sqrt(kT * system.composition.masses[type]) / system.dt;
  double lost_work = 0;
  double total_work = 0;
  for (int line = 0; line < 3 * kLinesPerAxis * kLinesPerAxis; ++line) {
    const int axis = line % 3;
    Vec3i node{};
    node[(axis + 1) % 3] = line / 3 % kLinesPerAxis * grid.size[(axis + 1) % 3] / kLinesPerAxis;
    node[(axis + 2) % 3] = line / 3 / kLinesPerAxis * grid.size[(axis + 2) % 3] / kLinesPerAxis;
    const auto get_energy = [&](int index) {
      node[axis] = index % grid.size[axis];
      return grid.energy[(std::size_t(node.z) * grid.size.y + node.y) * grid.size.x + node.x] *
             system.field->strength[type];
    };
    const double spacing = system.composition.box.length[axis] / grid.size[axis];
    double work = 0;
    for (int index = 0; index < grid.size[axis]; ++index) {
      const double difference = std::abs(get_energy(index + 1) - get_energy(index));
      work += difference;
      lost_work += std::min(difference, force_error * spacing);
    }
    total_work += std::min(work, kT);
  }
  return lost_work > 0.01 * total_work;
}

bool has_unresolved_field(const System& system, double kT) {
  // Pair forces dither the rounding of a kick. With this many neighbors, 0.1% of particles have
  // none.
  constexpr double kEnoughNeighbors = 7;
  const std::vector<double> counts = system.composition.count_types();
  for (int type = 0; type < system.get_type_count(); ++type) {
    double neighbors = 0;
    for (int other = 0; other < system.get_type_count(); ++other) {
      const PairParams& pair = system.get_pair(type, other);
      if (!pair.interacts()) continue;
      neighbors += estimate_neighbor_count(counts[other] * (pair.r_cut * pair.r_cut * pair.r_cut) /
                                               system.composition.box.length.product(),
                                           1);
    }
    if (counts[type] > 0 && neighbors < kEnoughNeighbors && loses_field_kicks(system, type, kT)) {
      return true;
    }
  }
  return false;
}

std::optional<std::string> check_temperature(const System& system, double kT,
                                             double drift_temperature) {
  if (kT > 0 && kT < kMinTemperature * get_max_epsilon(system)) {
    return fmt::format("kT is about {:.2g}, under {:g} epsilon, where rounding heats the system",
                       kT, kMinTemperature);
  }
  const double slowest = kT > 0 ? kT : drift_temperature;
  if (auto reason = slowest > 0 ? check_step_resolution(system, slowest) : std::nullopt) {
    return reason;
  }
  if (system.field && has_unresolved_field(system, kT + drift_temperature)) {
    return "the field's force is too weak to change a float velocity accurately";
  }
  return std::nullopt;
}

std::optional<std::string> check_segment_resolution(const System& system, const Segment& segment) {
  if (segment.minimize) {
    const double limit = kMinForceTolerance * get_max_force_scale(system);
    if (segment.minimize->force_tolerance >= limit) return std::nullopt;
    return fmt::format("a force_tolerance under {:.3g} is within the rounding of 32-bit forces",
                       limit);
  }
  const auto& thermostat = segment.thermostat;
  if (!thermostat) return std::nullopt;
  const bool is_langevin = thermostat->kind == ThermostatKind::Langevin;
  const double coupling =
      is_langevin ? thermostat->gamma * system.dt / std::ranges::max(system.composition.masses)
                  : system.dt / std::max(thermostat->tau, system.dt);
  if (coupling < kMinThermostatCoupling) {
    return fmt::format("the thermostat's {} is {:.3g}, and float velocities need {:g} or more",
                       is_langevin ? "gamma dt / m" : "dt / tau", coupling, kMinThermostatCoupling);
  }
  const double kT = thermostat->get_max_kT();
  return kT > 0 ? check_temperature(system, kT, 0) : std::nullopt;
}

}  // namespace

std::optional<std::string> find_unresolved_segment(const System& system, std::size_t first_index) {
  for (std::size_t index = first_index; index < system.segments.size(); ++index) {
    if (auto reason = check_segment_resolution(system, system.segments[index])) return reason;
  }
  return std::nullopt;
}

std::optional<std::string> find_unresolved_motion(const System& system, const State& start) {
  if (auto reason = find_unresolved_segment(system, 0)) return reason;
  const Segment& first = system.segments.front();
  if (first.minimize) {
    const double kT = system.start_temperature.value_or(0);
    return kT > 0 ? check_temperature(system, kT, 0) : std::nullopt;
  }
  const KineticSplit kinetic = split_kinetic_energy(system.composition, start.velocity);
  // Subtracting the drift from a rigid translation leaves rounding errors, which are no heat.
  const bool is_rigid = kinetic.thermal_temperature < 1e-20 * kinetic.drift_temperature;
  const double kT =
      first.thermostat && first.thermostat->get_max_kT() > 0
          ? first.thermostat->get_max_kT()
          : estimate_temperature(system, start, is_rigid ? 0 : kinetic.thermal_temperature);
  return check_temperature(system, kT, kinetic.drift_temperature);
}

}  // namespace mdmini
