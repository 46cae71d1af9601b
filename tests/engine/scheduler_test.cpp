// Scheduling, overflow recovery and tuning, on a model of a GPU with a simulated clock.
#include <gmock/gmock.h>

#include <cmath>

#include "cuda/tuning/tuner.hpp"
#include "tests/engine/gpu_model.hpp"
#include "tests/engine/simulation.hpp"

namespace mdmini::testing {
namespace {

const InitialState& get_melt_start() {
  static const InitialState start = prepare(melt({}), {}, ignore_log);
  return start;
}

/// The melt, with a skin of 0.4 and so a list lifetime of 10 steps, on an H100.
struct ScheduledMelt : NoteLog, DeviceModel {
  explicit ScheduledMelt(const std::string& kernel_set)
      : DeviceModel(227, get_melt_start().system,
                    melt({"compute.skin=0.4", "compute.kernels=" + kernel_set}).compute,
                    get_log()) {
    scheduler.load(get_melt_start().state);
  }

  void advance_to(std::int64_t target, std::int64_t interval = cuda::kMaxStep) {
    scheduler.advance(target, interval,
                      [&](const Measurement& row) { measured_steps.push_back(row.step); });
  }
  cuda::KernelConfig tune(bool has_user_skin, std::int64_t step_count) {
    return cuda::tune_kernel_config(scheduler, has_user_skin, step_count,
                                    [&] { return clock_seconds; })
        .value();
  }

