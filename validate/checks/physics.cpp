// Conservation laws and ensemble averages.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>

#include "validate/checks/checks.hpp"

namespace mdmini::validate {
namespace {

/// A run's average is taken over this many blocks, each far longer than the correlation time.
constexpr int kBlocks = 25;
/// Student's t with 24 degrees of freedom is beyond +-6.6 less than once in a million.
constexpr double kStandardErrors = 6.6;

/// Advances by `steps`, and returns a thermo row for every `every` steps, including the last.
std::vector<Thermo> sample_thermo(Simulation& tested, std::int64_t steps, std::int64_t every,
                                  CheckContext& context) {
  std::vector<Thermo> rows;
  const std::int64_t first = tested.measure().step;
  for (std::int64_t done = 0; done < steps;) {
    context.enter(context.result.stage);
    done = std::min(steps, done + 200 * every);
    tested.get_backend().advance(first + done, every, rows);
    rows.push_back(tested.measure());
  }
  return rows;
}

Average compute_block_average(const std::vector<Thermo>& rows,
                              const std::function<double(const Thermo&)>& get_value) {
  const std::size_t size = rows.size() / kBlocks;
  std::array<double, kBlocks> blocks{};
  Average result;
  for (std::size_t k = 0; k < size * kBlocks; ++k)
    blocks[k / size] += get_value(rows[k]) / double(size);
  for (const double block : blocks) result.mean += block / kBlocks;
  for (const double block : blocks) result.error += std::pow(block - result.mean, 2);
  result.error = std::sqrt(result.error / (kBlocks * (kBlocks - 1)));
  return result;
}

/// The mean and the variance of get_value(row).
std::pair<Average, Average> compute_moments(const std::vector<Thermo>& rows,
                                            const std::function<double(const Thermo&)>& get_value) {
  const Average mean = compute_block_average(rows, get_value);
  return {mean, compute_block_average(rows, [&](const Thermo& row) {
            return std::pow(get_value(row) - mean.mean, 2);
          })};
}

/// `actual` over `expected`, with the errors of both.
Average compute_ratio(Average actual, Average expected) {
  return {actual.mean / expected.mean, std::hypot(actual.error, expected.error) / expected.mean};
}

/// `bias` is the known systematic error. The standard error is capped at `max_error`, so that a
/// run cannot pass by being noisy.
void expect_average(const std::string& quantity, Average actual, double expected, double bias,
                    double max_error, CheckContext& context) {
  context.expect({quantity, std::abs(actual.mean - expected),
                  bias + kStandardErrors * std::min(actual.error, max_error)},
                 fmt::format("the average is {:.6g} +- {:.2g}, expected {:.6g}", actual.mean,
                             actual.error, expected));
}

/// Forces cancel in pairs, so only the rounding of velocities moves the total: a random walk.
void check_momentum(const TestSystem& test, CheckContext& context) {
  constexpr std::int64_t kSteps = 5000;
  context.enter(Stage::Integrate);
  Simulation tested = test.make_tested();
  const Frame before = test.make_frame(tested.capture_state());
  const Frame after = test.make_frame(tested.advance_to(kSteps).capture_state());
  const Composition& composition = test.system.composition;
  Vec3d change{};
  double momentum_sq = 0;
  for (std::size_t i = 0; i < composition.size(); ++i) {
    const double mass = composition.masses[composition.type[i]];
    change = change + (after.velocity[i] - before.velocity[i]) * mass;
    momentum_sq += squared(before.velocity[i] * mass);
  }
  context.expect({"change of total momentum, over the root of the sum of p^2",
                  length(change) / std::sqrt(momentum_sq),
                  test.rounding.relative_error * std::sqrt(kSteps)});
}

/// Over the same time interval, halving dt divides the energy error by 4.
void check_second_order(const TestSystem& coarse, CheckContext& context) {
  context.enter(Stage::Integrate);
  TestSystem fine = coarse;
  fine.system.dt /= 2;
  const auto measure_energy_error = [&](const TestSystem& test, std::int64_t steps) {
    Simulation tested = test.make_tested();
    const std::vector<Thermo> rows = sample_thermo(tested, 100 * steps, steps, context);
    const double mean = compute_block_average(rows, &Thermo::conserved).mean;
    const auto get_square = [&](const Thermo& row) { return std::pow(row.conserved - mean, 2); };
    return std::sqrt(compute_block_average(rows, get_square).mean);
  };
  // The next term is (omega dt)^2 of the first, a few per cent in the hardest collisions.
  const double order = std::log2(measure_energy_error(coarse, 1) / measure_energy_error(fine, 2));
  context.expect({"order of the energy error in dt, less 2", std::abs(order - 2), 0.1},
                 fmt::format("the energy error falls as dt^{:.3g}", order));
}

/// In the canonical ensemble K has the mean n kT / 2 and the variance n (kT)^2 / 2.
void check_thermostat(const TestSystem& test, CheckContext& context) {
  context.enter(Stage::Thermostat);
  Simulation tested = test.make_tested();
  tested.advance_to(5000);
  const std::vector<Thermo> rows = sample_thermo(tested, 150'000, 10, context);
  const double n =
      3.0 * test.system.size() - (test.get_segment().has(ThermostatKind::Langevin) ? 0 : 3);
  const double kT = test.get_segment().thermostat->kT;
  const auto get_ratio = [&](const Thermo& row) { return row.kinetic_energy / (n * kT / 2); };
  const auto [mean, variance] = compute_moments(rows, get_ratio);
  // Thermostats act on half-step velocities, so K at whole steps is low by (omega dt)^2 / 4.
  constexpr double kBias = 0.002;
  expect_average("mean kinetic energy over the canonical, less 1", mean, 1, kBias, 0.004, context);
  expect_average("variance of the kinetic energy over the canonical, less 1",
                 compute_ratio(variance, {2 / n}), 1, 2 * kBias, 0.05, context);
}

/// From the NIST Standard Reference Simulation Website (SRD 173): Monte Carlo of 500 particles with
/// r_cut 3 and the tail correction. The biases allow three of NIST's standard deviations, and for
/// the liquid 0.002 in U and 0.01 in P for our time step.
struct StatePoint {
  const char* name;
  const char* thermostat;
  double kT, density;
  double energy, energy_bias;
  double pressure, pressure_bias;
  double density_bias;  ///< `pressure_bias` over dP / d(density), plus 0.04% for the finite size
};

constexpr std::array<StatePoint, 3> kNist{{
    // Collisions are rare in a dilute gas, so it needs friction to equilibrate its bound pairs.
    {"nist_gas", "kind: langevin, gamma: 0.5", 0.9, 0.009, -8.9936e-2, 1e-4, 7.6363e-3, 1e-5, 2e-5},
    {"nist_liquid", "kind: bussi, tau: 0.1", 0.85, 0.776, -5.5121, 3.4e-3, 6.7714e-3, 0.016, 2e-3},
    {"nist_dense", "kind: bussi, tau: 0.1", 0.9, 0.86, -5.9753, 3.7e-3, 1.5781, 0.02, 1.3e-3},
}};

/// Melts the lattice at constant volume, equilibrates, and samples 40,000 steps.
std::vector<Thermo> sample_fluid(TestSystem test, CheckContext& context) {
  TestSystem hot = test;  // the lattice would not melt at the state point
  hot.get_segment().thermostat->kT = 3;
  hot.get_segment().barostat.reset();
  test.start = hot.make_tested().advance_to(2000).capture_state();
  test.start.thermostat = {};
  // A hot liquid would evaporate at the state point's pressure.
  hot.start = test.start;
  hot.get_segment().thermostat = test.get_segment().thermostat;
  if (test.get_segment().barostat) test.start = hot.make_tested().advance_to(4000).capture_state();
  Simulation tested = test.make_tested();
  tested.advance_to(8000);
  return sample_thermo(tested, 40'000, 20, context);
}

void check_state_point(const StatePoint& point, const TestSystem& test, CheckContext& context) {
  context.enter(Stage::Unknown);
  const std::vector<Thermo> rows = sample_fluid(test, context);
  const auto energy = [&](const Thermo& row) {
    return row.potential_energy / double(test.system.size());
  };
  // With 3N - 3 degrees of freedom, the ideal pressure lacks the centre of mass's kT / V.
  const double constraint_count =
      3.0 * test.system.size() - test.system.get_degrees_of_freedom(test.get_segment());
  const double correction =
      constraint_count / 3 * point.kT / test.system.composition.box.length.product();
  const auto pressure = [&](const Thermo& row) { return row.pressure + correction; };
  expect_average("energy a particle, against NIST", compute_block_average(rows, energy),
                 point.energy, point.energy_bias, 0.004, context);
  expect_average("pressure, against NIST", compute_block_average(rows, pressure), point.pressure,
                 point.pressure_bias, 0.02, context);
}

Case make_nist_case(const StatePoint& point) {
  return {point.name,
          "",
          {fmt::format("system.lattice={{kind: fcc, cells: 5, density: {}}}", point.density),
           "pair.params.0.r_cut=3", "pair.tail_correction=true",
           fmt::format("integrate.thermostat={{{}, kT: {}}}", point.thermostat, point.kT)}};
}

void check_nist_density(const StatePoint& point, const TestSystem& test, CheckContext& context) {
  context.enter(Stage::Barostat);
  const auto get_density = [&](const Thermo& row) {
    return double(test.system.size()) / row.volume;
  };
  const Average density = compute_block_average(sample_fluid(test, context), get_density);
  expect_average("density over NIST's, less 1",
                 {density.mean / point.density, density.error / point.density}, 1,
                 point.density_bias / point.density, point.density < 0.1 ? 0.006 : 0.002, context);
}

void check_lammps_density(const NptReference& reference, const TestSystem& test,
                          CheckContext& context) {
  context.enter(Stage::Barostat);
  Simulation tested = test.make_tested();
  tested.advance_to(5000);
  const auto [mean, variance] =
      compute_moments(sample_thermo(tested, 150'000, 20, context),
                      [&](const Thermo& row) { return double(test.system.size()) / row.volume; });
  // The two programs' temperatures differ by (omega dt)^2 / 4, about 0.1%.
  expect_average("density over LAMMPS's, less 1", compute_ratio(mean, reference.density), 1, 0.001,
                 0.003, context);
  expect_average("variance of the density over LAMMPS's, less 1",
                 compute_ratio(variance, reference.variance), 1, 0.02, 0.06, context);
}

/// P V / kT of an ideal gas has a gamma distribution, whose mean and variance are both N + 1. It
/// keeps that distribution under slow ramps of kT and P.
void check_ideal_gas(const TestSystem& test, CheckContext& context) {
  context.enter(Stage::Barostat);
  const Segment& segment = test.get_segment();
  Simulation tested = test.make_tested();
  const std::vector<Thermo> rows = sample_thermo(tested, segment.steps, 10, context);
  const auto get_temperature = [&](const Thermo& row) {
    return std::lerp(segment.thermostat->kT, *segment.thermostat->last_kT,
                     double(row.step) / double(segment.steps));
  };
  const auto shape = double(test.system.size() + 1);
  const auto [mean, variance] = compute_moments(rows, [&](const Thermo& row) {
    const double pressure = std::lerp(segment.barostat->pressure, *segment.barostat->last_pressure,
                                      double(row.step) / double(segment.steps));
    return pressure * row.volume / get_temperature(row) / shape;
  });
  // The volume lags by about tau, in which kT / P changes by less than 0.1%.
  expect_average("volume of an ideal gas over the exact, less 1", mean, 1, 0.001, 0.003, context);
  expect_average("variance of an ideal gas's volume over the exact, less 1",
                 compute_ratio(variance, {1 / shape}), 1, 0.01, 0.05, context);
  context.enter(Stage::Thermostat);
  const auto get_ratio = [&](const Thermo& row) { return row.temperature / get_temperature(row); };
  expect_average("temperature over the ramp's, less 1", compute_block_average(rows, get_ratio), 1,
                 0.001, 0.002, context);
}

/// FIRE takes a perturbed crystal back to the energy of its lattice.
void check_crystal_minimum(TestSystem test, CheckContext& context) {
  context.enter(Stage::Minimize);
  const OracleResult lattice =
      compute_oracle(test.system, test.make_frame(test.start), test.rounding);
  std::mt19937 random(1);
  for (Vec3<std::uint64_t>& position : test.start.position) {  // by up to 1/64 of the box
    for (int axis = 0; axis < 3; ++axis)
      position[axis] += std::uint64_t(std::int32_t(random()) >> 5) << 32;
  }
  Simulation tested = test.make_tested();
  const State end = tested.advance_to(test.get_segment().steps).capture_state();
  if (end.minimizer.is_converged == 0) throw Mismatch(Stage::Minimize, "FIRE has not converged");
  const OracleResult minimum = compute_oracle(test.system, test.make_frame(end), test.rounding);
  const double tolerance = test.get_segment().minimize->force_tolerance;
  const auto measure_force = [&](std::size_t i) {
    return Measurement{"force at a minimum, from the oracle", length(minimum.force[i]),
                       tolerance + minimum.force_tolerance[i]};
  };
  context.expect(measure_force(find_worst_index(test.system.size(), measure_force)));
  // A force f on each particle stores at most N f^2 / 2 k, where k is the softest mode's stiffness.
  constexpr double kMinStiffness = 5;
  double force_sq = 0;
  for (std::size_t i = 0; i < test.system.size(); ++i)
    force_sq += std::pow(measure_force(i).tolerance, 2);
  context.expect({"energy at a minimum, against the lattice's",
                  std::abs(minimum.potential_energy() - lattice.potential_energy()),
                  force_sq / (2 * kMinStiffness)});
}

PhysicsCheck make_thermostat_check(const std::string& kind, const std::string& coupling) {
  const std::vector<std::string> overrides{
      "system.lattice={kind: fcc, cells: 3, density: 0.75}", "system.temperature=2",
      "pair={mode: shift, params: [{types: [A, A], epsilon: 1, sigma: 1, r_cut: 1.122462}]}",
      "integrate.dt=0.004", "integrate.thermostat={kind: " + kind + ", kT: 1, " + coupling + "}"};
  return {{kind, "", overrides}, check_thermostat};
}

}  // namespace

std::vector<PhysicsCheck> get_physics_checks() {
  std::vector<PhysicsCheck> checks{
      {{"momentum", "mixture_tail"}, check_momentum},
      {{"second_order", "three_types", {"pair.params.3.r_on=1.4"}}, check_second_order},
      {{"second_order_field", "xplor", {"field={file: rough}"}}, check_second_order},
      make_thermostat_check("bussi", "tau: 0.04"),
      make_thermostat_check("mttk", "tau: 0.1"),
      make_thermostat_check("langevin", "gamma: 10"),
      {{"fire",
        "",
        {"system.lattice={kind: fcc, cells: 5, density: 1}", "pair.mode=force_shift",
         "integrate.steps=null",
         "protocol=[{minimize: {force_tolerance: 0.001, max_steps: 1000}}]"}},
       check_crystal_minimum}};
  for (const StatePoint& point : kNist)
    checks.push_back({make_nist_case(point), std::bind_front(check_state_point, point)});
  return checks;
}

std::vector<PhysicsCheck> get_npt_checks() {
  std::vector<PhysicsCheck> checks{
      {{"ideal_gas",
        "",
        {"system.lattice={kind: fcc, cells: 5, density: 0.5}", "system.temperature=2",
         "pair.params.0.epsilon=0", "integrate.steps=40000",
         "integrate.thermostat={kind: langevin, kT: [2, 1], gamma: 20}",
         "integrate.barostat={pressure: [1, 1.5], tau: 0.1, every: 2}"}},
       check_ideal_gas}};
  for (const NptReference& reference : get_npt_references()) {
    const Case system{
        reference.name,
        "",
        {fmt::format("system.lattice={{kind: fcc, cells: {}, density: 0.6}}", reference.cells),
         fmt::format("pair.params.0.r_cut={}", reference.r_cut),
         fmt::format("pair.tail_correction={}", reference.tail_correction), "integrate.dt=0.004",
         fmt::format("integrate.thermostat={{kind: bussi, kT: {}, tau: 0.04}}", reference.kT),
         fmt::format("integrate.barostat={{pressure: {}, tau: 0.5}}", reference.pressure)}};
    checks.push_back({system, std::bind_front(check_lammps_density, reference)});
  }
  for (const StatePoint& point : kNist) {
    Case system = make_nist_case(point);
    system.overrides.push_back(
        fmt::format("integrate.barostat={{pressure: {}, tau: 1}}", point.pressure));
    checks.push_back({system, std::bind_front(check_nist_density, point)});
  }
  return checks;
}

}  // namespace mdmini::validate
