#include <algorithm>
#include <cmath>
#include <ranges>

#include "cli/report_directory.hpp"
#include "config/load.hpp"
#include "perf/compare/executables.hpp"
#include "perf/matrix/matrix.hpp"

namespace mdmini::cli {
namespace {

constexpr const char* kMarkdownFile = "compare.md";
constexpr const char* kOverridesFile = "overrides.txt";
constexpr std::int64_t kRepeatGrowth = 8;  ///< the default --max-repeats over --repeats

struct CompareOptions : SimulationOptions {
  std::array<std::string, 2> inputs;
  std::array<Strings, 2> environments;
  std::string config;
  TimingOptions timing;
  double resolution_percent = NAN;  ///< NaN selects the default
  std::int64_t max_repeats = 0;     ///< 0 selects the default

  [[nodiscard]] double get_resolution() const {
    return std::isnan(resolution_percent)
               ? std::max(perf::kDefaultResolution, 2 * timing.threshold_percent / 100)
               : resolution_percent / 100;
  }
};

/// `path` is an executable or a built cell's directory. Returns none for records.
std::optional<fs::path> find_executable(const fs::path& path) {
  if (!fs::exists(path)) throw InputError(path.string() + ": no such file or directory");
  if (path.extension() == ".json" || fs::exists(path / kRecordFile)) return std::nullopt;
  return find_program(fs::absolute(fs::is_directory(path) ? path / "mdmini" : path));
}

perf::Comparison compare_executables(const CompareOptions& options, ReportDirectory& directory,
                                     Console& console) {
  const perf::Job job{options.config.empty() ? "lj.yaml" : options.config, options.overrides,
                      options.device, options.timing.timeout_seconds};
  // Validate all input before earlier results are removed.
  options.check_device();
  const Config config = load_config(job.config, job.overrides, console.get_logger());
  if (fs::exists(job.config)) directory.require_preserved(job.config);
  directory.require_input_files_preserved(config);
  if (config.output.checkpoint && config.output.checkpoint->every) {
    console.note("output.checkpoint is ignored: timed runs write no checkpoint");
  }
  std::array<perf::BenchmarkTarget, 2> targets;
  for (const int i : {0, 1}) {
    targets[i] = {
        i == 0 ? "A" : "B", *find_executable(options.inputs[i]), options.environments[i], {}, {}};
    directory.require_preserved(targets[i].executable);
  }
  perf::ExecutablePair pair(targets, job);
  pair.require_device();

  const fs::path output_directory = directory.prepare();
  console.show_progress(0, "tuning");
  const Strings overrides = pair.freeze_tuning(output_directory / perf::kRunsDirectory);
  directory.write(kOverridesFile, fmt::format("{}\n", fmt::join(overrides, "\n")));
  const auto collect_samples = [&](int repeat_count) {
    return pair.collect_samples(repeat_count, [&](double fraction) {
      console.show_progress(fraction, fmt::format("timing A and B, {} runs each", repeat_count));
    });
  };
  const std::int64_t max_repeats =
      options.max_repeats != 0 ? options.max_repeats
                               : std::min(kRepeatGrowth * options.timing.repeats, kMaxRepeats);
  perf::Comparison comparison =
      perf::compare_sequentially(collect_samples, int(options.timing.repeats), int(max_repeats),
                                 options.timing.threshold_percent / 100, options.get_resolution());
  console.end_progress();
  console.print("results: " + output_directory.string());
  return comparison;
}

perf::Comparison compare_records(const CompareOptions& options, const ReportDirectory& directory) {
  const std::array sample_sets{perf::read_samples(options.inputs[0]),
                               perf::read_samples(options.inputs[1])};
  for (const auto& sample : std::views::join(sample_sets)) directory.require_preserved(sample.file);
  return perf::compare(sample_sets[0], sample_sets[1], options.timing.threshold_percent / 100, 1,
                       options.get_resolution());
}

ExitCode execute_compare(const CompareOptions& options, Console& console) {
  require_in_range("--resolution", 100 * options.get_resolution(), 1e-12, 1e12);
  if (options.max_repeats != 0) {
    require_in_range("--max-repeats", double(options.max_repeats), double(options.timing.repeats),
                     kMaxRepeats);
  }
  const bool has_executables = find_executable(options.inputs[0]).has_value();
  if (has_executables != find_executable(options.inputs[1]).has_value()) {
    throw InputError(
        "one of A and B is an executable; give two executables, or two sets of records");
  }
  if (!has_executables && (!options.config.empty() || !options.overrides.empty() ||
                           !options.environments[0].empty() || !options.environments[1].empty())) {
    throw InputError(
        "--config, --set, --env-a and --env-b are for two executables, and A and B are records");
  }
  Strings files{kComparisonFile, kMarkdownFile};
  if (has_executables) files.emplace_back(kOverridesFile);
  ReportDirectory directory(options, files, has_executables ? perf::kRunsDirectory : "");
  const perf::Comparison comparison = has_executables
                                          ? compare_executables(options, directory, console)
                                          : compare_records(options, directory);
  const ExitCode code = comparison.has_failed()        ? ExitCode::CheckFailed
                        : comparison.is_inconclusive() ? ExitCode::Inconclusive
                                                       : ExitCode::Ok;
  const Document document = perf::to_document(comparison);
  console.print(document.to_text());
  if (code != ExitCode::Ok) console.note_if_quiet(perf::summarize(comparison));
  if (has_executables || !options.out.empty()) {
    if (!has_executables) directory.prepare();
    directory.write(kComparisonFile, perf::to_json_text(comparison));
    directory.write(kMarkdownFile, document.to_markdown());
  }
  return code;
}

}  // namespace

void add_compare(const Command& program) {
  const auto [command, options] = program.add_command(
      "compare", "Report which kernels changed speed, and why", execute_compare);
  command.add_required("a", "A", options.inputs[0],
                       "The baseline: a record, a directory of records, or an executable");
  command.add_required("b", "B", options.inputs[1], "The candidate");
  command.add_option("--config", "CONFIG", options.config, "For two executables (lj.yaml)");
  options.add_simulation_options(command);
  options.timing.add_options(command);
  command.add_option(
      "--resolution", "PERCENT", options.resolution_percent,
      fmt::format("Exit with 6 unless a change of this size was detectable ({:g}, or twice "
                  "--threshold if that is more)",
                  100 * perf::kDefaultResolution));
  command.add_option(
      "--max-repeats", "N", options.max_repeats,
      fmt::format("The limit for reaching --resolution ({} x --repeats)", kRepeatGrowth));
  command.add_option("--env-a", "NAME=VALUE", options.environments[0], "A variable for A");
  command.add_option("--env-b", "NAME=VALUE", options.environments[1], "A variable for B");
}

}  // namespace mdmini::cli
