#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "tests/engine/simulation.hpp"

namespace mdmini::testing {
namespace {

MDMINI_TEST_ON_EACH_TARGET(ExternalField);

constexpr double kBoxLength = 8;

template <class Energy>
InputFiles make_one_particle_input(Vec3i size, const Energy& energy, Vec3d at) {
  InputFiles files = make_input_files({{}, {kBoxLength, kBoxLength, kBoxLength}}, {at});
  FieldGrid& grid = files.field.emplace(FieldGrid{size, {}});
  for (int i = 0; i < size.product(); ++i) {
    grid.energy.push_back(energy(Vec3d{kBoxLength * (i % size.x) / size.x,
                                       kBoxLength * int(i / size.x % size.y) / size.y,
                                       kBoxLength * int(i / size.x / size.y) / size.z}));
  }
  return files;
}

Config make_field_config(const Settings& settings) {
  return make_melt_config_from_file(Settings{"field={file: field.h5}"} + settings);
}

double compute_wave_energy(Vec3d x) {
  const double k = 2 * M_PI / kBoxLength;
  return std::cos(k * x.x) * std::sin(2 * k * x.y) + 0.5 * std::cos(k * (x.z + x.x));
}

TEST_P(ExternalField, ForceIsTheNegativeEnergyGradient) {
  const Config config = make_field_config({"compute.precision=double", "field.strength.A=1.7"});
  const auto at = [&](Vec3d x) {
    return make_one_particle_input({9, 12, 7}, compute_wave_energy, x);
  };
  for (const Vec3d x : {Vec3d{0.31, 7.99, 4.2}, {7.9, 0.01, 0.0}, {3.3, 5.1, 7.7}}) {
    const Vec3d force = TestSimulation(GetParam(), config, at(x)).capture_frame().force[0];
    for (int axis = 0; axis < 3; ++axis) {
      const auto energy = [&](double shift) {
        Vec3d moved = x;
        moved[axis] += shift;
        return TestSimulation(GetParam(), config, at(moved)).measure().potential_energy;
      };
      // A central difference is exact for a quadratic. The error left is the resolution of the
      // energy sum over the shift: 2^-44 / 1e-4.
      EXPECT_NEAR(force[axis], (energy(-1e-4) - energy(1e-4)) / 2e-4, 1e-8);
    }
  }
}

TEST_P(ExternalField, ConvergesQuadraticallyInTheSpacing) {
  const Vec3d x{1.234, 6.5, 3.21};
  const auto error = [&](int nodes) {
    TestSimulation simulation(
        GetParam(), make_field_config({}),
        make_one_particle_input({nodes, nodes, nodes}, compute_wave_energy, x));
    return simulation.measure().potential_energy - compute_wave_energy(x);
  };
  EXPECT_NEAR(error(32) / error(64), 4, 0.2);
}

TEST_P(ExternalField, AStepDoesNotUndershootAndAnOffsetLosesNoPrecision) {
  const auto wall = [](Vec3d x) { return 1e7 + (x.x > 4.1 ? 1000 : 0); };
  const Config config = make_field_config({"integrate.dt=1e-3"});
  for (const double x : {3.3, 3.6, 3.9}) {
    TestSimulation simulation(GetParam(), config,
                              make_one_particle_input({16, 1, 1}, wall, {x, 1, 1}));
    const double t = std::max(0.0, (x - 3.75) / 0.5);  // the spline rises from 3.75 as t^2 / 2
    EXPECT_NEAR(simulation.measure().potential_energy, 1e7 + 500 * t * t, 1e-4);
  }
}

TEST_P(ExternalField, EnergyErrorInAPoreFallsAsDtSquared) {
  const auto error = [&](double dt) {
    TestSimulation simulation(
        GetParam(),
        builtin("pore.yaml",
                {"system.lattice.cells=[6,6,5]", "field.width=9", "pair.mode=xplor", "pair.r_on=2",
                 "integrate.thermostat=null", fmt::format("integrate.dt={}", dt)}));
    const double start = simulation.measure().conserved;
    const auto every = std::llround(0.02 / dt);
    std::vector<Thermo> rows;
    simulation.get_backend().advance(30 * every, every, rows);
    double sum = 0;
    for (const Thermo& row : rows) sum += (row.conserved - start) * (row.conserved - start);
    return std::sqrt(sum);
  };
  EXPECT_NEAR(error(0.005) / error(0.0025), 4, 0.4);
}

TEST(Pore, HoldsItsFluidBetweenTheWalls) {
  TestSimulation slit(Target::Cpu,
                      builtin("pore.yaml", {"system.lattice.cells=[4,7,4]",
                                            "field={shape: slit, axis: y, width: 9}"}));
  EXPECT_LT(slit.get_start().system.size(), 4U * 4 * 7 * 4);
  double farthest = 0;
  for (const Vec3d& position : slit.run_to(1000).capture_frame().position)
    farthest = std::max(farthest, std::abs(position.y));
  EXPECT_NEAR(farthest, 4.5 - 0.7, 0.2);  // the 9-3 wall is at kT near 0.7 sigma
}

TEST_F(OnGpu, TheHardwareFilterIsNearTheExactField) {
  const auto force = [](const char* filter) {
    const Config config =
        make_field_config({"compute.precision=single", fmt::format("field.filter={}", filter)});
    return TestSimulation(
               Target::Tiled, config,
               make_one_particle_input({32, 32, 32}, compute_wave_energy, {1.234, 6.5, 3.21}))
        .capture_frame()
        .force[0];
  };
  const Vec3d error = force("hardware") - force("exact");
  EXPECT_NE(error.x, 0);
  // Filter weights are accurate to 1/512, and a gradient component combines two differences of up
  // to pi / 2 per unit length.
  for (int axis = 0; axis < 3; ++axis) EXPECT_LT(std::abs(error[axis]), 12 * M_PI / 2 / 512);
}

TEST_F(OnGpu, AGridTooLargeForATextureIsRejectedWithTheLimit) {
  const InputFiles files = make_one_particle_input({30000, 1, 1}, compute_wave_energy, {1, 1, 1});
  EXPECT_THAT([&] { TestSimulation(Target::Tiled, make_field_config({}), files); },
              ::testing::ThrowsMessage<MachineError>(::testing::HasSubstr("hold at most")));
}

}  // namespace
}  // namespace mdmini::testing
