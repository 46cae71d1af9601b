// Protocols, ramps, the barostat and the minimizer, through the run loop.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "tests/engine/simulation.hpp"
#include "validate/oracle/oracle.hpp"

namespace mdmini::testing {
namespace {

MDMINI_TEST_ON_EACH_TARGET(Protocol);

/// Runs a simulation to its end, and keeps all its output.
struct RunCapture : OutputObserver {
  explicit RunCapture(TestSimulation&& simulation) : RunCapture(simulation) {}
  explicit RunCapture(TestSimulation& simulation) : notes(simulation.notes) {
    result = simulation.run(*this);
    // A box at its limit fits only `classic`.
    if (result.status == RunStatus::Ok) simulation.expect_kernel_set();
  }
  RunCapture(Target target, const Config& config) : RunCapture(TestSimulation(target, config)) {}

  void on_note(const std::string& line) override { notes.push_back(line); }
  void on_thermo(const Thermo& row) override { rows.push_back(row); }
  void on_frame(const Frame& frame) override { frames.push_back(frame); }
  void on_checkpoint(const Checkpoint& checkpoint) override { checkpoints.push_back(checkpoint); }

  std::vector<std::string> notes;
  std::vector<Thermo> rows;
  std::vector<Frame> frames;
  std::vector<Checkpoint> checkpoints;
  RunResult result;
};

/// Expects the hash of `expected`, and its bits in each row from `first_step` on that both have.
void expect_same_run(const RunCapture& actual, const RunCapture& expected,
                     std::int64_t first_step = 0) {
  ASSERT_EQ(actual.result.error, "");
  ASSERT_EQ(actual.result.state_hash, expected.result.state_hash);
  for (const Thermo& row : actual.rows) {
    const auto other = std::ranges::find(expected.rows, row.step, &Thermo::step);
    if (other == expected.rows.end() || row.step < first_step) continue;
    ASSERT_EQ(std::tie(row.conserved, row.pressure_tensor, row.volume, row.segment),
              std::tie(other->conserved, other->pressure_tensor, other->volume, other->segment))
        << "step " << row.step;
  }
}

/// 500 particles with a short cutoff, which fit each kernel set up to a density of 1.5.
Config make_protocol_config(const std::string& segments, const Settings& settings = {}) {
  return melt(Settings{"system.lattice.cells=5", "pair.params.0.r_cut=1.5", "integrate.steps=null",
                       "protocol=[" + segments + "]"} +
              settings);
}

/// glass.yaml and npt.yaml, shortened. Only a GPU's kernel sets need the larger boxes.
std::vector<Config> make_shipped_configs(Target target, const Settings& settings) {
  const bool is_cpu = target == Target::Cpu;
  const Settings output{"output={thermo: {every: 5}, checkpoint: {every: 17}}"};
  return {
      builtin("glass.yaml", Settings{is_cpu ? "system.random.count=180" : "system.seed=1",
                                     "protocol.0.minimize.max_steps=60", "protocol.1.steps=20",
                                     "protocol.2.steps=50", "protocol.2.barostat.tau=1",
                                     "protocol.3.steps=10", "protocol.4.minimize.max_steps=30"} +
                                output + settings),
      builtin("npt.yaml", Settings{is_cpu ? "system.lattice.cells=4" : "system.lattice.cells=7",
                                   "integrate.steps=60", "integrate.barostat.tau=1"} +
                              output + settings)};
}

/// Energies of overlapping particles are summed in floating point, in any order.
constexpr std::int64_t kUntangledStep = 30;

TEST_P(Protocol, ShippedConfigsGiveOneHashWithAnySettings) {
  const Target reference = GetParam() == Target::Cpu ? Target::AllPairs : Target::Cpu;
  for (const int index : {0, 1}) {
    const RunCapture expected(reference, make_shipped_configs(GetParam(), {})[index]);
    for (const Settings& settings :
         {Settings{},
          {"compute.skin=0", "output={thermo: {every: 1}, trajectory: {every: 7}}"},
          {"compute={skin: 0.1, threads: 2, launch: {lookout: false, batch: 3}}"},
          {"compute={skin: 0.5, launch: {lookout: true}}", "output={thermo: {every: 1000}}"}}) {
      SCOPED_TRACE(::testing::PrintToString(std::pair(index, settings)));
      expect_same_run({GetParam(), make_shipped_configs(GetParam(), settings)[index]}, expected,
                      kUntangledStep);
    }
  }
}

TEST_P(Protocol, ShippedConfigsResumeInEachSegmentAndAtEachBoundary) {
  for (const Config& config : make_shipped_configs(GetParam(), {"compute.skin=0.3"})) {
    const RunCapture unbroken(Target::Cpu, config);
    ASSERT_GE(unbroken.checkpoints.size(), 2 * unbroken.result.segments.size());
    for (const Checkpoint& checkpoint : unbroken.checkpoints) {
      SCOPED_TRACE(fmt::format("{} from step {}", config.name, checkpoint.state.step));
      expect_same_run(RunCapture(TestSimulation(GetParam(), config, checkpoint)), unbroken,
                      kUntangledStep);
    }
  }
}

std::string draw_segment(RandomSource& random) {
  const int kind = random.draw_index(6);
  const int steps = random.draw_index(30);
  if (kind == 0) {
    return fmt::format("{{minimize: {{force_tolerance: {}, max_steps: {}}}}}",
                       random.draw_uniform(0.01, 20), steps + 1);
  }
  if (kind == 1) return fmt::format("{{steps: {}}}", steps);
  const auto draw_set_point = [&](double low, double high) {
    const double first = random.draw_uniform(low, high);
    if (random.draw_index(2) == 0) return fmt::format("{}", first);
    return fmt::format("[{}, {}]", first, random.draw_uniform(low, high));
  };
  constexpr std::array kCouplings{"bussi, tau: 0.1", "mttk, tau: 0.2", "langevin, gamma: 2"};
  std::string text = fmt::format("{{steps: {}, thermostat: {{kind: {}, kT: {}}}", steps,
                                 kCouplings.at(kind % 3), draw_set_point(0.3, 3));
  if (random.draw_index(3) == 0) return text + "}";
  text += fmt::format(", barostat: {{tau: 0.5, pressure: {}", draw_set_point(0, 10));
  if (random.draw_index(3) == 0) text += ", compressibility: 0.05";
  return text + fmt::format(", every: {}}}}}", 1 + random.draw_index(9));
}

TEST_P(Protocol, RandomProtocolsMatchAllPairsAndResume) {
  for (int seed = 0; seed < 20; ++seed) {
    RandomSource random(seed);
    std::string segments = draw_segment(random);
    for (int i = random.draw_index(4); i > 0; --i) segments += ", " + draw_segment(random);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, segments));
    const Settings settings{
        fmt::format("system.lattice.cells={}", GetParam() == Target::Cpu ? 3 : 5),
        fmt::format("pair.mode={}", std::array{"none", "shift", "force_shift"}.at(seed % 3)),
        fmt::format("pair.tail_correction={}", seed % 3 == 0),
        fmt::format("compute.skin={}", random.draw_uniform(0, 0.5)),
        fmt::format("compute.launch.lookout={}", seed % 2 == 0),
        fmt::format("output.thermo.every={}", 1 + random.draw_index(9)),
        fmt::format("output.checkpoint.every={}", 1 + random.draw_index(20))};
    const Config config = make_protocol_config(segments, settings);
    const RunCapture expected(Target::AllPairs, config);
    const RunCapture unbroken(GetParam(), config);
    expect_same_run(unbroken, expected);
    ASSERT_EQ(unbroken.rows.size(), expected.rows.size());
    const Checkpoint& checkpoint =
        unbroken.checkpoints.at(random.draw_index(int(unbroken.checkpoints.size())));
    expect_same_run(RunCapture(TestSimulation(GetParam(), config, checkpoint)), expected);
    if (HasFailure()) return;
  }
}

