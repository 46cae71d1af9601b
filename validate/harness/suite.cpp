#include "validate/harness/suite.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "model/units.hpp"
#include "physics/minimizer.hpp"
#include "sim/velocities.hpp"
#include "validate/checks/hashes.hpp"
#include "validate/harness/saved_case.hpp"

namespace mdmini::validate {
namespace {

using CheckBody = std::function<void(const TestSystem&, CheckContext&)>;

constexpr std::array kPrecisions{Precision::Fixed, Precision::Single, Precision::Double};
constexpr std::array kKernelSets{KernelSet::Tiled, KernelSet::Classic, KernelSet::Atomic,
                                 KernelSet::Clustered};
/// One step, then far enough for the lists to be rebuilt twice.
const std::vector<std::int64_t> kCheckSteps{1, 5, 10, 15, 20};

/// The references whose boxes are too small for `tiled` and `clustered` on any GPU.
constexpr std::array<std::string_view, 3> kSmallBoxes{"thin_box", "smallest_box", "two_atoms"};

bool is_set_on_command_line(const Config& config, const std::string& key) {
  return config.source_locations.contains(key) && config.source_locations.at(key) == "--set";
}

void require_compute_overrides(const SuiteOptions& options) {
  for (const std::string& override : options.overrides) {
    if (override.starts_with("compute.")) continue;
    throw InputError("--set " + override + ": without a CONFIG, only compute.* can be set");
  }
}

/// Whether --set names a kernel set. Throws InputError if it does and `device` is the CPU.
bool requests_kernel_set(const Config& config, const Device& device) {
  if (!config.compute.kernels || !is_set_on_command_line(config, "compute.kernels")) return false;
  if (!device.gpu) throw config.make_error("compute.kernels", "a kernel set needs --device gpu");
  return true;
}

void require_requested_precision(const TestSystem& test) {
  const auto actual = to_string(test.system.precision);
  const auto requested = to_string(test.config.compute.precision);
  if (actual == requested) return;
  throw Skip(fmt::format("the system runs in precision {}, not {}", actual, requested));
}

bool matches_pattern(const Result& label, const std::string& pattern) {
  return fnmatch(("*" + pattern + "*").c_str(), label.name.c_str(), 0) == 0;
}

void run_and_save(const CheckBody& body, const TestSystem& test,
                  const std::filesystem::path& directory, CheckContext& context) {
  try {
    require_stable(context, [&] { body(test, context); });
  } catch (const Mismatch& mismatch) {
    if (directory.empty() || !mismatch.step || exists(directory / kCaseFiles[0])) throw;
    try {
      save_case(directory, test, mismatch, context);
    } catch (const std::exception& error) {
      throw Mismatch(mismatch.stage,
                     fmt::format("{}\nNo case was saved: {}", mismatch.what(), error.what()));
    }
    context.result.saved_case = directory;
    throw;
  }
}

/// The precision and the kernels of one check.
struct Setting {
  Precision precision;
  std::optional<KernelSet> kernels;  ///< none on the CPU, or for whichever set fits
  int threads_per_atom = 0;
};

Result make_label(const std::string& prefix, const Setting& setting) {
  Result label;
  label.precision = to_string(setting.precision);
  label.name = prefix + "/" + label.precision;
  if (setting.kernels) label.name += "/" + (label.kernels = to_string(*setting.kernels));
  if (setting.threads_per_atom > 0) label.name += fmt::format("-{}", setting.threads_per_atom);
  return label;
}

class Planner {
 public:
  Planner(Backends backends, SuiteOptions options)
      : backends_(std::move(backends)), options_(std::move(options)) {
    require_compute_overrides(options_);
    requested_ = make_test_system(get_stage_case("bussi"), {backends_, options_.overrides}).config;
  }

  /// Each kernel set of the device, in each of `precisions`.
  [[nodiscard]] std::vector<Setting> list_settings(
      std::span<const Precision> precisions = kPrecisions) const {
    std::vector<Setting> all;
    for (const Precision precision : precisions) {
      if (!backends_.device.gpu) all.push_back({precision, {}});
      for (const KernelSet kernels : kKernelSets) {
        if (backends_.device.gpu) all.push_back({precision, kernels});
      }
    }
    return all;
  }

