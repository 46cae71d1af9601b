// Starts, thermostats and fields far from the melt, against closed-form results.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <random>

#include "tests/engine/simulation.hpp"

namespace mdmini::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Dynamics : public OnEachTarget {};
INSTANTIATE_TEST_SUITE_P(On, Dynamics, ::testing::Values(Target::Cpu, Target::Gpu),
                         [](const auto& info) { return info.index == 0 ? "cpu" : "gpu"; });

const Settings kCrystal{"system.lattice={kind: fcc, cells: 4, density: 1.05}"};

/// A frame as the contents of a starting file.
InputFiles make_start(TestSimulation& simulation, const Frame& frame) {
  InputFiles files = make_input_files(simulation.get_start().system.composition.box, {});
  files.start->composition = simulation.get_start().system.composition;
  files.start->frame = frame;
  return files;
}

/// 512 particles on a cubic grid, each with a normal velocity of this scale.
InputFiles make_gas(double side, double speed) {
  std::mt19937_64 random(1);
  std::normal_distribution normal(0.0, speed);
  std::vector<Vec3d> positions;
  std::vector<Vec3d> velocities;
  for (int i = 0; i < 512; ++i) {
    positions.push_back(Vec3i{i % 8, i / 8 % 8, i / 64}.as<double>() * (side / 8));
    velocities.push_back({normal(random), normal(random), normal(random)});
  }
  return make_input_files({{}, {side, side, side}}, positions, velocities);
}

double get_mean_squared_displacement(const Frame& from, const Frame& to, double side) {
  double sum = 0;
  for (std::size_t i = 0; i < from.position.size(); ++i) {
    sum += norm2(to.position[i] - from.position[i] +
                 (to.image[i] - from.image[i]).as<double>() * side);
  }
  return sum / double(from.position.size());
}

double get_mean_temperature(TestSimulation& simulation, std::int64_t from, std::int64_t to) {
  std::vector<Thermo> rows;
  simulation.run_to(from).get_backend().advance(to, 5, rows);
  double sum = 0;
  for (const Thermo& row : rows) sum += row.temperature;
  return sum / double(rows.size());
}

// The Ornstein-Uhlenbeck process, from thermal velocities, with kT = m = gamma = 1.
TEST_P(Dynamics, ChainedLangevinRunsDiffuseAsOneRunDoes) {
  const Config config =
      make_melt_config_from_file({"integrate.thermostat={kind: langevin, kT: 1, gamma: 1}"});
  InputFiles files = make_gas(100, 1);
  Frame first = files.start->frame;
  first.image.resize(first.position.size());
  for (int leg = 0; leg < 10; ++leg) {
    TestSimulation simulation(GetParam(), config, files);
    files = make_start(simulation, simulation.run_to(200).capture_frame());
  }
  const double expected = 6 * (10 - 1 + std::exp(-10.0));
  EXPECT_NEAR(get_mean_squared_displacement(first, files.start->frame, 100), expected,
              4 * std::sqrt(2.0 / (3 * 512)) * expected);
}

TEST_P(Dynamics, ChainedRunsSampleTheCanonicalTemperature) {
  constexpr int kLegCount = 100;
  const double expected_deviation = 0.9 * std::sqrt(2.0 / (3 * 512 - 3));
  const Config config = make_melt_config_from_file({"integrate.thermostat={kind: bussi, kT: 0.9}"});
  InputFiles files = make_gas(100, 1);
  double sum = 0;
  double sum_of_squares = 0;
  for (int leg = 0; leg < kLegCount; ++leg) {
    TestSimulation simulation(GetParam(), config, files);
    files = make_start(simulation, simulation.run_to(3).capture_frame());
    const double excess = simulation.measure().temperature - 0.9;
    sum += excess;
    sum_of_squares += excess * excess;
  }
  const double mean = sum / kLegCount;
  EXPECT_NEAR(mean, 0, 4 * expected_deviation / std::sqrt(kLegCount));
  EXPECT_NEAR(std::sqrt(sum_of_squares / kLegCount - mean * mean), expected_deviation,
              4 * expected_deviation / std::sqrt(2 * kLegCount));
}

