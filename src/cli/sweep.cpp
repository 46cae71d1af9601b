#include "sim/sweep.hpp"

#include "cli/run_options.hpp"
#include "cli/stop.hpp"
#include "util/stopwatch.hpp"

namespace mdmini::cli {
namespace {

struct SweepOptions : RunOptions {
  Strings variations;
  std::int64_t jobs = 0;
};

ExitCode execute_sweep(const SweepOptions& options, Console& console) {
  catch_stop_signals();
  std::optional<Stopwatch> watch;
  const auto show_progress = [&](const SweepProgress& progress) {
    if (!watch) watch.emplace();
    std::string label = fmt::format("{} of {} runs", progress.ended_run_count, progress.run_count);
    if (progress.fraction > 0 && watch->get_seconds() > 1)
      label += ", " + format_duration(watch->get_seconds() * (1 / progress.fraction - 1)) + " left";
    console.show_progress(progress.fraction, label);
  };
  Sweep sweep({options.to_request(), options.variations, std::size_t(options.jobs)},
              {console.get_logger(), show_progress, get_stop_reason});
  sweep.begin();
  console.print(fmt::format("{}: {} runs, {} to do, {} at a time", options.config,
                            sweep.get_run_count(), sweep.get_pending_count(),
                            sweep.get_concurrent_count()));
  console.print("device: " + format_device(sweep.get_device()));
  console.print("results: " + sweep.get_path().string());
  console.show_progress(0, "setting up");

  const SweepResult result = sweep.execute();
  console.end_progress();
  Document table;
  table.add(result.summary.to_table(RunSummary::Format::Display));
  console.print('\n' + table.to_text() + '\n');
  if (const SweepPerformance& performance = result.performance; performance.atom_steps > 0) {
    console.print(
        fmt::format("throughput: {:.4g} million atom-steps/s in total, over {:.2f} s (apart from "
                    "{:.2f} s tuning)",
                    1e-6 * performance.atom_steps / performance.seconds, performance.seconds,
                    performance.tuning_seconds));
  }
  console.print("summary: " + (sweep.get_path() / kSummaryFile).string());
  if (result.exit_code != ExitCode::Ok) {
    console.note(fmt::format(
        "{} of {} runs did not finish{}", result.unfinished_run_count, sweep.get_run_count(),
        result.exit_code == ExitCode::Stopped
            ? fmt::format(": stopped by {}; continue with --resume --out {}",
                          get_stop_reason({}).value_or("integrate.max_seconds"),
                          sweep.get_path().string())
            : ""));
  }
  return result.exit_code;
}

}  // namespace

void add_sweep(const Command& program) {
  const auto [command, options] = program.add_command(
      "sweep", "Run every combination of some keys' values, side by side", execute_sweep);
  options.add_run_options(command, "Continue the sweep in --out, with any added values");
  command.add_required("--vary", "KEY=VALUES", options.variations,
                       "A key and its values, as in system.seed=1..32 or pair.mode=none,shift");
  command.add_number("--jobs", "N", options.jobs, 0, 1024,
                     "The most runs at a time; 0 selects it from the device");
}

}  // namespace mdmini::cli
