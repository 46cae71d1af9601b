// Forces and sums at one step, against the oracle and the CPU.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "model/units.hpp"
#include "validate/checks/checks.hpp"

namespace mdmini::validate {
namespace {

std::string describe_forces(std::size_t id, Vec3d force, const char* source, Vec3d expected) {
  return fmt::format("particle {} has the force {}, and {} {}", id, format_vector(force), source,
                     format_vector(expected));
}

Observation check_force_stage(const TestSystem& test, Simulation& tested, Simulation& reference,
                              CheckContext& context) {
  context.enter(Stage::Force);
  Observation actual{tested.capture_state(), tested.capture_frame(), {}, {}};
  actual.oracle = compute_oracle(test.system, actual.frame, test.rounding);
  reference.get_backend().load(actual.state);
  const std::vector<Vec3d>& force = actual.frame.force;
  if (test.is_exact()) {
    const std::vector<Vec3d> expected = reference.capture_frame().force;
    // The first particle that differs, or else the last one.
    const auto i =
        std::mismatch(force.begin(), force.end() - 1, expected.begin()).first - force.begin();
    context.expect({"force on a particle, against the CPU", length(force[i] - expected[i]), 0},
                   describe_forces(i, force[i], "on the CPU", expected[i]), actual.state.step);
  }
  const std::vector<std::uint32_t>& ids = test.rounding.sample;
  const auto measure_error = [&, &oracle = actual.oracle](std::size_t k) -> Measurement {
    const double error = length(force.at(ids[k]) - oracle.force[k]);
    return {"force on a particle, against the oracle", error, oracle.force_tolerance[k]};
  };
  const std::size_t worst = find_worst_index(ids.size(), measure_error);
  context.expect(
      measure_error(worst),
      describe_forces(ids[worst], force[ids[worst]], "the oracle", actual.oracle.force[worst]),
      actual.state.step);
  return actual;
}

bool has_valid_initial_forces(const TestSystem& test, const CheckContext& context) {
  CheckContext scratch = context.make_scratch_context();
  Simulation tested = test.make_tested();
  Simulation reference = test.make_reference();
  try {
    check_force_stage(test, tested, reference, scratch);
    return true;
  } catch (const Mismatch&) {
    return false;
  }
}

/// Finds the stage that causes wrong forces at `state`.
Stage isolate_force_stage(TestSystem test, const State& state, const CheckContext& context) {
  test.start = state;
  if (has_valid_initial_forces(test, context)) return Stage::Force;
  // The host gets forces from the measure kernel. If they differ from the CPU's but the trajectory
  // does not, the integrator's forces are correct.
  if (test.is_exact() &&
      test.make_tested().capture_frame().force != test.make_reference().capture_frame().force) {
    const std::int64_t step = state.step + 20;
    const std::optional<State> end = try_advance(test.make_tested(), step);
    if (end && end->position == test.make_reference().advance_to(step).capture_state().position)
      return Stage::Measure;
  }
  if (!std::exchange(test.system.field, {})) return Stage::Force;
  return has_valid_initial_forces(test, context) ? Stage::Field : Stage::Force;
}

}  // namespace

SumTolerance compute_sum_tolerance(const TestSystem& test, const OracleResult& sums) {
  const auto particle_count = static_cast<double>(test.system.size());
  const double scale = particle_count / static_cast<double>(test.rounding.sample.size());
  // Each particle's terms are rounded to 2^-44 of the unit of energy, and in `fixed` each pair's to
  // 2^-32. A long sum of doubles, such as the oracle's, adds a random walk.
  const double pair_rounding = test.is_exact() ? 0x1p-32 * scale * sums.pairs : 0;
  const double quantum = Units(test.system, test.start.get_segment_index()).energy *
                         (0x1p-43 * particle_count + pair_rounding);
  const double random_walk = 0x1p-50 * std::sqrt(particle_count);
  const double volume = test.get_start_box().length.product();
  const double potential = sums.energy_tolerance + random_walk * std::abs(sums.potential_energy());
  const double kinetic = scale * sums.kinetic_energy * (test.rounding.relative_error + random_walk);
  const double pressure = sums.pressure_tolerance + random_walk * std::abs(sums.pressure());
  return {scale * potential + quantum, kinetic + quantum, scale * pressure + quantum / volume};
}

Thermo to_thermo(const OracleResult& oracle) {
  Thermo sums;
  sums.potential_energy = oracle.potential_energy();
  sums.kinetic_energy = oracle.kinetic_energy;
  sums.pressure = oracle.pressure();
  sums.pressure_tensor = oracle.pressure_tensor;
  return sums;
}

void require_sums(const Thermo& actual, const Thermo& expected, const SumTolerance& tolerance,
                  const std::string& source, CheckContext& context) {
  const auto expect = [&](const char* quantity, double value, double target, double limit,
                          double scale) {
    const double unit = scale == 0 ? 1 : std::abs(scale);
    context.expect({fmt::format("{}, against {} (relative)", quantity, source),
                    std::abs(value - target) / unit, limit / unit},
                   fmt::format("the {} is {}, and from {} {}", quantity, value, source, target),
                   actual.step);
  };
  expect("potential energy", actual.potential_energy, expected.potential_energy,
         tolerance.potential, expected.potential_energy);
  expect("kinetic energy", actual.kinetic_energy, expected.kinetic_energy, tolerance.kinetic,
         expected.kinetic_energy);
  expect("pressure", actual.pressure, expected.pressure, tolerance.pressure, expected.pressure);
  for (int c = 0; c < 6; ++c) {
    expect("pressure tensor", actual.pressure_tensor[c], expected.pressure_tensor[c],
           tolerance.pressure, expected.pressure);
  }
}

Observation check_forces(const TestSystem& test, Simulation& tested, Simulation& reference,
                         CheckContext& context) {
  Observation actual;
  try {
    actual = check_force_stage(test, tested, reference, context);
  } catch (Mismatch& mismatch) {
    mismatch.stage = isolate_force_stage(test, tested.capture_state(), context);
    throw;
  }

  context.enter(Stage::Measure);
  actual.thermo = tested.measure();
  const SumTolerance tolerance = compute_sum_tolerance(test, actual.oracle);
  if (test.rounding.sample.size() == test.system.size()) {
    require_sums(actual.thermo, to_thermo(actual.oracle), tolerance, "the oracle", context);
  }
  require_sums(actual.thermo, reference.measure(), test.is_exact() ? SumTolerance() : tolerance,
               "the CPU", context);
  return actual;
}

}  // namespace mdmini::validate