  void add(const std::string& group, const Case& system, const Setting& setting,
           const CheckBody& body) {
    Variant variant{backends_, options_.overrides};
    const auto set = [&](const char* key, auto value) {
      variant.overrides.push_back(fmt::format("compute.{}={}", key, value));
    };
    // On a busy machine, the barrier of each short step takes far longer than its work.
    if ((group == "reference" || group == "hash") && !requested_.compute.threads) set("threads", 1);
    set("precision", to_string(setting.precision));
    if (setting.kernels) set("kernels", to_string(*setting.kernels));
    if (setting.threads_per_atom > 0) set("launch.threads_per_atom", setting.threads_per_atom);
    const auto is_excluded = [&](const char* key, bool differs) {
      return differs && requested_.source_locations.contains(key);
    };
    Result label = make_label(group + "/" + system.name, setting);
    if (is_excluded("compute.precision", requested_.compute.precision != setting.precision) ||
        is_excluded("compute.kernels", setting.kernels && requested_.compute.kernels &&
                                           requested_.compute.kernels != setting.kernels)) {
      return skip(label, "not selected");
    }
    if (!options_.full && (group == "long" || group == "physics" || group == "npt"))
      return skip(label, "needs --full");
    if ((setting.kernels == KernelSet::Tiled || setting.kernels == KernelSet::Clustered) &&
        std::ranges::count(kSmallBoxes, system.reference) > 0) {
      return skip(label, "the box is too small for tiled and clustered");
    }
    add(label, [=, directory = options_.case_directory](CheckContext& context) {
      TestSystem test = make_test_system(system, variant);
      test.allows_fallback = !setting.kernels;
      require_requested_precision(test);
      if (system.fills_tiles && setting.kernels == KernelSet::Tiled &&
          !test.config.compute.launch.tiles) {
        context.enter(Stage::List);
        select_largest_tiles(test);
      }
      run_and_save(body, test, directory, context);
    });
  }

  void add(const Result& label, const std::function<void(CheckContext&)>& run) {
    const auto matches = [&](const auto& pattern) { return matches_pattern(label, pattern); };
    if (!options_.only.empty() && std::ranges::none_of(options_.only, matches))
      return skip(label, "not selected");
    checks_.push_back({label, run});
  }

  void skip(Result label, const std::string& reason) {
    label.message = reason;
    checks_.push_back({std::move(label), {}});
  }

  /// Throws InputError if a pattern, a requested precision or a kernel set selects no check.
  Plan finish() {
    for (const std::string& pattern : options_.only) {
      require_selection("--only " + pattern,
                        [&](const Result& label) { return matches_pattern(label, pattern); });
    }
    if (is_set_on_command_line(requested_, "compute.precision")) {
      require_selection("--set compute.precision",
                        [](const Result& label) { return !label.precision.empty(); });
    }
    if (requests_kernel_set(requested_, backends_.device)) {
      require_selection("--set compute.kernels",
                        [](const Result& label) { return !label.kernels.empty(); });
    }
    return {backends_.device, std::move(checks_)};
  }

 private:
  void require_selection(const std::string& option,
                         const std::function<bool(const Result&)>& matches) const {
    std::string cause = "names are like stages/melt/fixed";
    for (const Check& check : checks_) {
      if (!matches(check.label)) continue;
      if (check.run) return;
      cause = fmt::format("{} is skipped: {}", check.label.name, check.label.message);
    }
    throw InputError(fmt::format("{}: no check is selected; {}", option, cause));
  }

