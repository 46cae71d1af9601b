// Edge cases that have broken other MD engines.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "tests/engine/simulation.hpp"
#include "validate/oracle/oracle.hpp"

namespace mdmini::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

MDMINI_TEST_ON_EACH_TARGET(HardCase);

/// A warm gas of at most `count` particles on a jittered grid that fills the box.
InputFiles make_gas(Vec3d box_lengths, std::size_t count = 100000) {
  std::mt19937_64 random(count);
  const auto noise = [&] { return double(random() >> 11) * 0x1p-52 - 1; };
  const Vec3i sites = (box_lengths * (1 / 1.15)).as<int>();
  std::vector<Vec3d> positions;
  std::vector<Vec3d> velocities;
  for (int i = 0; i < sites.product() && positions.size() < count; ++i) {
    const Vec3i site{i % sites.x, i / sites.x % sites.y, i / sites.x / sites.y};
    Vec3d& at = positions.emplace_back();
    for (int axis = 0; axis < 3; ++axis)
      at[axis] = site[axis] * box_lengths[axis] / sites[axis] + 0.05 * noise();
    velocities.push_back(Vec3d{noise(), noise(), noise()} * 2.0);
  }
  return make_input_files({{}, box_lengths}, positions, velocities);
}

TEST_P(HardCase, BoxLengthsNearIntegerCellCounts) {
  for (const double multiple : {2.0, 2.5, 3.0, 3.5, 4.0, 5.0}) {
    for (const double relative_offset : {-1e-4, -1e-7, 0.0, 1e-7, 1e-4}) {
      const double side = multiple * 2.9 * (1 + relative_offset);
      SCOPED_TRACE(side);
      // The list radius is slightly over 2.9. Tiles and clusters need more than twice that.
      expect_every_pair(GetParam(), make_melt_config_from_file({"compute.skin=0.4"}), 25,
                        make_gas({side, 8.8, side}),
                        {.tiled = multiple == 2, .clustered = multiple == 2});
    }
  }
}

TEST_P(HardCase, OneToFiveCellsOnAnAxis) {
  for (const double skin : {0.5, 1.4, 2.0, 3.0, 8.0}) {  // 5.2 / (2.5 + skin) list radii
    SCOPED_TRACE(skin);
    expect_every_pair(GetParam(),
                      make_melt_config_from_file({fmt::format("compute.skin={}", skin)}), 40,
                      make_gas({5.2, 7.9, 6.3}), kBothFallBack);
  }
}

TEST_P(HardCase, TheSmallestBoxOfTheKernelSet) {
  for (const double skin : {0.05, 0.5, 1.4, 2.0}) {
    SCOPED_TRACE(skin);
    expect_every_pair(GetParam(),
                      make_melt_config_from_file({fmt::format("compute.skin={}", skin)}), 40,
                      make_gas(widen_box(GetParam(), {5, 5, 5}, 2.5, skin)));
  }
}

TEST_P(HardCase, LongThinBoxes) {
  for (const Vec3d box_lengths :
       {Vec3d{150, 5.1, 5.1}, {5.1, 150, 5.1}, {7.5, 7.5, 90}, {90, 7.5, 7.5}}) {
    expect_every_pair(GetParam(), make_melt_config_from_file({}), 20,
                      make_gas(widen_box(GetParam(), box_lengths)));
  }
}

TEST_P(HardCase, SideOfExactlyTwoCutoffs) {
  expect_every_pair(GetParam(), make_melt_config_from_file({}), 200, make_gas({5, 5, 5}),
                    kBothFallBack);
  for (const char* precision : {"fixed", "single", "double"}) {
    // Half a box apart, a pair is at the cutoff, and outside it.
    TestSimulation pair(
        GetParam(), make_melt_config_from_file({fmt::format("compute.precision={}", precision)}),
        make_input_files({{}, {5, 5, 5}}, {{0.5, 1, 1}, {3, 1, 1}}), kBothFallBack);
    EXPECT_EQ(pair.measure().potential_energy, 0) << precision;
  }
}