  std::vector<std::int64_t> measured_steps;
};

TEST(Scheduler, GrowsListsOnceAndLosesNoMeasurement) {
  for (const char* set : {"tiled", "classic", "atomic", "clustered"}) {
    SCOPED_TRACE(set);
    ScheduledMelt gpu(set);
    gpu.get_required = [&] {
      return kernels::ListCapacity{gpu.batch.step < 50 ? 0U : 1000U, 0, 0, 0};
    };
    gpu.advance_to(125, 25);
    EXPECT_EQ(gpu.batch.step, 125);
    EXPECT_THAT(gpu.measured_steps, ::testing::ElementsAre(25, 50, 75, 100));
    EXPECT_GE(gpu.allocated.max_neighbors, 1000U);
    EXPECT_EQ(gpu.allocation_count, 2);
    EXPECT_EQ(to_string(gpu.config.set), set);
  }
}

TEST(Scheduler, QueuesNoEmptyLaunchForAHugeSystem) {
  System system = get_melt_start().system;
  system.composition.type.resize(512 * system.size());
  system.composition.box = system.composition.box.scale_by(8);
  for (const double skin : {0.04, 0.4, 2.0}) {  // list lifetimes of 1, 10 and 50 steps
    DeviceModel gpu(227, system,
                    {.kernels = KernelSet::Classic, .skin = skin, .threads = {}, .launch = {}}, {});
    gpu.scheduler.load(get_melt_start().state);
    gpu.scheduler.advance(100, 30, [](const Measurement& /*row*/) {});
    EXPECT_EQ(gpu.launched_step_count, 100);
    EXPECT_EQ(gpu.launched_rebuild_count, std::lround(4 / skin));
  }
}

TEST(Scheduler, SelectsSmallerTilesWhenAHaloExceedsTheLimit) {
  ScheduledMelt gpu("tiled");
  const int initial_tile_count = gpu.config.shape.tiles.product();
  gpu.get_required = [&] {
    return kernels::ListCapacity{0, gpu.allocation_count == 1 ? 4100U : 0U, 0, 0};
  };
  gpu.advance_to(20);
  EXPECT_EQ(gpu.config.set, KernelSet::Tiled);
  EXPECT_GT(gpu.config.shape.tiles.product(), initial_tile_count);
  EXPECT_THAT(gpu.notes, ::testing::IsEmpty());
}

TEST(Scheduler, FallsBackToClassicWithOneNote) {
  for (const char* set : {"tiled", "clustered"}) {
    SCOPED_TRACE(set);
    ScheduledMelt gpu(set);
    gpu.get_required = [&] {
      return kernels::ListCapacity{20000, gpu.config.set == KernelSet::Tiled ? 40000U : 0U, 0, 0};
    };
    gpu.advance_to(20);
    gpu.scheduler.configure(gpu.config);
    EXPECT_EQ(gpu.config.set, KernelSet::Classic);
    EXPECT_THAT(gpu.notes, ::testing::ElementsAre(::testing::HasSubstr("so the classic kernels")));
  }
}

TEST(Scheduler, ShrinksTheHaloWithoutReallocating) {
  ScheduledMelt gpu("tiled");
  gpu.get_required = [] { return kernels::ListCapacity{0, 100, 0, 0}; };
  gpu.scheduler.measure();
  ASSERT_GT(gpu.allocated.max_halo_size, 200U);
  gpu.advance_to(10000);
  EXPECT_LT(gpu.allocated.max_halo_size, 200U);
  EXPECT_EQ(gpu.allocation_count, 1);
}

TEST(Scheduler, HasNoListsAfterASecondLoad) {
  ScheduledMelt gpu("tiled");
  gpu.advance_to(20);
  ASSERT_TRUE(gpu.scheduler.has_lists());
  gpu.scheduler.load(get_melt_start().state);
  EXPECT_FALSE(gpu.scheduler.has_lists());
  EXPECT_EQ(gpu.scheduler.measure().step, 0);
  EXPECT_TRUE(gpu.scheduler.has_lists());
}

TEST(Scheduler, DeliversTheMeasurementsBeforeAnInstability) {
  ScheduledMelt gpu("classic");
  gpu.unstable_step = 25;
  EXPECT_THROW(gpu.advance_to(100, 10), UnstableError);
  EXPECT_THAT(gpu.measured_steps, ::testing::ElementsAre(10, 20));
}

TEST(Tuner, FindsTheFastestLaunchAndKeepsAUserSkin) {
  ScheduledMelt gpu("classic");
  gpu.get_step_seconds = [&] {
    return gpu.config.shape.threads_per_atom == 2 && gpu.config.shape.block == 512 ? 1e-4 : 2e-4;
  };
  const cuda::KernelConfig best = gpu.tune(true, 100'000);
  EXPECT_EQ(best.shape.threads_per_atom, 2);
  EXPECT_EQ(best.shape.block, 512);
  EXPECT_EQ(best.skin, 0.4);
}

TEST(Tuner, TradesListLengthAgainstRebuildCost) {
  const auto tune_skin = [](double rebuild_seconds) {
    ScheduledMelt gpu("classic");
    gpu.get_step_seconds = [&] { return 1e-4 * std::pow((2.5 + gpu.config.skin) / 2.9, 3); };
    gpu.rebuild_seconds = rebuild_seconds;
    return gpu.tune(false, 1'000'000).skin;
  };
  // The minima of the modeled cost are at skins of 0.02 and 1.4.
  EXPECT_LT(tune_skin(1e-6), 0.2);
  EXPECT_GT(tune_skin(1e-2), 1.0);
}

TEST(Tuner, StaysWithinFifteenPercentOfTheRun) {
  ScheduledMelt gpu("classic");
  gpu.get_step_seconds = [] { return 5e-3; };
  gpu.tune(true, 1000);
  EXPECT_GT(gpu.allocation_count, 4);  // the load, two warm-ups, and more than one sample
  EXPECT_LT(gpu.clock_seconds, 0.15 * 1000 * 5e-3);
}

TEST(Tuner, StopsAfterTwoStepsIfSamplesWouldExceedTheBudget) {
  ScheduledMelt gpu("classic");
  gpu.get_step_seconds = [] { return 1.0; };
  EXPECT_EQ(gpu.tune(false, 1000).skin, 0.4);
  EXPECT_EQ(gpu.batch.step, 2);
}

}  // namespace
}  // namespace mdmini::testing
