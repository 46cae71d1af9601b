// Which kernel set each check gets, on models of GPUs with each size of shared memory.
#include <gmock/gmock.h>

#include "tests/engine/gpu_model.hpp"
#include "tests/validate/cpu_backends.hpp"
#include "validate/checks/cases.hpp"
#include "validate/harness/suite.hpp"
#include "validate/references/references.hpp"

namespace mdmini::validate {
namespace {

using testing::GpuModel;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Backends make_gpu_model(std::size_t shared_kilobytes = 227) {
  Backends backends = make_cpu_backends();
  backends.device.gpu.emplace();
  backends.tested = [=](const System& system, const ComputeConfig& compute) {
    return std::make_unique<GpuModel>(shared_kilobytes, system, compute);
  };
  return backends;
}

/// Runs the plan's selected checks in this process, and returns how many there were.
int run_selected_checks(const Plan& plan) {
  int count = 0;
  for (const Check& check : plan.checks) {
    if (!check.run) continue;
    CheckContext context;
    check.run(context);
    ++count;
  }
  return count;
}

class SharedMemory : public ::testing::TestWithParam<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(Kilobytes, SharedMemory, ::testing::ValuesIn(testing::kSharedKilobytes),
                         ::testing::PrintToStringParamName());

TEST_P(SharedMemory, TheLargeCaseFillsItsTiles) {
  for (const std::string precision : {"fixed", "double"}) {
    SCOPED_TRACE(precision);
    TestSystem test = make_test_system(
        get_stage_case("large"),
        {make_gpu_model(GetParam()), {"compute.kernels=tiled", "compute.precision=" + precision}});
    select_largest_tiles(test);
    GpuModel model(GetParam(), test.system, test.config.compute);
    model.load(test.start);
    for (const int step : {0, 10, 20}) {
      std::vector<Thermo> rows;
      model.advance(step, step + 1, rows);
      const State state = model.capture(false)().state;
      ASSERT_EQ(model.report().kernel_set, KernelSet::Tiled);
      EXPECT_GT(model.get_halo_occupancy(state), 0.6);
    }
  }
}

TEST_P(SharedMemory, EachCaseGetsTheRequestedKernelSet) {
  std::vector<Case> cases = get_stage_cases();
  for (const Reference& one : get_references()) cases.push_back({one.name, one.name});
  for (const Case& system : cases) {
    const bool is_small = system.name.ends_with("_box") || system.name == "two_atoms";
    // `double` stages the most bytes per particle.
    TestSystem test =
        make_test_system(system, {make_gpu_model(GetParam()), {"compute.precision=double"}});
    for (const KernelSet set : {KernelSet::Clustered, KernelSet::Tiled}) {
      test.config.compute.kernels = set;
      if (system.fills_tiles && set == KernelSet::Tiled) select_largest_tiles(test);
      for (const std::optional<int> threads : {std::optional<int>{}, {1}, {8}}) {
        test.config.compute.launch.threads_per_atom = threads;
        EXPECT_EQ(test.make_tested().get_backend().report().kernel_set,
                  is_small ? KernelSet::Classic : set)
            << system.name << " " << to_string(set);
      }
    }
  }
}

TEST(KernelSets, ACheckThatFallsBackIsSkippedAndNotPassed) {
  const Plan plan = make_built_in_plan(
      make_gpu_model(), {false, {"stages/bussi/fixed/tiled"}, {"compute.skin=3"}, {}});
  EXPECT_THAT([&] { run_selected_checks(plan); },
              ThrowsMessage<Skip>(HasSubstr("tiled kernels do not fit")));
}

TEST(KernelSets, ASelectionOfSkippedChecksIsRefused) {
  const auto expect_refusal = [](const SuiteOptions& options, const std::string& message) {
    EXPECT_THAT([&] { make_built_in_plan(make_gpu_model(), options); },
                ThrowsMessage<InputError>(HasSubstr(message)));
  };
  expect_refusal({false, {"oracle/", "two_atoms/*/tiled"}, {}, {}}, "the box is too small");
  expect_refusal({false, {"two_atoms"}, {"compute.kernels=tiled"}, {}},
                 "--set compute.kernels: no check");
}

TEST(KernelSets, AFallbackPassesOnlyForTheConfigsOwnChoice) {
  const auto make_small_system = [](const std::vector<std::string>& overrides) {
    return make_test_system({"smallest_box", "smallest_box"}, {make_gpu_model(), overrides});
  };
  TestSystem from_file = make_small_system({});
  from_file.config.compute.kernels = KernelSet::Tiled;
  EXPECT_EQ(run_selected_checks(make_config_plan(from_file, {})), 1);
  EXPECT_EQ(make_config_plan(from_file, {}).checks.at(0).label.name, "stages/config/fixed/classic");
  EXPECT_THROW(run_selected_checks(make_replay_plan(from_file, {})), Skip);
  EXPECT_THROW(
      run_selected_checks(make_config_plan(make_small_system({"compute.kernels=tiled"}), {})),
      Skip);
}

}  // namespace
}  // namespace mdmini::validate