TEST(HardCaseRejected, SideBelowTwoCutoffs) {
  EXPECT_THAT(
      [] { TestSimulation(Target::Cpu, make_melt_config_from_file({}), make_gas({8, 4.999, 8})); },
      ThrowsMessage<InputError>(AllOf(HasSubstr("along y"), HasSubstr("2 r_cut = 5"))));
}

TEST_P(HardCase, ParticlesOnFacesAndFarOutside) {
  const Box box{{1e6, -20, 0}, {8, 8, 8}};
  const std::vector<Vec3d> positions{{1e6, -20, 0},
                                     {1e6 + 8, -18.8, 8},
                                     {1e6 + 1.2, -20, std::nextafter(8.0, 0.0)},
                                     {1e6 + 1.2, -18.8, -1e-300},
                                     {1e6 + 8 * 1000 + 0.5, -20 - 8 * 77 + 0.5, 8 * 3 + 1.1}};
  for (const auto& [precision, error] : {std::pair{"fixed", 2e-9}, {"double", 2e-10}}) {
    SCOPED_TRACE(precision);
    TestSimulation simulation(
        GetParam(), make_melt_config_from_file({fmt::format("compute.precision={}", precision)}),
        make_input_files(box, positions));
    const Frame frame = simulation.capture_frame();
    for (std::size_t i = 0; i < positions.size(); ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        EXPECT_GE(frame.position[i][axis], box.lo[axis]);
        EXPECT_LT(frame.position[i][axis], box.lo[axis] + 8);
        EXPECT_NEAR(frame.position[i][axis] + 8.0 * frame.image[i][axis], positions[i][axis],
                    error);
      }
    }
    expect_oracle_forces(simulation);
  }
}

TEST_P(HardCase, ImagesFollowAFastParticle) {
  const Vec3d velocity{300, -41, 0.5};
  TestSimulation alone(GetParam(), make_melt_config_from_file({}),
                       make_input_files({{}, {8, 8, 8}}, {{1, 1, 1}}, {velocity}));
  const Frame frame = alone.run_to(400).capture_frame();
  for (int axis = 0; axis < 3; ++axis) {
    EXPECT_NEAR(frame.position[0][axis] + 8 * frame.image[0][axis], 1 + 2 * velocity[axis], 1e-4);
  }
}

TEST_P(HardCase, FewParticlesUnderEveryLaunchShape) {
  for (const std::size_t count : {1, 2, 31, 33, 257}) {
    for (const int threads_per_atom : {1, 2, 4, 8}) {
      SCOPED_TRACE(fmt::format("{} particles, {} threads each", count, threads_per_atom));
      const std::string launch = fmt::format("compute.launch={{threads_per_atom: {}, block: {}}}",
                                             threads_per_atom, 1024 / threads_per_atom);
      expect_every_pair(GetParam(), make_melt_config_from_file({launch}), 30,
                        make_gas({12, 12, 12}, count));
    }
  }
}

TEST_P(HardCase, CutoffsFromWcaToOverAThousandNeighbors) {
  for (const double r_cut : {1.122462, 4.0, 6.7}) {
    SCOPED_TRACE(r_cut);
    // At 6.7, clusters need 10 cells a side, and a halo is too large in any box.
    expect_every_pair(GetParam(),
                      melt({GetParam() == Target::Clustered && r_cut > 6 ? "system.lattice.cells=10"
                                                                         : "system.lattice.cells=8",
                            fmt::format("pair.params.0.r_cut={}", r_cut)}),
                      20, {}, {.tiled = r_cut > 6});
  }
  expect_every_pair(GetParam(), melt({"system.lattice.cells=[14,10,10]", "pair.params.0.r_cut=5"}),
                    12);
}

