// Tests that need a CUDA build. Those of tile and cluster shapes need no GPU.
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "cuda/tuning/kernel_config.hpp"
#include "tests/engine/simulation.hpp"

namespace mdmini::testing {

bool compute_reciprocals_on_gpu(float* values, std::uint32_t count);

namespace {

TEST_F(OnGpu, TheReciprocalIsCorrectlyRoundedForEveryMantissa) {
  constexpr std::uint32_t kCount = 1U << 23;
  for (const int exponent : {-9, 0, 3, 20}) {
    const auto get_value = [&](std::uint32_t i) {
      return std::ldexp(float(kCount + i), exponent - 23);
    };
    std::vector<float> values(kCount);
    for (std::uint32_t i = 0; i < kCount; ++i) values[i] = get_value(i);
    ASSERT_TRUE(compute_reciprocals_on_gpu(values.data(), kCount));
    for (std::uint32_t i = 0; i < kCount; ++i)
      ASSERT_EQ(values[i], 1 / get_value(i)) << get_value(i);
  }
}

/// Calls check(problem, skin) on random boxes, densities and cutoffs.
template <class Check>
void for_each_random_problem(KernelSet set, double max_r_cut, int draws, const Check& check) {
  std::mt19937_64 random(1);
  const auto draw_log_uniform = [&](double low, double high) {
    return low * std::pow(high / low, double(random() >> 11) * 0x1p-53);
  };
  for (int draw = 0; draw < draws && !::testing::Test::HasFatalFailure(); ++draw) {
    const double r_cut = draw_log_uniform(1.1, max_r_cut);
    const double skin = draw_log_uniform(0.05, 1);
    const double density = draw_log_uniform(0.01, 1.3);
    const Vec3d box_lengths{draw_log_uniform(2 * r_cut, 900), draw_log_uniform(2 * r_cut, 200),
                            draw_log_uniform(2 * r_cut, 200)};
    const std::size_t shared = draw % 2 == 0 ? 49152 : 232448;
    const auto particles = std::size_t(density * box_lengths.product()) + 1;
    check(
        cuda::TuningProblem{
            particles, box_lengths, r_cut, density, 16, set, {}, 80, shared, 233472},
        skin);
  }
}

TEST(Tiles, HoldEveryNeighborAndFitTheFormatAndTheGpu) {
  int shapes = 0;
  for_each_random_problem(
      KernelSet::Tiled, 6, 150, [&](const cuda::TuningProblem& problem, double skin) {
        for (const cuda::KernelConfig& config : cuda::rank_kernel_configs(problem, skin)) {
          if (config.set != KernelSet::Tiled) break;
          ++shapes;
          const kernels::TileShape& shape = config.shape;
          for (int axis = 0; axis < 3; ++axis) {
            const double width =
                problem.box_lengths[axis] / (shape.tiles[axis] * shape.cells[axis]);
            ASSERT_GE((axis == 0 ? shape.halo_cells : 2) * width, problem.r_cut + skin);
            const double length = problem.box_lengths[axis];
            const double staged = shape.get_staged_cells()[axis] * width;
            ASSERT_LE(staged, 32 - skin);
            ASSERT_EQ(shape.tiles[axis] % shape.folds[axis], 0);
            // Each particle may move a skin before the lists are rebuilt.
            if (shape.folds[axis] > 1) {
              ASSERT_LT(staged + 2 * skin, length / shape.folds[axis]);
            } else if (staged > length * (1 + 1e-12)) {
              ASSERT_TRUE(shape.has_images(axis));
              ASSERT_LT(staged + 2 * skin, 2 * length);
              ASSERT_GT(length, std::max(2 * (problem.r_cut + skin), 4 * skin));
              ASSERT_LT(length, 16);
            }
          }
          const std::size_t halo = problem.get_halo_limit(shape);
          for (const bool has_tensor_cores : {false, true}) {
            const cuda::ListBuild build =
                problem.choose_list_build(shape, skin, halo, has_tensor_cores);
            ASSERT_TRUE(has_tensor_cores || !build.uses_tensor_cores());
            ASSERT_GE(build.block, 64);
            ASSERT_LE(build.block, 1024);
            ASSERT_LE(build.get_shared_bytes(shape, halo) + 8000, problem.shared_per_block);
          }
          ASSERT_LT(problem.estimate_halo_size(shape), 4080);
        }
      });
  EXPECT_GT(shapes, 1000);
}

/// A liquid in a cube of 40 sigma, on an H100.
cuda::TuningProblem make_liquid(std::optional<KernelSet> set, std::size_t particle_count = 51200) {
  return {particle_count, {40, 40, 40}, 2.5, 0.8, 16, set, {}, 132, 232448, 233472};
}

std::string get_fallback_note(const cuda::TuningProblem& problem) {
  return cuda::describe_fallback(problem, cuda::rank_kernel_configs(problem, 0.4).front().set)
      .value_or("");
}

TEST(Tiles, FitADiluteSystemOnRequest) {
  for (int quarters = 32; quarters < 160; ++quarters) {
    const double length = quarters / 4.0;
    const cuda::TuningProblem problem{
        2,   {length, 20, 20}, 2.5,   2 / (400 * length), 16, KernelSet::Tiled, {},
        132, 232448,           233472};
    EXPECT_EQ(cuda::rank_kernel_configs(problem, 0.4).front().set, KernelSet::Tiled) << length;
  }
}

TEST(Tiles, FillTheirBlocksInADropletAndAVapor) {
  for (const auto& [count, length, density] :
       {std::tuple{32000U, 171.0, 0.8}, {108000U, 278.5, 0.005}}) {
    cuda::TuningProblem problem = make_liquid(std::nullopt, count);
    problem.box_lengths = {length, length, length};
    problem.density = density;
    const cuda::KernelConfig config = cuda::rank_kernel_configs(problem, 0.4).front();
    ASSERT_EQ(config.set, KernelSet::Tiled);
    EXPECT_GT(count / config.shape.get_block_counts().product(), 50U) << density;
  }
}

TEST(Tiles, FitATinyBox) {
  cuda::TuningProblem problem = make_liquid(std::nullopt, 256);
  problem.box_lengths = {6.72, 6.72, 6.72};
  const cuda::KernelConfig config = cuda::rank_kernel_configs(problem, 0.4).front();
  EXPECT_EQ(config.set, KernelSet::Tiled);
  // Slow rebuilds call for a larger skin, but two list radii must fit in the box.
  const double skin = cuda::predict_skin(problem, config, 1e-6, 1e-4);
  EXPECT_GT(skin, 0.5);
  EXPECT_LT(2 * (2.5 + skin), 6.72);
}

TEST(FallbackNote, FollowsAnOverflowOfTheRequestedSet) {
  for (const KernelSet set : {KernelSet::Tiled, KernelSet::Clustered}) {
    cuda::TuningProblem problem = make_liquid(set, 5000);
    ASSERT_EQ(get_fallback_note(problem), "");
    problem.learn_from_overflow(cuda::rank_kernel_configs(problem, 0.4).front(),
                                {20000, 5001, 0, 0});
    EXPECT_EQ(problem.requested_set, set);
    EXPECT_EQ(get_fallback_note(problem),
              "the " + std::string(to_string(set)) +
                  " kernels do not fit this box, density and cutoff, so the classic kernels run");
  }
}

TEST(FallbackNote, NeedsUserSpecifiedTilesUnderAuto) {
  cuda::TuningProblem problem = make_liquid(std::nullopt);
  problem.user_launch.tiles = {7, 7, 7};
  EXPECT_EQ(get_fallback_note(problem), "");
  problem.user_launch.tiles = {1, 1, 1};
  EXPECT_THAT(get_fallback_note(problem),
              ::testing::HasSubstr("with compute.launch.tiles, so the classic"));
  problem.user_launch.tiles.reset();
  problem.box_lengths = {5, 5, 5};
  EXPECT_EQ(cuda::rank_kernel_configs(problem, 0.4).front().set, KernelSet::Classic);
  EXPECT_EQ(get_fallback_note(problem), "");
}

TEST(Clusters, CoverEveryNeighborOnceAndFitTheFormat) {
  int shapes = 0;
  for_each_random_problem(
      KernelSet::Clustered, 16, 3000, [&](const cuda::TuningProblem& problem, double skin) {
        const cuda::KernelConfig config = cuda::rank_kernel_configs(problem, skin).front();
        if (config.set != KernelSet::Clustered) return;
        ++shapes;
        const kernels::ClusterShape& shape = config.clusters;
        const Vec3i extent{shape.max_span + 1, 1, 1};
        for (int axis = 0; axis < 3; ++axis) {
          const double width = problem.box_lengths[axis] / shape.cells[axis];
          const int stencil = Vec3i{int(std::ceil((problem.r_cut + skin) / width)), shape.stencil_y,
                                    shape.stencil_z}[axis];
          ASSERT_GE(extent[axis], 1);
          ASSERT_GE(stencil * width, problem.r_cut + skin);
          ASSERT_LE(extent[axis] + 2 * stencil, shape.cells[axis]);
          // Each particle may move a skin before the lists are rebuilt.
          ASSERT_LT(extent[axis] * width + 2 * skin + problem.r_cut,
                    std::min(16.0, problem.box_lengths[axis] / 2));
        }
      });
  EXPECT_GT(shapes, 1500);
}

}  // namespace
}  // namespace mdmini::testing