TEST(StartKey, FollowsTheStateAndNotThePrecision) {
  const auto draw = [](const InputFiles& files, const char* precision) {
    const Config config = make_melt_config_from_file({"system.temperature=1", precision});
    return TestSimulation(Target::Cpu, config, files).get_start().state.velocity;
  };
  InputFiles files = make_gas(100, 1);
  const auto velocities = draw(files, "compute.precision=fixed");
  EXPECT_TRUE(draw(files, "compute.precision=double") == velocities);
  files.start->frame.position[300].y += 1e-3;
  EXPECT_NE(draw(files, "compute.precision=fixed")[0].x, velocities[0].x);
}

// In a harmonic crystal, half of the starting kinetic energy becomes potential.
TEST_P(Dynamics, AColdCrystalDoesNotHeat) {
  for (const auto& [kT, precision] :
       {std::pair{1e-8, Precision::Double}, {2e-4, Precision::Fixed}}) {
    TestSimulation simulation(GetParam(),
                              melt(kCrystal + Settings{fmt::format("system.temperature={}", kT)}));
    EXPECT_EQ(simulation.get_start().system.precision, precision);
    EXPECT_NEAR(get_mean_temperature(simulation, 1000, 4000), kT / 2, 0.01 * kT / 2);
  }
}

TEST(Resolution, OfAStartAtRestFollowsItsForces) {
  TestSimulation lattice(
      Target::Cpu, melt(kCrystal + Settings{"system.temperature=0", "compute.precision=double"}));
  for (const auto& [displacement, precision] :
       {std::pair{0.0, Precision::Fixed}, {1e-5, Precision::Double}, {0.05, Precision::Fixed}}) {
    Frame frame = lattice.capture_frame();
    std::mt19937_64 random(1);
    for (Vec3d& at : frame.position) at.x += displacement * std::normal_distribution()(random);
    TestSimulation simulation(Target::Cpu, make_melt_config_from_file({}),
                              make_start(lattice, frame));
    EXPECT_EQ(simulation.get_start().system.precision, precision) << displacement;
  }
}

TEST_P(Dynamics, ASlowGasInALargeBoxMoves) {
  for (const double speed : {1e-4, 0.02}) {
    TestSimulation simulation(GetParam(), make_melt_config_from_file({}), make_gas(2000, speed));
    const Frame first = simulation.capture_frame();
    const double expected = 2 * simulation.measure().kinetic_energy / 512;  // at t = 1
    EXPECT_THAT(simulation.notes, Contains(HasSubstr("running in precision double")));
    EXPECT_NEAR(get_mean_squared_displacement(first, simulation.run_to(200).capture_frame(), 2000),
                expected, 0.01 * expected);
  }
}

TEST_P(Dynamics, AWeakLangevinDragIsExact) {
  for (const double coupling : {1e-8, 5e-8, 1e-6, 1.1e-5}) {
    const std::string thermostat =
        fmt::format("integrate.thermostat={{kind: langevin, kT: 0, gamma: {}}}", coupling / 0.005);
    TestSimulation simulation(GetParam(), make_melt_config_from_file({thermostat}),
                              make_gas(1000, 1));
    const double before = simulation.measure().kinetic_energy;
    const double after = simulation.run_to(1000).measure().kinetic_energy;
    EXPECT_EQ(simulation.get_start().system.precision == Precision::Fixed, coupling > 1e-5);
    EXPECT_NEAR(std::log(before / after) / 2000, coupling, 0.01 * coupling);
  }
}