// Vapor truncates clusters, and strong pair forces bypass the 32-bit accumulators.
TEST_P(HardCase, ALongCutoffInADropletAndAHotMixture) {
  expect_every_pair(GetParam(),
                    melt({"system.lattice={kind: fcc, cells: 7, density: 0.9, box_scale: 2}",
                          "pair.params.0.r_cut=5", "system.temperature=12", "integrate.dt=0.002",
                          "compute.launch.lookout=true"}),
                    300);
  expect_every_pair(
      GetParam(),
      builtin("kob-andersen.yaml", {"system.lattice.cells=10", "pair.params.0.r_cut=4",
                                    "system.temperature=40", "integrate.dt=0.001"}),
      40);
}

TEST_P(HardCase, DropletsAndSlabs) {
  for (const std::string scale : {"3", "[1,1,4]", "[5,1,1]", "40"}) {
    SCOPED_TRACE(scale);
    expect_every_pair(GetParam(),
                      melt({"system.lattice={kind: fcc, cells: 7, density: 1.05}",
                            fmt::format("system.lattice.box_scale={}", scale)}),
                      40, {}, {.clustered = scale == "40"});
  }
}

TEST_P(HardCase, ListsGrowAsACloudCollapses) {
  InputFiles cloud = make_gas({16, 16, 16});
  cloud.start->composition.box.length = {48, 48, 48};
  Frame& frame = cloud.start->frame;
  for (std::size_t i = 0; i < frame.position.size(); ++i) {
    frame.position[i] = frame.position[i] * 3.0;
    frame.velocity[i] = (Vec3d{22, 22, 22} - frame.position[i]) * 0.5;
  }
  expect_every_pair(GetParam(), make_melt_config_from_file({"integrate.dt=0.004"}), 380, cloud);
}

TEST_P(HardCase, AThousandAtomsInAHugeBox) {
  for (const char* lattice : {"{kind: sc, cells: 10, density: 0.7, box_scale: 8879.04}",
                              "{kind: sc, cells: 10, density: 1e-12}"}) {
    SCOPED_TRACE(lattice);
    TestSimulation simulation(GetParam(), melt({fmt::format("system.lattice={}", lattice)}), {},
                              kBothFallBack);
    EXPECT_NEAR(simulation.get_start().system.composition.box.length.x, 1e5, 1);
    EXPECT_THAT(simulation.notes, Contains(HasSubstr("running in precision double")));
    expect_oracle_forces(simulation.run_to(50));
    EXPECT_LT(simulation.get_backend().report().memory_bytes, 4'000'000U);
  }
}

TEST_P(HardCase, AHotGas) {
  expect_every_pair(GetParam(),
                    melt({"system.lattice={kind: fcc, cells: 7, density: 0.5}",
                          "system.temperature=3000", "integrate.dt=0.0002"}),
                    300);
  // In one step, particles move further than the skin and than the range of a packed reference
  // position.
  expect_every_pair(GetParam(),
                    melt({"system.lattice={kind: sc, cells: 9, density: 0.3}", "compute.skin=0.02",
                          "system.temperature=3000", "integrate.dt=0.0004"}),
                    200);
}

TEST_P(HardCase, AForceBeyond32BitsDoesNotWrap) {
  TestSimulation pair(GetParam(), make_melt_config_from_file({"integrate.dt=1e-5"}),
                      make_input_files({{}, {12, 12, 12}}, {{1, 1, 1}, {1.4, 1, 1}}));
  const double force = 48 / std::pow(0.4, 13) - 24 / std::pow(0.4, 7);
  ASSERT_EQ(pair.get_start().system.precision, Precision::Fixed);
  EXPECT_NEAR(pair.capture_frame().force[1].x, force, 1e-4 * force);
}

