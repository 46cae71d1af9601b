// Runs the device under test beside the CPU, and locates their first difference.
#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "model/units.hpp"
#include "validate/checks/checks.hpp"

namespace mdmini::validate {
namespace {

/// How far a particle's position and velocity may be from the CPU's. All are 0 in `fixed`.
struct MotionTolerance {
  double position = 0;
  double velocity = 0;
  double box_scale = 0;  ///< relative
  double work = 0;       ///< of a minimization's forces over the error of position
};

/// `force_error` is summed over the `steps`. FIRE adds to a velocity at most its largest time step
/// plus alpha |v| / |f|, times the force; all in units of sigma and the largest epsilon / sigma.
MotionTolerance compute_fire_tolerance(const TestSystem& test, const Observation& from,
                                       const Observation& to, double force_error, double steps) {
  constexpr double kMaxTimeStep = 0.05;
  constexpr double kMaxMixing = 0.25;
  const double force_unit = get_max_force_scale(test.system);
  double steering = kMaxTimeStep;
  double speed = 0;
  double force_sum = 0;
  for (const Observation* observation : {&from, &to}) {
    double velocity_sq = 0;
    double force_sq = 0;
    for (const Vec3d& v : observation->state.velocity) {
      velocity_sq += squared(v);
      speed = std::max(speed, length(v));
    }
    for (const Vec3d& force : observation->frame.force) force_sq += squared(force);
    if (force_sq == 0) continue;
    force_sum = std::max(force_sum, std::sqrt(force_sq * double(test.system.size())));
    steering = std::max(steering,
                        kMaxTimeStep + kMaxMixing * force_unit * std::sqrt(velocity_sq / force_sq));
  }
  const double velocity =
      2 * steering * force_error / force_unit + 8 * steps * test.rounding.relative_error * speed;
  const double position =
      velocity * steps * kMaxTimeStep * Units(test.system).length + test.rounding.length_error;
  return {position, velocity * to.state.velocity_unit, 0, position * force_sum};
}

/// Both forces may be off by their tolerance at every step, and a pair may cross its cutoff one
/// step apart in the two runs.
MotionTolerance compute_motion_tolerance(const TestSystem& test, const Observation& from,
                                         const Observation& to) {
  if (test.is_exact()) return {};
  double force = 0;
  double speed = 0;
  for (const Observation* observation : {&from, &to}) {
    const State& state = observation->state;
    force = std::max(force, std::ranges::max(observation->oracle.force_tolerance));
    for (const Vec3d& v : state.velocity) speed = std::max(speed, length(v) * state.velocity_unit);
  }
  const auto steps = static_cast<double>(to.thermo.step - from.thermo.step);
  const double jump = test.system.precision == Precision::Single ? test.get_cutoff_jump() : 0;
  if (test.get_segment().minimize)
    return compute_fire_tolerance(test, from, to, steps * force + jump, steps);
  const double velocity = 2 * (steps * force + jump) * test.system.dt / test.get_min_mass() +
                          8 * steps * test.rounding.relative_error * speed;
  // A rescaling undoes at most the strain that the errors of length in its virial amount to.
  return {velocity * steps * test.system.dt + test.rounding.length_error, velocity,
          steps * test.rounding.length_error / Units(test.system).length};
}

/// The distance between particle `i`'s unwrapped positions in `a` and `b`, subtracted as integers.
double compute_distance(const Box& box, const State& a, const State& b, std::size_t i) {
  Vec3d d{};
  for (int axis = 0; axis < 3; ++axis) {
    const std::uint64_t x = a.position[i][axis], y = b.position[i][axis];
    const auto counts = static_cast<std::int64_t>(x - y);
    const int wraps = int(counts < 0) - int(x < y);
    const double boxes = double(a.image[i][axis]) - b.image[i][axis] + wraps;
    d[axis] = (static_cast<double>(counts) * 0x1p-64 + boxes) * box.length[axis];
  }
  return length(d);
}

/// Describes the first particle beyond `tolerance`, or returns "". Updates `worst` if it is given.
std::string find_difference(const TestSystem& test, const std::optional<State>& actual,
                            const State& expected, MotionTolerance tolerance,
                            Measurement* worst = nullptr) {
  if (!actual) return "the run became unstable, and on the CPU it did not";
  if (actual->step != expected.step) return fmt::format("the run is at step {}", actual->step);
  const double box_scale = expected.barostat.box_scale;
  if (!(std::abs(actual->barostat.box_scale - box_scale) <= tolerance.box_scale * box_scale)) {
    return fmt::format("the box's scale is {}, and on the CPU {}", actual->barostat.box_scale,
                       box_scale);
  }
  const std::vector<std::uint32_t>& sample = test.rounding.sample;
  const std::size_t count = test.is_exact() ? test.system.size() : sample.size();
  for (std::size_t k = 0; k < count; ++k) {
    const std::size_t i = test.is_exact() ? k : sample[k];
    const double dv = length(actual->velocity[i] - expected.velocity[i]) * expected.velocity_unit;
    const double dx = compute_distance(test.get_start_box(), *actual, expected, i);
    const bool is_displaced = !(dx <= tolerance.position);  // true for NaN
    if (worst != nullptr) worst->error = std::max(worst->error, dv);
    if (!is_displaced && dv <= tolerance.velocity) continue;
    const auto format_value = [&](const State& state) {
      if (!is_displaced) return format_vector(state.velocity[i] * state.velocity_unit);
      const Frame frame = test.make_frame(state);
      const auto [x, y, z] = frame.image[i];
      return fmt::format("{} in image ({}, {}, {})", format_vector(frame.position[i]), x, y, z);
    };
    return fmt::format("particle {} has the {} {}, and on the CPU {}", i,
                       is_displaced ? "position" : "velocity", format_value(*actual),
                       format_value(expected));
  }
  const auto tie_state = [](const State& state) {
    const ThermostatState& t = state.thermostat;
    const MinimizerState& m = state.minimizer;
    return std::tie(t.xi, t.eta, t.work, t.heat_high, t.heat_low, state.barostat.work, m.time_step,
                    m.mixing, m.max_force, m.downhill_steps, m.is_converged);
  };
  if (test.is_exact() && tie_state(*actual) != tie_state(expected)) {
    return "the state of the thermostat, barostat or minimizer differs from the CPU's";
  }
  return {};
}

/// Disables the ramps, barostat, thermostat, minimizer, field and pairs in turn, until the run from
/// `from` to `step` matches. `what` describes the difference.
Mismatch isolate_failing_stage(TestSystem test, const State& from, std::int64_t step,
                               MotionTolerance tolerance, const std::string& what) {
  test.start = from;
  const auto matches_cpu = [&] {
    const std::optional<State> expected = try_advance(test.make_reference(), step);
    return expected &&
           find_difference(test, try_advance(test.make_tested(), step), *expected, tolerance)
               .empty();
  };
  // Then it depends on the run's history, or is a race.
  if (matches_cpu()) return {Stage::Unknown, what, step};
  Segment& segment = test.get_segment();
  if (segment.barostat && std::exchange(segment.barostat->last_pressure, {}) && matches_cpu())
    return {Stage::Barostat, what + "\nThe run matches without the ramp of pressure", step};
  if (segment.thermostat && std::exchange(segment.thermostat->last_kT, {}) && matches_cpu())
    return {Stage::Thermostat, what + "\nThe run matches without the ramp of kT", step};
  if (std::exchange(segment.barostat, {}) && matches_cpu()) return {Stage::Barostat, what, step};
  test.start.thermostat = {};
  if (std::exchange(segment.thermostat, {}) && matches_cpu())
    return {Stage::Thermostat, what, step};
  if (std::exchange(segment.minimize, {})) {
    test.start.minimizer = {};
    std::ranges::fill(test.start.velocity, Vec3d{});
    if (matches_cpu()) return {Stage::Minimize, what, step};
  }
  if (std::exchange(test.system.field, {}) && matches_cpu()) return {Stage::Field, what, step};
  for (PairParams& pair : test.system.pairs) pair.epsilon = 0;
  return {matches_cpu() ? Stage::Force : Stage::Integrate, what, step};
}

/// Checks the lists, forces and sums at `state`, the current state of `tested`.
Observation check_state(const TestSystem& test, Simulation& tested, const State& state,
                        Simulation& reference, CheckContext& context) {
  context.enter(Stage::List);
  check_lists(test, tested, state);
  return check_forces(test, tested, reference, context);
}

/// Compares the thermo rows measured during a run, including the conserved energy at its end.
void check_rows(const TestSystem& test, const std::vector<Thermo>& actual,
                const std::vector<Thermo>& expected, const Observation& end, MotionTolerance motion,
                CheckContext& context) {
  context.enter(Stage::Measure);
  const std::int64_t step = end.thermo.step;
  if (actual.size() != expected.size()) {
    throw Mismatch(Stage::Measure, "thermo rows are missing", step);
  }
  // A change dv of each velocity changes the kinetic energy by at most |dv| sqrt(2 K sum m). The
  // other two columns trade energy with it.
  double mass = 0;
  const Composition& composition = test.system.composition;
  for (const auto type : composition.type) mass += composition.masses[type];
  const SumTolerance sums = compute_sum_tolerance(test, end.oracle);
  for (std::size_t k = 0; k < actual.size(); ++k) {
    const double drift =
        motion.work + motion.velocity * std::sqrt(2 * expected[k].kinetic_energy * mass);
    const double tolerance = test.is_exact() ? 0 : 2 * (sums.potential + sums.kinetic + drift);
    const auto expect = [&](const char* what, double Thermo::* column) {
      context.expect({"energies along a run, against the CPU",
                      std::abs(actual[k].*column - expected[k].*column), tolerance},
                     fmt::format("the {} of step {} is {}, and on the CPU {}", what,
                                 expected[k].step, actual[k].*column, expected[k].*column),
                     step);
    };
    expect("potential energy", &Thermo::potential_energy);
    expect("kinetic energy", &Thermo::kinetic_energy);
    expect("conserved energy", &Thermo::conserved);
  }
}

}  // namespace

void check_stages(const TestSystem& test, const std::vector<std::int64_t>& check_steps,
                  CheckContext& context) {
  context.enter(Stage::List);
  Simulation tested = test.make_tested();
  Simulation reference = test.make_reference();
  const NeighborListSnapshot lists = tested.get_backend().download_neighbor_list();
  test.require_kernels(tested);
  check_cells(lists, test.start);
  Observation before = check_state(test, tested, test.start, reference, context);

  for (const std::int64_t step : check_steps) {
    context.enter(Stage::Integrate);
    const State& from = before.state;
    const std::int64_t every = std::max<std::int64_t>(4, (step - from.step) / 4);
    std::vector<Thermo> expected_rows, rows;
    reference.get_backend().advance(step, every, expected_rows);
    expected_rows.push_back(reference.measure());
    const State expected = reference.capture_state();
    std::optional<State> actual;
    try {
      tested.get_backend().advance(step, every, rows);
      actual = tested.capture_state();
    } catch (const UnstableError&) {
      if (!test.is_exact()) throw;
    }
    if (test.is_exact() && !find_difference(test, actual, expected, {}).empty()) {
      bisect_divergence(test, from, step, actual, context);
    }

    Observation after = check_state(test, tested, actual.value(), reference, context);
    const MotionTolerance tolerance = compute_motion_tolerance(test, before, after);
    Measurement worst{"velocity after a few steps, against the CPU", 0, tolerance.velocity};
    const std::string what = find_difference(test, actual, expected, tolerance, &worst);
    if (!what.empty()) {
      // A missed pair changes the motion, and a rebuild can hide it before `step`: repeat the run.
      Simulation rerun = test.make_tested();
      for (std::int64_t between = from.step + 1; !test.is_exact() && between < step; ++between) {
        check_lists(test, rerun, rerun.advance_to(between).capture_state());
      }
      throw isolate_failing_stage(test, from, step, tolerance, what);
    }
    context.expect(worst);
    rows.push_back(after.thermo);
    check_rows(test, rows, expected_rows, after, tolerance, context);
    before = std::move(after);
  }
  test.require_kernels(tested);
}

void bisect_divergence(const TestSystem& test, const State& good, std::int64_t bad_step,
                       const std::optional<State>& actual, CheckContext& context) {
  CheckContext scratch = context.make_scratch_context();
  Simulation reference = test.make_reference();
  const auto advance_cpu = [&](const State& from, std::int64_t step) {
    scratch.enter(Stage::Unknown);
    reference.get_backend().load(from);
    return reference.advance_to(step).capture_state();
  };
  const std::string first_report = find_difference(test, actual, advance_cpu(good, bad_step), {});
  if (first_report.empty()) return;

  // The device restarts from `test.start` each time: a fault may depend on the rebuild history.
  State last_good = good;
  std::int64_t first_bad = bad_step;
  while (first_bad - last_good.step > 1) {
    const std::int64_t middle = (last_good.step + first_bad) / 2;
    State expected = advance_cpu(last_good, middle);
    if (find_difference(test, try_advance(test.make_tested(), middle), expected, {}).empty()) {
      last_good = std::move(expected);
      if (last_good.step < middle) break;  // a minimization has converged
    } else {
      first_bad = middle;
    }
  }

  Simulation tested = test.make_tested();
  check_state(test, tested, tested.advance_to(last_good.step).capture_state(), reference, scratch);
  const std::optional<State> rerun = try_advance(tested, first_bad);
  const std::string what = find_difference(test, rerun, advance_cpu(last_good, first_bad), {});
  if (what.empty()) {
    constexpr const char* kCause = "The difference is not reproducible: a race or a hardware fault";
    const std::string history = fmt::format("\nThe states matched at step {}. ", good.step);
    throw Mismatch(Stage::Unknown, first_report + history + kCause, bad_step);
  }
  try {
    if (rerun) check_state(test, tested, *rerun, reference, scratch);
  } catch (const Mismatch& cause) {
    throw Mismatch(cause.stage, what + "\n" + cause.what(), first_bad);
  }
  throw isolate_failing_stage(test, last_good, first_bad, {}, what);
}

}  // namespace mdmini::validate