  Backends backends_;
  SuiteOptions options_;
  Config requested_;
  std::vector<Check> checks_;
};

CheckBody make_stage_check(const std::vector<std::int64_t>& steps) {
  return [steps](const auto& test, CheckContext& context) { check_stages(test, steps, context); };
}

void add_stages(Planner& planner, bool gpu) {
  for (const Case& system : get_stage_cases()) {
    for (const Setting& setting : planner.list_settings()) {
      planner.add("stages", system, setting, make_stage_check(kCheckSteps));
      if (!gpu || setting.kernels == KernelSet::Clustered) continue;
      for (const int threads : system.threads_per_atom) {
        planner.add("stages", system, {setting.precision, setting.kernels, threads},
                    make_stage_check({kShortRun}));
      }
    }
  }
  if (!gpu) {
    for (const KernelSet kernels : kKernelSets) {
      planner.skip({fmt::format("gpu/{}", to_string(kernels))}, "needs a GPU");
    }
    return;
  }
  const Case filtered{"field_filter", "wca", {"field={file: rough, filter: hardware}"}};
  for (const Setting& setting : planner.list_settings(std::array{Precision::Single})) {
    planner.add("stages", filtered, setting, make_stage_check(kCheckSteps));
  }
}

void add_references(Planner& planner, const Backends& backends) {
  for (const Reference& reference : get_references()) {
    planner.add({"oracle/" + reference.name}, [&reference, backends](CheckContext& context) {
      const TestSystem test = make_test_system({reference.name, reference.name}, {backends, {}});
      check_oracle(test.system, reference, context);
    });
  }
  for (const Reference& reference : get_references()) {
    for (const Setting& setting : planner.list_settings()) {
      planner.add("reference", {reference.name, reference.name}, setting,
                  [&reference](const TestSystem& test, CheckContext& context) {
                    check_trajectory(test, reference, context);
                  });
    }
  }
}

void add_hashes(Planner& planner, const std::string& group, std::int64_t LongRun::* steps) {
  for (const LongRun& run : kLongRuns) {
    for (const Setting& setting : planner.list_settings(std::array{Precision::Fixed})) {
      planner.add(group, get_stage_case(run.name), setting,
                  [=](const TestSystem& test, CheckContext& context) {
                    check_hashes(test, run.name, run.*steps, context);
                  });
    }
  }
}

/// A plan of one check, in the precision and with the kernels that a run would have. The check is
/// skipped if --set asks for others.
Plan make_single_plan(const std::string& prefix, TestSystem test, const CheckBody& body,
                      const std::filesystem::path& directory) {
  if (requests_kernel_set(test.config, test.backends.device)) test.allows_fallback = false;
  const auto get_label = [prefix, precision = test.system.precision](Simulation& simulation) {
    return make_label(prefix, {precision, simulation.get_backend().report().kernel_set});
  };
  const CheckBody relabel_and_run = [=](const TestSystem& tested, CheckContext& context) {
    if (is_set_on_command_line(tested.config, "compute.precision"))
      require_requested_precision(tested);
    context.enter(Stage::List);
    if (tested.backends.device.gpu) {
      Simulation simulation = tested.make_tested();
      // An overflow in the first list build can change the kernel set.
      simulation.get_backend().download_neighbor_list();
      const Result label = get_label(simulation);
      context.result.name = label.name;
      context.result.kernels = label.kernels;
    }
    body(tested, context);
  };
  Simulation initial = test.make_tested();
  Plan plan{test.backends.device, {}};
  plan.timeout_seconds += 1e-3 * static_cast<double>(test.system.size());
  const auto run = [=, shared = std::make_shared<TestSystem>(test)](CheckContext& context) {
    run_and_save(relabel_and_run, *shared, directory, context);
  };
  plan.checks.push_back({get_label(initial), run});
  return plan;
}

/// Minimizes on `cpu` until no force is capped, since the oracle has no bounds for overlaps.
State remove_overlaps(const TestSystem& test, Simulation& cpu) {
  const double max_force = kMaxMinimizerForce * get_max_force_scale(test.system);
  const std::int64_t last_step = test.start.step + test.get_segment().steps;
  for (std::int64_t step = test.start.step; step < last_step;) {
    const std::vector<Vec3d> forces = cpu.capture_frame().force;
    if (std::ranges::all_of(forces, [&](Vec3d force) { return length(force) <= max_force; })) break;
    cpu.advance_to(step = std::min(step + 10, last_step));
  }
  return cpu.capture_state();
}

}  // namespace

Plan make_built_in_plan(const Backends& backends, const SuiteOptions& options) {
  Planner planner(backends, options);
  add_stages(planner, backends.device.gpu.has_value());
  add_references(planner, backends);
  add_hashes(planner, "hash", &LongRun::quick_steps);
  add_hashes(planner, "long", &LongRun::steps);
  // The stage checks compare every kernel set with the CPU, so these run on any set that fits.
  for (const auto& [group, checks] :
       {std::pair{"physics", get_physics_checks()}, {"npt", get_npt_checks()}}) {
    for (const PhysicsCheck& check : checks) {
      for (const Precision precision : kPrecisions) {
        planner.add(group, check.system, {precision, {}}, check.run);
      }
    }
  }
  return planner.finish();
}

Plan make_config_plan(TestSystem test, const SuiteOptions& options) {
  test.allows_fallback = true;
  Plan plan{test.backends.device, {}};
  for (std::size_t index = 0; index < test.system.segments.size(); ++index) {
    if (index > 0) begin_next_segment(test.system, test.start, ignore_log);
    Simulation cpu(test.config, InitialState{test.system, test.start, test.physics},
                   test.backends.cpu);
    if (test.get_segment().minimize) test.start = remove_overlaps(test, cpu);
    std::vector<std::int64_t> steps = kCheckSteps;
    while (options.full && steps.back() < 200) steps.push_back(steps.back() + kShortRun);
    for (std::int64_t& step : steps) step += test.start.step;
    // This throws if the system itself is unstable.
    State end = cpu.advance_to(steps.back()).capture_state();
    const std::string name =
        test.config.protocol.empty() ? "config" : test.config.get_segment_key(index);
    const Plan one =
        make_single_plan("stages/" + name, test, make_stage_check(steps), options.case_directory);
    plan.checks.push_back(one.checks.front());
    plan.timeout_seconds = one.timeout_seconds;
    test.start = std::move(end);
  }
  return plan;
}

Plan make_replay_plan(TestSystem test, const SuiteOptions& options) {
  require_compute_overrides(options);
  return make_single_plan("stages/replay", std::move(test), replay, {});
}

}  // namespace mdmini::validate