TEST_P(HardCase, InstabilitiesNameStepAndParticle) {
  for (const char* name : {"fixed", "single", "double"}) {
    SCOPED_TRACE(name);
    const std::string precision = fmt::format("compute.precision={}", name);
    for (const double distance : {0.0, 1e-7, 0.3}) {
      TestSimulation overlap(
          GetParam(), make_melt_config_from_file({precision}),
          make_input_files({{}, {12, 12, 12}}, {{5, 5, 5}, {1, 1, 1}, {1 + distance, 1, 1}}));
      EXPECT_THAT([&] { overlap.run_to(10); },
                  ThrowsMessage<UnstableError>(
                      AllOf(HasSubstr("step 0: particle 1 "), HasSubstr("overlaps"),
                            HasSubstr(distance == 0.3 ? "particle 2, is at a distance of 0.3;"
                                                      : "particle 2,"))));
    }
    TestSimulation large_dt(GetParam(),
                            melt({precision, "system.lattice.cells=7", "integrate.dt=0.2"}));
    EXPECT_THAT([&] { large_dt.run_to(1000); },
                ThrowsMessage<UnstableError>(
                    AllOf(HasSubstr("step 1: particle"), HasSubstr("integrate.dt"))));
    TestSimulation not_a_number(
        GetParam(), make_melt_config_from_file({precision}),
        make_input_files({{}, {12, 12, 12}}, {{5, 5, 5}, {1, 1, 1}}, {{0, 0, 0}, {NAN, 0, 0}}));
    EXPECT_THAT([&] { not_a_number.run_to(10); },
                ThrowsMessage<UnstableError>(HasSubstr("step 0: particle 1 ")));
  }
}

// Two particles close in at 0.9 per step from 12 apart, and so jump from 1.2 to 0.3.
TEST_P(HardCase, ALaterInstabilityNamesTheDistanceAtItsStep) {
  TestSimulation collision(
      GetParam(), make_melt_config_from_file({"pair.params.0.r_cut=1.1"}),
      make_input_files({{}, {30, 30, 30}}, {{3, 9, 9}, {20, 20, 20}, {15, 9, 9}},
                       {{90, 0, 0}, {0, 0, 0}, {-90, 0, 0}}));
  EXPECT_THAT(
      [&] { collision.advance_to(20); },
      ThrowsMessage<UnstableError>(AllOf(HasSubstr("step 13: particle 0 "),
                                         HasSubstr("particle 2, is at a distance of 0.3;"))));
}

TEST_P(HardCase, ArgonInAnyUnits) {
  const Settings size{"system.lattice.cells=7"};
  const Thermo reduced = TestSimulation(GetParam(), melt(size)).run_to(50).measure();
  for (const auto [sigma, epsilon, mass] :
       {Vec3d{0.3405, 0.996, 39.948}, {3.405e-10, 1.654e-21, 6.634e-26}}) {
    for (const char* precision : {"fixed", "single"}) {
      SCOPED_TRACE(fmt::format("sigma {} in {}", sigma, precision));
      TestSimulation argon(
          GetParam(),
          melt(size +
               Settings{
                   fmt::format("compute.precision={}", precision),
                   fmt::format("system.lattice.density={}", 0.8442 / std::pow(sigma, 3)),
                   fmt::format("system.temperature={}", 1.44 * epsilon),
                   fmt::format("system.masses.A={}", mass),
                   fmt::format("pair.params=[{{types: [A, A], epsilon: {}, sigma: {}, r_cut: {}}}]",
                               epsilon, sigma, 2.5 * sigma),
                   fmt::format("integrate.dt={}", 0.005 * sigma * std::sqrt(mass / epsilon))}));
      EXPECT_THAT(argon.notes, ::testing::IsEmpty());
      const Thermo thermo = argon.run_to(50).measure();
      EXPECT_NEAR(thermo.temperature / epsilon, reduced.temperature, 1e-5);
      EXPECT_NEAR(thermo.pressure * std::pow(sigma, 3) / epsilon, reduced.pressure, 1e-3);
      EXPECT_LT(compute_relative_force_error(argon), 1e-4);
    }
  }
}