TEST_P(Protocol, TwoSegmentsAtConstantEnergyEqualOne) {
  const RunCapture split(GetParam(), make_protocol_config("{steps: 13}, {steps: 0}, {steps: 27}"));
  TestSimulation plain(Target::Cpu, melt({"system.lattice.cells=5", "pair.params.0.r_cut=1.5"}));
  EXPECT_EQ(split.result.state_hash, plain.run_to(40).compute_hash());
}

TEST_P(Protocol, NoPairIsMissedUnderStrongStrain) {
  for (const auto& [density, pressure] : {std::pair{0.25, 30.0}, {1.05, 0.05}}) {
    const Config config = make_protocol_config(
        fmt::format("{{steps: 80, thermostat: {{kind: bussi, kT: 3}}, "
                    "barostat: {{pressure: {}, tau: 0.1, every: 2}}}}",
                    pressure),
        {fmt::format("system.lattice.density={}", density), "compute.skin=0.4",
         fmt::format("system.lattice.cells={}", GetParam() == Target::Cpu ? 4 : 5),
         fmt::format("compute.launch.lookout={}", density > 1)});
    TestSimulation tested(GetParam(), config);
    TestSimulation reference(Target::AllPairs, config);
    const double volume = tested.measure().volume;
    expect_same_state(tested, reference, 80);
    expect_oracle_forces(tested);
    EXPECT_GT(std::abs(std::log(tested.measure().volume / volume)), 1);
  }
}

