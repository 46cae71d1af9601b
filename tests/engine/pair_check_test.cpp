// Lists that are kept beyond half the skin must still miss no pair.
#include "physics/neighbor/pair_check.hpp"

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "model/reduced_system.hpp"
#include "tests/engine/simulation.hpp"

namespace mdmini::testing {
namespace {

MDMINI_TEST_ON_EACH_TARGET(PairCheck);

constexpr double kCutoff = 2.5;

double draw_uniform(std::mt19937& random, double low, double high) {
  return std::uniform_real_distribution(low, high)(random);
}

/// A random vector of `length`, biased towards `bias`.
Vec3d draw_vector(std::mt19937& random, double length, Vec3d bias = {}) {
  std::normal_distribution<double> normal;
  const Vec3d v = Vec3d{normal(random), normal(random), normal(random)} + bias;
  return v * (length / std::sqrt(norm2(v)));
}

TEST(CandidateCells, ContainEveryUnlistedNeighbor) {
  std::mt19937 random(1);
  const Vec3d box_lengths{9, 23, 70};
  const ReducedSystem<Fixed> reduced(
      TestSimulation(Target::Cpu, make_melt_config_from_file({}),
                     make_input_files({{}, box_lengths}, {{0, 0, 0}, {2, 2, 2}}))
          .get_start()
          .system);
  // Much finer than a real grid, so that rounding to cells hides no error in the search bounds.
  const CellGrid grid{{900, 700, 1000}, {1, 3, 7}};
  int partners = 0;
  for (int draw = 0; draw < 200'000; ++draw) {
    const double skin = draw_uniform(random, 0.05, 1.2);
    StepParameters<Fixed> parameters = reduced.get_parameters();
    reduced.set_skin(skin, true, parameters);
    const double distance = skin * draw_uniform(random, 0.5, 1);
    const Vec3d displacement = draw_vector(random, distance);
    const Vec3d initial_separation = draw_vector(
        random, kCutoff + skin * draw_uniform(random, 1, 1.3), displacement * (3 / distance));
    if (std::sqrt(norm2(initial_separation - displacement)) >= kCutoff + distance)
      continue;  // beyond the search radius
    ++partners;

    Coord3<Fixed> at{};
    Coord3<Fixed> partner{};
    for (int axis = 0; axis < 3; ++axis) {
      at[axis] = random();
      partner[axis] = at[axis] + std::llround((initial_separation - displacement)[axis] /
                                              box_lengths[axis] * 0x1p32);
    }
    const CellBlock block = find_candidate_cells(parameters, grid, at, displacement.as<float>());
    for (int axis = 0; axis < 3; ++axis) {
      const int size = grid.size[axis];
      ASSERT_LE(block.span[axis], size);
      ASSERT_LT((grid.get_cell(partner)[axis] - block.first[axis] + size) % size, block.span[axis])
          << "draw " << draw;
    }
  }
  EXPECT_GT(partners, 50'000);
}

TEST_P(PairCheck, DetectsAPairThatStartsJustBeyondTheListRadius) {
  int interacting_count = 0;
  for (int seed = 0; seed < 150; ++seed) {
    std::mt19937 random(seed);
    const double skin = draw_uniform(random, 0.1, 0.9);
    const Vec3d box_lengths{draw_uniform(random, 7, 40), draw_uniform(random, 7, 40),
                            draw_uniform(random, 7, 40)};
    const Vec3d first = draw_vector(random, 40);
    const Vec3d separation =
        draw_vector(random, kCutoff + skin * draw_uniform(random, 1.001, 1.05));
    const Vec3d velocity = draw_vector(random, skin * draw_uniform(random, 4, 8), separation * 2.0);
    const InputFiles files = make_input_files(
        {{}, widen_box(GetParam(), box_lengths, kCutoff, skin)}, {first, first + separation},
        {velocity, draw_vector(random, skin * draw_uniform(random, 1, 8), separation * -2.0)});
    const Config config = make_melt_config_from_file(
        {fmt::format("compute={{skin: {}, launch: {{lookout: true}}}}", skin)});
    TestSimulation reference(Target::AllPairs, config, files);
    ASSERT_EQ(TestSimulation(GetParam(), config, files).run_to(40).compute_hash(),
              reference.run_to(40).compute_hash())
        << "seed " << seed;
    interacting_count += int(reference.measure().potential_energy < 0);
  }
  EXPECT_GT(interacting_count, 100);
}

TEST_P(PairCheck, ExtendsListLifetimeByHalfWithTheSameHash) {
  const auto run = [](const std::string& pair_check) {
    TestSimulation simulation(GetParam(), melt({"system.lattice.cells=9", "compute.skin=0.3",
                                                "compute.launch.lookout=" + pair_check}));
    simulation.run_to(400);
    return std::pair(simulation.get_backend().report().rebuilds, simulation.compute_hash());
  };
  const auto [with, hash_with] = run("true");
  const auto [without, hash_without] = run("false");
  EXPECT_EQ(hash_with, hash_without);
  EXPECT_LT(1.5 * double(with), double(without));
}

}  // namespace
}  // namespace mdmini::testing