// U = A cos(k x) gives the impulse A k sin(k x) t to a particle that has hardly moved.
TEST_P(Dynamics, ADiluteGasFeelsAWeakField) {
  constexpr double kSide = 1000;
  constexpr double kWaveNumber = 2 * std::numbers::pi / kSide;
  for (const double amplitude : {0.01, 1e-4}) {
    InputFiles files = make_gas(kSide, 1);
    files.field = FieldGrid{{64, 1, 1}, {}};
    for (int i = 0; i < 64; ++i) {
      files.field->energy.push_back(amplitude * std::cos(kWaveNumber * kSide * i / 64));
    }
    TestSimulation simulation(GetParam(), make_melt_config_from_file({"field={file: wave.h5}"}),
                              files);
    const Frame before = simulation.capture_frame();
    const Frame after = simulation.run_to(100).capture_frame();
    const double max_impulse = amplitude * kWaveNumber * 0.5;
    for (std::size_t i = 0; i < 512; ++i) {
      ASSERT_NEAR(after.velocity[i].x - before.velocity[i].x,
                  max_impulse * std::sin(kWaveNumber * before.position[i].x), 0.01 * max_impulse);
    }
  }
}

TEST_P(Dynamics, RescalingRemovesNetMomentumAndNveKeepsIt) {
  TestSimulation liquid(Target::Cpu, melt({"system.lattice.cells=5"}));
  Frame frame = liquid.capture_frame();
  for (Vec3d& velocity : frame.velocity) velocity.x += 1;
  for (const auto& [thermostat, expected_drift, note] :
       {std::tuple{"{kind: bussi, kT: 1, tau: 0.1}", 0.0, "It is removed"},
        {"{kind: mttk, kT: 1, tau: 0.1}", 0.0, "It is removed"},
        {"null", 1.0, "It is kept"}}) {
    TestSimulation simulation(
        GetParam(),
        make_melt_config_from_file({fmt::format("integrate.thermostat={}", thermostat)}),
        make_start(liquid, frame));
    double drift = 0;
    for (const Vec3d& velocity : simulation.run_to(100).capture_frame().velocity)
      drift += velocity.x / 500;
    EXPECT_NEAR(drift, expected_drift, 1e-5) << thermostat;
    EXPECT_THAT(simulation.notes, Contains(HasSubstr(note)));
  }
  EXPECT_THAT(TestSimulation(Target::Cpu, make_melt_config_from_file({}),
                             make_start(liquid, liquid.capture_frame()))
                  .notes,
              IsEmpty());
}

TEST_P(Dynamics, RescalingHeatsAStartWithNoThermalMotion) {
  TestSimulation lattice(Target::Cpu, melt(kCrystal + Settings{"system.temperature=0"}));
  Frame translating = lattice.capture_frame();
  for (Vec3d& velocity : translating.velocity) velocity = {0.3, 0.1, 0};
  for (const char* kind : {"bussi", "mttk"}) {
    const Settings thermostat{
        fmt::format("integrate.thermostat={{kind: {}, kT: 1, tau: 0.1}}", kind)};
    for (const Settings& start : {kCrystal + Settings{"system.temperature=0"},
                                  kCrystal + Settings{"system.temperature=1e-30"},
                                  Settings{"system={file: translating.gsd}"}}) {
      InputFiles files = start.size() == 1 ? make_start(lattice, translating) : InputFiles{};
      TestSimulation simulation(GetParam(), melt(start + thermostat), std::move(files));
      EXPECT_NEAR(get_mean_temperature(simulation, 400, 1000), 1, 0.1) << kind << start.back();
    }
  }
}

// The spacing puts many pairs exactly at the cutoff, where the force jumps.
TEST_P(Dynamics, PairsAtTheCutoffActOnBothParticlesOrNeither) {
  for (const char* precision : {"compute.precision=single", "compute.precision=double"}) {
    TestSimulation simulation(
        GetParam(), melt({"system.lattice={kind: sc, cells: [17, 19, 23], density: 0.6}", precision,
                          fmt::format("pair.params.0.r_cut={}", 2 / std::cbrt(0.6))}));
    Vec3d total{};
    for (const Vec3d& force : simulation.capture_frame().force) total = total + force;
    EXPECT_LT(std::sqrt(norm2(total)), 0.005) << precision;  // one such pair has 0.056
    if (GetParam() != Target::Cpu) {
      EXPECT_EQ(simulation.get_backend().report().kernel_set, KernelSet::Tiled);
    }
  }
}

}  // namespace
}  // namespace mdmini::testing