TEST_P(Protocol, MomentumIsRemovedAfterLangevin) {
  const std::string langevin = "{steps: 20, thermostat: {kind: langevin, kT: 1, gamma: 5}}";
  const RunCapture run(GetParam(), make_protocol_config(langevin + ", " + langevin + ", {steps: 5}",
                                                        {"output.trajectory.every=1000"}));
  const auto get_momentum = [&](std::size_t frame) {
    Vec3d sum{};
    for (const Vec3d& velocity : run.frames.at(frame).velocity) sum = sum + velocity;
    return std::sqrt(validate::squared(sum));
  };
  EXPECT_GT(get_momentum(2), 1);  // about sqrt(3 N kT) = 39
  EXPECT_LT(get_momentum(3), 1e-3);
}

TEST_P(Protocol, ARampIsLinearFromItsSegmentsStart) {
  // These couplings resample the kinetic energy at each step.
  for (const std::string coupling : {"bussi, tau: 0", "langevin, gamma: 2000"}) {
    const RunCapture run(
        GetParam(),
        make_protocol_config(
            "{steps: 33}, {steps: 50, thermostat: {kT: [1, 6], kind: " + coupling + "}}",
            {"system.lattice={kind: fcc, cells: 5, density: 0.3}", "integrate.dt=0.002",
             "output.thermo.every=1"}));
    ASSERT_EQ(run.rows.size(), 84);
    double mean_ratio = 0;
    for (const Thermo& row : run.rows | std::views::drop(34)) {
      // A row follows the step that began one step earlier.
      const double ratio = row.temperature / (1 + 0.1 * double(row.step - 1 - 33));
      EXPECT_NEAR(ratio, 1, 5 * std::sqrt(2.0 / 1500)) << coupling << ", step " << row.step;
      mean_ratio += ratio / 50;
    }
    EXPECT_NEAR(mean_ratio, 1, 4 * std::sqrt(2.0 / 1500 / 50)) << coupling;
  }
}

TEST_P(Protocol, TheConservedEnergyAllowsForRampsAndTheBarostat) {
  for (const std::string coupling : {"bussi, tau: 0.1", "mttk, tau: 0.1", "langevin, gamma: 5"}) {
    const RunCapture run(
        GetParam(), make_protocol_config(
                        "{steps: 50}, {steps: 300, thermostat: {kT: [1, 3], kind: " + coupling +
                            "}, barostat: {pressure: [5, 15], tau: 1, every: 1}}",
                        {"pair.mode=force_shift", "integrate.dt=0.002", "output.thermo.every=50"}));
    const Thermo& first = run.rows.at(1);
    const Thermo& last = run.rows.back();
    const double energy = last.potential_energy + last.kinetic_energy;
    EXPECT_GT(energy - first.conserved, 1000) << coupling;
    EXPECT_NEAR(last.conserved, first.conserved, 0.02 * (energy - first.conserved)) << coupling;
  }
}

