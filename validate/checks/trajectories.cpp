// Checks against stored results: those of HOOMD-blue and LAMMPS, and the hashes of long runs.
#include <fmt/format.h>

#include <algorithm>

#include "validate/checks/hashes.hpp"

namespace mdmini::validate {
namespace {

/// Two correct FP64 programs differ by about 1e-14; one missed pair changes far more.
constexpr double kDoubleTolerance = 1e-10;
/// Separations accurate to 2^-20 sigma give forces accurate to about 1e-5 of the rms force.
constexpr double kFloatForceTolerance = 1e-4;
constexpr const char* kPrograms = "HOOMD-blue or LAMMPS";

SumTolerance make_double_tolerance(const Thermo& expected) {
  return {.potential = kDoubleTolerance * std::abs(expected.potential_energy),
          .kinetic = kDoubleTolerance * expected.kinetic_energy,
          .pressure = kDoubleTolerance * std::abs(expected.pressure)};
}

/// `at_cutoff` is what pairs at their cutoff may add to each particle's force.
void expect_forces(const std::vector<Vec3d>& actual, const std::vector<double>& at_cutoff,
                   const Reference& reference, double tolerance, CheckContext& context) {
  double force_sq = 0;
  double error_sq = 0;
  double cutoff_sq = 0;
  for (std::size_t i = 0; i < reference.force.size(); ++i) {
    force_sq += squared(reference.force[i]);
    error_sq += squared(actual.at(i) - reference.force[i]);
    cutoff_sq += at_cutoff[i] * at_cutoff[i];
  }
  context.expect({fmt::format("rms force, against {} (relative)", kPrograms),
                  std::sqrt(error_sq / force_sq), tolerance + std::sqrt(cutoff_sq / force_sq)},
                 "the forces differ from those of " + reference.program);
}

/// Each step's rounding moves a particle by less than the precision's error of length, and the
/// steps add as a random walk. Except in `double`, a few pairs will cross their cutoff a step early
/// or late, which changes a velocity by one step of the force there. The run then magnifies both.
double compute_end_tolerance(const TestSystem& test, const Reference& reference) {
  const double dt = test.system.dt;
  const double walk = test.rounding.length_error * std::sqrt(double(reference.end.step));
  const bool is_double = test.system.precision == Precision::Double;
  const double kick = is_double ? 0 : test.get_cutoff_jump() * dt / test.get_min_mass();
  return reference.growth * (walk + kick * reference.velocity_steps * dt);
}

void expect_end(const TestSystem& test, const Frame& actual, const Reference& reference,
                CheckContext& context) {
  const auto unwrap = [&, box = test.system.composition.box.length](std::size_t i) {
    const Vec3i image = actual.image[i];
    return actual.position[i] + Vec3d{image.x * box.x, image.y * box.y, image.z * box.z};
  };
  const double tolerance = compute_end_tolerance(test, reference);
  const auto measure_error = [&](std::size_t i) {
    const double dx = length(unwrap(i) - reference.end.position[i]);
    const double dv = length(actual.velocity[i] - reference.end.velocity[i]);
    return Measurement{fmt::format("a particle after {} steps, against {}", actual.step, kPrograms),
                       std::max(dv * reference.velocity_steps * test.system.dt, dx), tolerance};
  };
  const std::size_t worst = find_worst_index(actual.position.size(), measure_error);
  context.expect(
      measure_error(worst),
      fmt::format("particle {} ends at {} with the velocity {}, and in {} at {} with {}", worst,
                  format_vector(unwrap(worst)), format_vector(actual.velocity[worst]),
                  reference.program, format_vector(reference.end.position[worst]),
                  format_vector(reference.end.velocity[worst])));
}

}  // namespace

void check_oracle(const System& system, const Reference& reference, CheckContext& context) {
  const OracleResult sums = compute_oracle(system, reference.start.frame);
  expect_forces(sums.force, sums.force_at_cutoff, reference, kDoubleTolerance, context);
  require_sums(to_thermo(sums), reference.thermo, make_double_tolerance(reference.thermo),
               kPrograms, context);
}

void check_trajectory(const TestSystem& test, const Reference& reference, CheckContext& context) {
  const bool is_double = test.system.precision == Precision::Double;
  context.enter(Stage::Force);
  Simulation tested = test.make_tested();
  Simulation cpu = test.make_reference();
  const Observation start = check_forces(test, tested, cpu, context);
  test.require_kernels(tested);
  context.enter(Stage::Force);
  expect_forces(start.frame.force, start.oracle.force_at_cutoff, reference,
                is_double ? kDoubleTolerance : kFloatForceTolerance, context);

  context.enter(Stage::Measure);
  const SumTolerance tolerance = is_double ? make_double_tolerance(reference.thermo)
                                           : compute_sum_tolerance(test, start.oracle);
  require_sums(start.thermo, reference.thermo, tolerance, kPrograms, context);
  context.expect({fmt::format("temperature, against {} (relative)", kPrograms),
                  std::abs(start.thermo.temperature / reference.thermo.temperature - 1),
                  tolerance.kinetic / reference.thermo.kinetic_energy});

  context.enter(Stage::Unknown);
  const std::optional<State> end = try_advance(tested, reference.end.step);
  try {
    if (!end) throw Mismatch(Stage::Unknown, "the run became unstable");
    expect_end(test, test.make_frame(*end), reference, context);
  } catch (const Mismatch&) {
    if (test.is_exact()) bisect_divergence(test, start.state, reference.end.step, end, context);
    throw;
  }
  test.require_kernels(tested);
}

void check_hashes(const TestSystem& test, const std::string& name, std::int64_t steps,
                  CheckContext& context) {
  const std::vector<std::string> expected = load_stored_hashes().at(name);
  Simulation tested = test.make_tested();
  State good = tested.capture_state();
  test.require_kernels(tested);
  for (std::int64_t step = kHashInterval; step <= steps; step += kHashInterval) {
    context.enter(Stage::Unknown);
    const std::optional<State> actual = try_advance(tested, step);
    const std::string& stored = expected.at(step / kHashInterval - 1);
    if (!actual || compute_state_hash(*actual) != stored) {
      bisect_divergence(test, good, step, actual, context);
      constexpr const char* kCause =
          "\nThe CPU's all-pairs run agrees with the device: the shared physics code or the host "
          "compiler's output changed";
      const std::string hash = compute_state_hash(actual.value());
      throw Mismatch(Stage::Unknown, fmt::format("step {}: the hash is {}, expected {}{}", step,
                                                 hash, stored, kCause));
    }
    good = *actual;
  }
  test.require_kernels(tested);
}

std::string make_hashes(Backends backends) {
  backends.tested = backends.all_pairs;
  const Variant variant{backends, {"compute.precision=fixed"}};
  Hashes hashes;
  for (const LongRun& run : kLongRuns) {
    const Case& system = get_stage_case(run.name);
    CheckContext context;
    check_trajectory(make_test_system({run.name, system.reference}, variant),
                     get_reference(system.reference), context);
    const TestSystem test = make_test_system(system, variant);
    Simulation tested = test.make_tested();
    Simulation cpu = test.make_reference();
    check_forces(test, tested, cpu, context);
    for (std::int64_t step = kHashInterval; step <= run.steps; step += kHashInterval) {
      hashes[run.name].push_back(compute_state_hash(tested.advance_to(step).capture_state()));
    }
  }
  return format_hashes_file(hashes);
}

}  // namespace mdmini::validate
