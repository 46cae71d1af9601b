// Random systems against an all-pairs sum.
#include <fmt/format.h>

#include <cmath>

#include "tests/engine/simulation.hpp"

namespace mdmini::testing {
namespace {

MDMINI_TEST_ON_EACH_TARGET(RandomSystem);

Config make_random_config(Target target, int seed) {
  RandomSource random(seed);
  Config config;
  config.system.seed = seed;
  config.system.temperature = random.draw_uniform(0.2, 3);
  config.pair.mode = static_cast<PairMode>(random.draw_index(3));
  config.pair.tail_correction = config.pair.mode == PairMode::None && random.draw_index(2) == 0;
  config.integrate.dt = 0.003;

  const int types = std::array{1, 1, 2, 2, 3, 17}.at(random.draw_index(6));
  const double max_r_cut = random.draw_uniform(1.2, 3.6);
  for (int a = 0; a < types; ++a) {
    config.system.fractions[fmt::format("T{}", a)] = 1.0 / types;
    config.system.masses[fmt::format("T{}", a)] = random.draw_uniform(0.5, 4);
    for (int b = 0; b <= a; ++b) {
      PairParams params{random.draw_uniform(0.3, 1.5), random.draw_uniform(0.8, 1),
                        random.draw_uniform(0.7, 1) * max_r_cut};
      if (config.pair.mode == PairMode::Xplor)
        params.r_on = random.draw_uniform(0.5, 1.1) * params.r_cut;
      if (a != b && random.draw_index(8) == 0) params.epsilon = 0;
      config.pair.params.push_back({{fmt::format("T{}", a), fmt::format("T{}", b)}, params});
    }
  }

  LatticeConfig& lattice = config.system.lattice.emplace();
  const int kind = random.draw_index(3);
  lattice.kind = static_cast<LatticeKind>(kind);
  lattice.density = std::exp(random.draw_uniform(std::log(0.03), std::log(1.0)));
  const double cell = std::cbrt((1 << kind) / lattice.density);
  for (int axis = 0; axis < 3; ++axis) {
    lattice.cells[axis] = 1 + random.draw_index(kind == 2 ? 10 : 14);
    const double vacuum = random.draw_index(4) == 0 ? random.draw_uniform(1, 2.5) : 1;
    lattice.box_scale[axis] = std::max(vacuum, 2.0001 * max_r_cut / (cell * lattice.cells[axis]));
  }

  if (const int thermostat_index = random.draw_index(5); thermostat_index < 3) {
    config.integrate.thermostat = {static_cast<ThermostatKind>(thermostat_index),
                                   random.draw_uniform(0.5, 2), 0.2, 2};
  }
  if (random.draw_index(3) == 0) config.field.emplace().strength["T0"] = random.draw_uniform(-1, 2);
  config.compute.skin = random.draw_uniform(0.02, 0.8);
  config.compute.launch.threads_per_atom = 1 << random.draw_index(4);
  config.compute.launch.pair_check = random.draw_index(3) != 0;

  // The engine's limits on a box grow with the cutoff and the skin.
  const double min_length = widen_box(target, {}, max_r_cut, *config.compute.skin).x;
  for (int axis = 0; axis < 3; ++axis) {
    lattice.cells[axis] = std::max(lattice.cells[axis],
                                   int(std::ceil(min_length / (cell * lattice.box_scale[axis]))));
  }
  return config;
}

InputFiles make_random_field(int seed) {
  RandomSource random(seed);
  FieldGrid grid{{1 + random.draw_index(9), 1 + random.draw_index(9), 1 + random.draw_index(9)},
                 {}};
  for (int i = 0; i < grid.size.product(); ++i) grid.energy.push_back(random.draw_uniform(-2, 2));
  return {std::nullopt, grid};
}

TEST_P(RandomSystem, AgreesWithAnAllPairsSum) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Config config = make_random_config(GetParam(), seed);
    expect_every_pair(GetParam(), config, 60, make_random_field(seed));
    config.compute.precision = seed % 2 == 0 ? Precision::Double : Precision::Single;
    expect_oracle_forces(TestSimulation(GetParam(), config, make_random_field(seed)).run_to(60));
    if (HasFailure()) return;
  }
}

TEST_P(RandomSystem, ReloadedAtAnyStepKeepsItsHash) {
  for (int seed = 100; seed < 125; ++seed) {
    const Config config = make_random_config(GetParam(), seed);
    TestSimulation reloaded(GetParam(), config, make_random_field(seed));
    reloaded.get_backend().load(
        reloaded.run_to(1 + seed % 37).get_backend().capture(false)().state);
    TestSimulation uninterrupted(Target::Cpu, config, make_random_field(seed));
    ASSERT_EQ(reloaded.run_to(50).compute_hash(), uninterrupted.run_to(50).compute_hash())
        << "seed " << seed;
    ASSERT_EQ(reloaded.measure().conserved, uninterrupted.measure().conserved) << "seed " << seed;
  }
}

}  // namespace
}  // namespace mdmini::testing