TEST_P(Protocol, OutputCountsFromEachSegmentsStart) {
  const RunCapture run(GetParam(),
                       make_protocol_config("{steps: 7}, {steps: 27, output: {thermo: {every: 10}, "
                                            "trajectory: {every: 12, spacing: log2}}}",
                                            {"output.thermo.every=3"}));
  std::vector<std::int64_t> steps;
  steps.reserve(run.frames.size());
  for (const Frame& frame : run.frames) steps.push_back(frame.step - 7);
  EXPECT_THAT(steps, ::testing::ElementsAre(0, 1, 2, 4, 8, 12, 13, 14, 16, 20, 24, 25, 26, 27));
  steps.clear();
  for (const Thermo& row : run.rows) steps.push_back(row.step);
  EXPECT_THAT(steps, ::testing::ElementsAre(0, 3, 6, 7, 17, 27, 34));
}

TEST_P(Protocol, ABoxLimitStopsTheRunWithACheckpoint) {
  const auto run_to_limit = [&](const std::string& pressure, const Settings& settings,
                                const std::string& cause) {
    const Config config = make_protocol_config(
        "{steps: 5000, thermostat: {kind: bussi, kT: 1}, barostat: {tau: 0.05, every: 2, "
        "pressure: " +
            pressure + "}}",
        settings);
    const RunCapture run(GetParam(), config);
    EXPECT_EQ(run.result.status, RunStatus::Unstable);
    EXPECT_THAT(run.result.error, ::testing::HasSubstr(cause));
    const Checkpoint& last = run.checkpoints.at(0);
    EXPECT_EQ(last.state.step, run.result.last_step);
    EXPECT_EQ(compute_state_hash(last.state),
              compute_state_hash(RunCapture(Target::Cpu, config).checkpoints.at(0).state));
    return last.composition.box.length.x * last.state.barostat.box_scale;
  };
  // One rescaling changes a length by at most exp(0.2 / 3), or 7%, and its noise.
  const double smallest = run_to_limit(
      "1", {"system.lattice={kind: fcc, cells: 3, density: 0.01}", "pair.params.0.r_cut=5"},
      "shrink below 2 r_cut = 10");
  EXPECT_THAT(smallest, ::testing::AllOf(::testing::Ge(10), ::testing::Lt(11.5)));
  const double largest = run_to_limit("0", {"system.lattice.density=0.3"}, "outgrow 32-bit");
  EXPECT_THAT(largest, ::testing::AllOf(::testing::Le(2040), ::testing::Gt(1850)));
}

/// The largest force at the end of `run`, from the oracle.
double compute_max_force(const TestSimulation& simulation, const RunCapture& run) {
  const System& system = simulation.get_start().system;
  const Frame frame = to_frame(run.checkpoints.back().state, system.composition.box, system.dt);
  double max_force = 0;
  for (const Vec3d& force : validate::compute_oracle(system, frame).force)
    max_force = std::max(max_force, std::sqrt(validate::squared(force)));
  return max_force;
}

TEST_P(Protocol, FireSeparatesHugeOverlapsInEachPrecision) {
  // A separation of 1e-5 sigma gives a force of 1e66.
  std::vector<Vec3d> positions{{5, 5, 5}};
  for (const double gap : {1e-5, 1e-3, 0.1}) {
    for (const Vec3d axis : {Vec3d{1, 0, 0}, {0, 1, 0}, {0, 0, 1}})
      positions.push_back(positions[0] + axis * gap);
  }
  RandomSource random(1);
  const auto draw_coordinate = [&] { return random.draw_uniform(0, 9); };
  while (positions.size() < 400)
    positions.push_back({draw_coordinate(), draw_coordinate(), draw_coordinate()});
  for (const std::string precision : {"fixed", "single", "double"}) {
    TestSimulation simulation(
        GetParam(),
        make_protocol_config("{minimize: {force_tolerance: 1, max_steps: 1000}}",
                             {"system={file: overlaps.gsd}", "compute.precision=" + precision}),
        make_input_files({{}, {9, 9, 9}}, positions));
    const RunCapture run(simulation);
    ASSERT_EQ(run.result.segments.at(0).converged, true) << precision << run.result.error;
    EXPECT_EQ(to_string(simulation.get_start().system.precision), precision);
    EXPECT_LT(compute_max_force(simulation, run), 1.01) << precision;
  }
}

