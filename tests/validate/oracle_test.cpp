#include "validate/oracle/oracle.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "config/load.hpp"
#include "io/files.hpp"
#include "tests/validate/cpu_backends.hpp"
#include "validate/checks/cases.hpp"

namespace mdmini::validate {
namespace {

TEST(Oracle, TwoAtomsAcrossAFaceAtSigma) {
  System system;
  system.composition = {{{0, 0, 0}, {10, 10, 10}}, {"A"}, {1}, {0, 0}};
  system.pairs = {{3, 2, 4}};
  Frame frame;
  frame.position = {{0.5, 5, 5}, {8.5, 5, 5}};
  const OracleResult sums = compute_oracle(system, frame);
  EXPECT_DOUBLE_EQ(sums.force[0].x, 24 * 3 / 2.0);
  EXPECT_DOUBLE_EQ(sums.force[1].x, -24 * 3 / 2.0);
  EXPECT_DOUBLE_EQ(sums.pair_energy, 0);
  EXPECT_DOUBLE_EQ(sums.virial[0], 24 * 3);
  EXPECT_EQ(sums.pairs, 2);
}

TEST(Oracle, ForceIsTheNegativeEnergyGradient) {
  const TestSystem test =
      make_test_system(get_stage_case("langevin_field"), {make_cpu_backends(), {}});
  const Frame frame = test.make_frame(test.start);
  const std::vector<Vec3d> force = compute_oracle(test.system, frame).force;
  std::mt19937 random(1);
  for (int draw = 0; draw < 30; ++draw) {
    const std::uint32_t i = random() % test.system.size();
    const auto energy_after = [&](double move) {
      Frame moved = frame;
      moved.position[i][draw % 3] += move;
      const OracleResult own = compute_oracle(test.system, moved, {{i}});
      return 2 * own.pair_energy + own.field_energy;
    };
    EXPECT_NEAR(force[i][draw % 3], (energy_after(-1e-6) - energy_after(1e-6)) / 2e-6, 1e-6);
  }
}

TEST(Oracle, ALinearFieldHasAUniformForce) {
  System system;
  system.composition = {{{-4, 0, 0}, {8, 8, 8}}, {"A"}, {1}, {0}};
  system.pairs = {{}};
  system.field = Field{{{8, 1, 1}, {0, 1, 2, 3, 4, 5, 6, 7}}, {2}};
  Frame frame;
  frame.position = {{-0.7, 1, 2}};
  const OracleResult sums = compute_oracle(system, frame);
  EXPECT_NEAR(sums.field_energy, 2 * 3.3, 1e-14);
  EXPECT_NEAR(sums.force[0].x, -2, 1e-14);
  EXPECT_NEAR(sums.force[0].y, 0, 1e-14);
}

/// NIST's sample configurations are not the project's to ship. Its table has five digits, and the
/// columns beside them are all-pairs sums that round to those.
TEST(Nist, EightConfigurationCases) {
  const std::filesystem::path directory = "../shared/reference/nist";
  std::ifstream table(directory / "expected.csv");
  if (!table) GTEST_SKIP() << "NIST's files are not in " << directory;
  std::string line;
  std::getline(table, line);
  int cases = 0;
  for (; std::getline(table, line); ++cases) {
    SCOPED_TRACE(line);
    std::replace(line.begin(), line.end(), ',', ' ');
    std::string file;
    double n, side, r_cut, published, energy, virial, tail, tail_pressure, pairs;
    std::istringstream row(line);
    row >> file >> n >> side >> r_cut >> published >> energy >> published >> virial >> published >>
        tail >> tail_pressure >> pairs;
    ASSERT_TRUE(row);
    const double pressure = virial / (3 * side * side * side) + tail_pressure;
    const Snapshot start = io::read_snapshot((directory / file).replace_extension(".data"), 0);

    for (const char* precision : {"double", "fixed", "single"}) {
      const Config config = parse_config(
          "{system: {file: f}, integrate: {dt: 0.005, steps: 0}}", "nist", ".",
          {"pair.tail_correction=true", fmt::format("compute.precision={}", precision),
           fmt::format("pair.params=[{{types: ['1', '1'], epsilon: 1, sigma: 1, r_cut: {}}}]",
                       r_cut)});
      const TestSystem test(make_cpu_backends(), config,
                            prepare(config, {start, {}}, [](const std::string&) {}));
      const OracleResult sums = compute_oracle(test.system, start.frame);
      EXPECT_NEAR(sums.pair_energy / energy, 1, 1e-10);
      EXPECT_NEAR(sums.tail_energy / tail, 1, 1e-10);
      EXPECT_NEAR(sums.pressure() / pressure, 1, 1e-10);
      EXPECT_EQ(sums.pairs, 2 * pairs);

      const double tolerance = test.system.precision == Precision::Double ? 1e-10 : 1e-5;
      const Thermo engine = test.make_tested().measure();
      EXPECT_NEAR(engine.potential_energy / (energy + tail), 1, tolerance) << precision;
      EXPECT_NEAR(engine.pressure, pressure, tolerance) << precision;
    }
  }
  EXPECT_EQ(cases, 8);
}

}  // namespace
}  // namespace mdmini::validate