TEST(HardCaseInDouble, WhereFloatsWouldLoseAccuracy) {
  const Settings two{"system.lattice.cells=5", "system.fractions={A: 0.5, B: 0.5}"};
  const auto make_pair_settings = [](double epsilon, double sigma) {
    return Settings{
        fmt::format("pair.params=[{{types: [A, A], epsilon: 1, sigma: 1, r_cut: 2.5}}, "
                    "{{types: [A, B], epsilon: 1, sigma: 1, r_cut: 2.5}}, "
                    "{{types: [B, B], epsilon: {}, sigma: {}, r_cut: 2.5}}]",
                    epsilon, sigma)};
  };
  for (const Settings& settings :
       {two + make_pair_settings(1e-6, 1), two + make_pair_settings(0.01, 0.01),
        Settings{"system.lattice.cells=5", "integrate.dt=1e-8"}}) {
    TestSimulation simulation(Target::Cpu, melt(settings));
    EXPECT_THAT(simulation.notes, Contains(HasSubstr("running in precision double")));
    expect_oracle_forces(simulation.run_to(10));
  }
}

TEST_F(OnGpu, TilesFallBackToClassicWhereTheyDoNotFit) {
  for (const Settings& settings : {Settings{"system.lattice.cells=3"},
                                   {"system.lattice.cells=20", "pair.params.0.r_cut=12"}}) {
    TestSimulation simulation(Target::Tiled, melt(settings), {}, kBothFallBack);
    simulation.measure();
    EXPECT_EQ(simulation.get_backend().report().kernel_set, KernelSet::Classic);
    EXPECT_THAT(simulation.notes, Contains(HasSubstr("classic")));
  }
}

TEST_F(OnGpu, UserSpecifiedTilesThatDoNotFitGiveANote) {
  TestSimulation simulation(Target::Gpu, melt({"compute.launch.tiles=1"}));
  EXPECT_EQ(simulation.get_backend().report().kernel_set, KernelSet::Classic);
  EXPECT_THAT(simulation.notes, Contains(HasSubstr("with compute.launch.tiles, so the classic")));
}

TEST_F(OnGpu, AnOverflowFallsBackWithANote) {
  // The same 5,324 particles in the same box: first as a gas, then as a droplet within one halo.
  TestSimulation droplet(
      Target::Cpu, melt({"system.lattice={kind: fcc, cells: 11, density: 0.8, box_scale: 2}"}));
  for (const char* kernels : {"compute.kernels=tiled", "compute.kernels=auto"}) {
    SCOPED_TRACE(kernels);
    TestSimulation simulation(Target::Gpu,
                              melt({"system.lattice={kind: fcc, cells: 11, density: 0.1}",
                                    "compute.launch.tiles=3", kernels}));
    ASSERT_EQ(simulation.get_backend().report().kernel_set, KernelSet::Tiled);
    simulation.get_backend().load(droplet.get_start().state);
    expect_oracle_forces(simulation);
    EXPECT_EQ(simulation.get_backend().report().kernel_set, KernelSet::Classic);
    EXPECT_THAT(simulation.notes, Contains(HasSubstr("the tiled kernels do not fit")).Times(1));
  }
}

TEST_F(OnGpu, TheDefaultKernelsSuitTheCutoffAndTheBox) {
  for (const auto& [cells, r_cut, expected] : {std::tuple{20, 2.5, KernelSet::Tiled},
                                               {20, 5, KernelSet::Clustered},
                                               {20, 10, KernelSet::Clustered},
                                               {8, 6, KernelSet::Classic}}) {
    TestSimulation simulation(Target::Gpu, melt({fmt::format("system.lattice.cells={}", cells),
                                                 fmt::format("pair.params.0.r_cut={}", r_cut)}));
    simulation.measure();
    EXPECT_EQ(simulation.get_backend().report().kernel_set, expected) << cells << " " << r_cut;
    EXPECT_THAT(simulation.notes, ::testing::IsEmpty());
  }
}

}  // namespace
}  // namespace mdmini::testing