TEST_P(Protocol, FireReportsThatItHasNotConverged) {
  const RunCapture run(
      GetParam(), make_protocol_config("{steps: 20}, {name: quench, minimize: {force_tolerance: "
                                       "0.01, max_steps: 9}}, {steps: 4}"));
  EXPECT_EQ(run.result.status, RunStatus::Ok);
  EXPECT_EQ(run.result.segments.at(1).converged, false);
  EXPECT_EQ(run.result.last_step, 33);
  EXPECT_THAT(run.notes, ::testing::Contains(::testing::HasSubstr("quench has not converged")));
}

TEST_P(Protocol, ARandomStartFillsAPoreWithTheExactCount) {
  TestSimulation simulation(
      GetParam(),
      make_protocol_config("{minimize: {force_tolerance: 1}}, {steps: 10}",
                           {"system={random: {count: 301, density: 0.3}, temperature: 1}",
                            "field={shape: slit, width: 7}", "output.trajectory.every=1000"}));
  const RunCapture run(simulation);
  EXPECT_EQ(run.result.segments.at(0).converged, true);
  EXPECT_NEAR(run.rows.at(0).volume, 301 / 0.3, 1e-9);
  for (const Frame& frame : run.frames) {
    ASSERT_EQ(frame.position.size(), 301);
    for (const Vec3d& position : frame.position) ASSERT_LT(std::abs(position.z), 3.5 - 0.5);
  }
  EXPECT_GT(run.rows.back().temperature, 0.5);  // drawn after the minimization
}

TEST(FileDensity, RescalesTheBoxAndThePositions) {
  TestSimulation simulation(Target::Cpu, make_melt_config_from_file({"system.density=0.00025"}),
                            make_input_files({{-1, 0, 0}, {5, 10, 20}}, {{1, 2, 3}, {2, 2, 3}}));
  const Frame frame = simulation.capture_frame();
  EXPECT_NEAR(simulation.measure().volume, 8000, 1e-9);
  EXPECT_LT(validate::squared(frame.position[0] - Vec3d{2, 4, 6}), 1e-14);
  EXPECT_NEAR(simulation.measure().potential_energy, 4 * (1.0 / 4096 - 1.0 / 64), 1e-6);
}

TEST(Barostat, ResumesFromABoxOfExactlyTwoCutoffs) {
  const Config config =
      melt({"system.lattice={kind: fcc, cells: 3, density: 0.864}", "system.temperature=2",
            "integrate={dt: 0.005, steps: 600, thermostat: {kind: bussi, kT: 2}}",
            "integrate.barostat={pressure: -10, tau: 60, every: 1, compressibility: 0.02}",
            "output.checkpoint.every=50"});
  const RunCapture unbroken(Target::Cpu, config);
  expect_same_run(RunCapture(TestSimulation(Target::Cpu, config, unbroken.checkpoints.at(1))),
                  unbroken);
}

/// P V / kT has a gamma distribution of shape N + 1. With so few particles, one factor of V more or
/// less in the ensemble changes the mean by 1 / (N + 1).
TEST(Barostat, GivesTheExactVolumesOfAFewIdealParticles) {
  for (const std::string compressibility : {"", ", compressibility: 0.5"}) {
    constexpr int kSteps = 60'000;
    constexpr double kShape = 5;
    TestSimulation simulation(
        Target::AllPairs,
        make_protocol_config("{steps: 1, thermostat: {kind: langevin, kT: 3}, barostat: "
                             "{pressure: 2, tau: 0.1, every: 1" +
                                 compressibility + "}}",
                             {"system.lattice.cells=1", "pair.params.0.epsilon=0"}));
    std::vector<Thermo> rows;
    simulation.get_backend().advance(kSteps, 10, rows);
    double mean = 0;
    double variance = 0;
    for (const Thermo& row : rows) {
      mean += row.volume * 2 / 3 / double(rows.size());
      variance += std::pow(row.volume * 2 / 3 - kShape, 2) / double(rows.size());
    }
    // Four standard errors, with one independent sample in 2 tau.
    const double tolerance = 4 / std::sqrt(kSteps / 40.0);
    EXPECT_NEAR(mean / kShape, 1, tolerance / std::sqrt(kShape)) << compressibility;
    EXPECT_NEAR(variance / kShape, 1, tolerance * std::sqrt(2 + 6 / kShape)) << compressibility;
  }
}

}  // namespace
}  // namespace mdmini::testing
