// The melt, whose hash must depend on the physics alone.
#include <fmt/format.h>

#include "config/load.hpp"
#include "sim/simulation.hpp"
#include "tests/engine/simulation.hpp"

namespace mdmini::testing {
namespace {

MDMINI_TEST_ON_EACH_TARGET(Melt);

std::string run_and_hash(Target target, const Config& config) {
  TestSimulation simulation(target, config);
  OutputObserver null_sink;
  const RunResult result = simulation.run(null_sink);
  EXPECT_EQ(result.status, RunStatus::Ok) << result.error;
  simulation.expect_kernel_set();
  return result.state_hash;
}

TEST_P(Melt, StartsWithTheValuesThatLammpsPrints) {
  for (const char* precision : {"fixed", "double"}) {
    TestSimulation simulation(GetParam(), melt({fmt::format("compute.precision={}", precision)}));
    const Thermo thermo = simulation.measure();
    EXPECT_NEAR(thermo.potential_energy / 32000, -6.7733681, 5e-8) << precision;
    EXPECT_NEAR(thermo.pressure, -5.0197073, 5e-8) << precision;
    EXPECT_NEAR(thermo.temperature, 1.44, 1e-8) << precision;
  }
}

TEST_P(Melt, HasTheForcesOfAnAllPairsSum) {
  for (const auto& [precision, limit] :
       {std::pair{"fixed", 1e-4}, {"single", 1e-4}, {"double", 1e-10}}) {
    SCOPED_TRACE(precision);
    TestSimulation simulation(GetParam(), melt({"system.lattice.cells=8",
                                                fmt::format("compute.precision={}", precision)}));
    EXPECT_LT(compute_relative_force_error(simulation.run_to(150)), limit);
    expect_oracle_forces(simulation);
  }
}

TEST_P(Melt, MissesNoPair) {
  expect_every_pair(GetParam(), melt({"system.lattice.cells=[7,8,6]"}), 150);
}

TEST_P(Melt, HashIsIndependentOfComputeSettings) {
  const Settings base{"system.lattice.cells=6", "integrate.steps=600"};
  const std::string expected =
      run_and_hash(Target::Cpu, melt(base + Settings{"compute.threads=1"}));
  for (const Settings& settings : std::vector<Settings>{
           {},
           {"compute.skin=0", "compute.threads=2"},
           {"compute.skin=0.13", "compute.threads=3", "compute.launch={batch: 1, block: 32}"},
           {"compute.skin=0.9", "compute.launch={batch: 256, block: 1024, threads_per_atom: 2}"},
           {"output.thermo.every=1"},
           {"output={thermo: {every: 7}, trajectory: {every: 13}, checkpoint: {every: 250}}"}}) {
    EXPECT_EQ(run_and_hash(GetParam(), melt(base + settings)), expected)
        << ::testing::PrintToString(settings);
  }
  EXPECT_NE(run_and_hash(GetParam(), melt(base + Settings{"system.seed=2"})), expected);
}

TEST_P(Melt, GivesTheSameRowsInBatchesAsOneByOne) {
  const Config config = melt({"system.lattice.cells=5"});
  TestSimulation batched(GetParam(), config);
  std::vector<Thermo> rows;
  batched.get_backend().advance(3300, 3, rows);  // more rows than kMaxMeasurements
  ASSERT_EQ(rows.size(), 1099U);
  TestSimulation single(Target::Cpu, config);
  for (std::size_t i = 0; i < rows.size(); i += 61) {
    ASSERT_EQ(rows[i].step, 3 * std::int64_t(i + 1));
    EXPECT_EQ(rows[i].conserved, single.run_to(rows[i].step).measure().conserved);
  }
}

TEST_P(Melt, ConservesMomentumAndReportsItsStages) {
  TestSimulation simulation(GetParam(), melt({"system.lattice.cells=7"}));
  simulation.get_backend().reset_timers();
  const BackendReport report = simulation.run_to(100).get_backend().report();
  std::map<std::string, std::int64_t> calls;
  for (const KernelTime& kernel : report.kernels) calls[kernel.name] = kernel.calls;
  const bool fused = GetParam() == Target::Cpu || GetParam() == Target::Tiled;
  EXPECT_EQ(calls[fused ? "step" : "integrate"],
            100);  // skipped launches do not count
  EXPECT_EQ(calls["list"], report.rebuilds);
  EXPECT_GT(report.rebuilds, 5);

  Vec3d total{};
  for (const Vec3d& force : simulation.capture_frame().force) total = total + force;
  // Pair forces cancel exactly. Export rounds only sums above 2^24 force units, which is 256.
  for (int axis = 0; axis < 3; ++axis) EXPECT_NEAR(total[axis], 0, 0x1p-14);
}

TEST_P(Melt, CanBeLoadedAgainAfterARun) {
  const Config config = melt({"system.lattice.cells=7"});
  TestSimulation simulation(GetParam(), config);
  Backend& backend = simulation.run_to(40).get_backend();
  backend.load(simulation.get_start().state);
  EXPECT_NO_THROW(backend.report());
  EXPECT_EQ(simulation.run_to(30).compute_hash(),
            TestSimulation(Target::Cpu, config).run_to(30).compute_hash());
  EXPECT_GT(backend.report().list_entries, 0);
}

TEST_F(OnGpu, EveryLaunchShapeGivesTheSameBits) {
  const Settings base{"system.lattice.cells=[12,9,10]", "compute.skin=0.35"};
  const std::string expected = TestSimulation(Target::Cpu, melt(base)).run_to(120).compute_hash();
  for (const char* tiles : {"[2,2,2]", "[5,3,4]", "[3,10,11]", "[17,2,5]"}) {
    for (const int threads_per_atom : {1, 2, 4, 8}) {
      for (const int block : {32, 224, 1024}) {
        const std::string launch =
            fmt::format("compute.launch={{tiles: {}, threads_per_atom: {}, block: {}}}", tiles,
                        threads_per_atom, block);
        TestSimulation simulation(Target::Tiled, melt(base + Settings{launch}));
        EXPECT_EQ(simulation.run_to(120).compute_hash(), expected) << launch;
      }
    }
  }
}

TEST_F(OnGpu, HalosWithPeriodicImagesAndFoldedGridsGiveTheSameBits) {
  for (const auto& [lattice, tiles] : {std::pair{"cells: [4, 5, 6], density: 0.8442", "[1,1,1]"},
                                       {"cells: [4, 5, 6], density: 0.8442", "[3,2,7]"},
                                       {"cells: 6, density: 0.8442, box_scale: 6", "[15,15,15]"},
                                       {"cells: 7, density: 0.005", "[6,6,6]"}}) {
    const Settings base{fmt::format("system.lattice={{kind: fcc, {}}}", lattice),
                        "compute.skin=0.3"};
    const std::string expected = TestSimulation(Target::Cpu, melt(base)).run_to(200).compute_hash();
    const std::string launch = fmt::format("compute.launch.tiles={}", tiles);
    TestSimulation simulation(Target::Tiled, melt(base + Settings{launch}));
    EXPECT_EQ(simulation.run_to(200).compute_hash(), expected) << lattice << " " << tiles;
  }
}

class ShippedConfigOnGpu : public OnGpu, public ::testing::WithParamInterface<std::string> {};

TEST_P(ShippedConfigOnGpu, HasTheCpusHashAfter10000Steps) {
  Config config = builtin(GetParam(), {});
  if (config.protocol.empty()) config.integrate.steps = 10'000;  // a protocol runs to its end
  const std::string expected = run_and_hash(Target::Cpu, config);
  for (const Target target : {Target::Tiled, Target::Classic, Target::Atomic, Target::Clustered}) {
    EXPECT_EQ(run_and_hash(target, config), expected) << "target " << int(target);
  }
}

std::vector<std::string> list_builtin_names() {
  std::vector<std::string> names;
  for (const auto& [name, text] : get_builtin_configs()) names.emplace_back(name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(, ShippedConfigOnGpu, ::testing::ValuesIn(list_builtin_names()));

TEST(ShippedConfigs, RunInFixedAndMatchTheOracle) {
  for (const auto& [name, text] : get_builtin_configs()) {
    SCOPED_TRACE(name);
    const Settings smaller{name == "pore.yaml"    ? "system.lattice.cells=[9,9,4]"
                           : name == "glass.yaml" ? "system.random.count=500"
                                                  : "system.lattice.cells=6"};
    expect_every_pair(Target::Cpu, builtin(std::string(name), smaller), 60);
  }
}

}  // namespace
}  // namespace mdmini::testing
