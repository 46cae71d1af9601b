#include <algorithm>

#include "cli/report_directory.hpp"
#include "cli/stop.hpp"
#include "cpu/backend.hpp"
#include "cuda/backend.hpp"
#include "perf/bench/describe.hpp"
#include "perf/bench/disclosure.hpp"
#include "perf/bench/runner.hpp"
#include "util/file.hpp"

namespace mdmini::cli {
namespace {

namespace bench = perf::bench;

struct BenchOptions : SimulationOptions {
  std::string run_class{bench::kClasses[0]};
  std::string soak;
  std::string reference_file;
  bool quick = false;
};

double parse_duration_seconds(const std::string& duration) {
  constexpr double kDay = 86400;
  const std::map<std::string, double> units{
      {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", kDay}};
  char* end = nullptr;
  const double count = std::strtod(duration.c_str(), &end);
  while (*end == ' ') ++end;
  const auto unit = units.find(end);
  if (unit != units.end() && count > 0 && count * unit->second <= 7 * kDay) {
    return count * unit->second;
  }
  throw InputError("--soak " + duration +
                   ": expected a time with its unit, as in 90s, 30m, 8h or 2d, of up to 7 days");
}

bench::Setup read_setup(const BenchOptions& options, const std::optional<bench::Launch>& launch) {
  if (!std::ranges::contains(bench::kClasses, options.run_class)) {
    throw InputError("--class " + options.run_class + ": expected baseline, ported or optimized");
  }
  options.check_device();
  bench::require_only_tuning(options.overrides);
  // With --force, a rank that never starts would leave a stale result that looks current.
  if (launch && (options.out.empty() || options.force)) {
    throw InputError("under a launcher, give --out a new directory, and no --force");
  }
  return {options.quick ? bench::Length::Quick : bench::Length::Full,
          options.run_class,
          options.soak.empty() ? 0 : parse_duration_seconds(options.soak),
          launch ? std::optional(launch->rank) : std::nullopt,
          bench::disclose(cuda::describe_build(), options.device),
          ""};
}

/// A launcher may expose all GPUs of the host to each rank, or only one.
std::string get_rank_device(const std::string& request, int local_rank) {
  if ((request != "auto" && request != "gpu") || cuda::check_gpu_availability()) return request;
  return fmt::format("gpu:{}", local_rank % cuda::list_devices().size());
}

ExitCode execute_bench(const BenchOptions& options, Console& console) {
  const std::optional<bench::Launch> launch = bench::detect_launch();
  const bench::Setup setup = read_setup(options, launch);
  const LogCallback log = console.get_logger();
  if (!options.reference_file.empty()) {
    write_text(options.reference_file, bench::make_answers(cpu::make_backend, log));
    return ExitCode::Ok;
  }

  fs::path out = options.out;
  if (launch) out /= bench::get_rank_directory(launch->rank.rank);
  ReportDirectory directory({out, options.force}, {bench::kBenchFile, bench::kManifestFile,
                                                   bench::kRecordsFile, bench::kSoakFile});
  // Without a launcher, a missing device preserves earlier results. A rank records it as a failure.
  std::optional<Device> device;
  if (!launch) device = choose_device(options.device, log);
  bench::RunnerHooks hooks;
  hooks.open_device = [&] {
    if (device) return *device;
    return choose_device(get_rank_device(options.device, launch->local_rank), log);
  };
  hooks.get_backend_factory = [](const Device& opened) { return get_backend_factory(opened); };
  hooks.progress = [&](double fraction, const std::string& line) {
    if (launch) return;
    if (!line.empty()) console.print(line);
    console.show_progress(fraction, "timing");
  };
  hooks.get_stop_reason = [] { return get_stop_reason(std::nullopt); };
  catch_stop_signals();
  out = directory.prepare();
  const bench::Result result = bench::run_suite(setup, options.overrides, out, hooks);
  console.end_progress();

  const std::string summary = bench::summarize(result);
  if (launch) {
    console.print(fmt::format("rank {} on {}: {}", launch->rank.rank, launch->rank.host, summary));
    return ExitCode::Ok;  // a nonzero code makes mpirun kill the other ranks
  }
  console.print(bench::to_document(result).to_text() + "\n\nresults: " + out.string() + '\n' +
                summary);
  if (result.has_passed()) return ExitCode::Ok;
  console.note_if_quiet(summary);
  if (result.error.empty()) return ExitCode::CheckFailed;
  return hooks.get_stop_reason() ? ExitCode::Stopped : ExitCode::Machine;
}

}  // namespace

void add_bench(const Command& program) {
  const auto [command, options] = program.add_command(
      "bench", "Run the fixed suite, validate it, and score the device", execute_bench);
  options.add_simulation_options(
      command,
      "Set compute.skin, compute.launch or compute.threads for every case, as in compute.skin=0.4");
  command.add_flag("--quick", options.quick, "A short suite, not comparable with the full one");
  command.add_option("--soak", "DURATION", options.soak,
                     "Then repeat the work for this long, as in 30m or 8h");
  command.add_option("--class", "CLASS", options.run_class,
                     "What was changed: baseline (the default), ported or optimized");
  command.add_option("--write-answers", "FILE", options.reference_file, "");
}

}  // namespace mdmini::cli
