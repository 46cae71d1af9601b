#include <algorithm>
#include <cmath>
#include <deque>
#include <span>
#include <utility>

#include "cli/run_options.hpp"
#include "cli/stop.hpp"
#include "record/summary.hpp"
#include "sim/recorded_run.hpp"
#include "util/stopwatch.hpp"

namespace mdmini::cli {
namespace {

std::string format_resource_columns(const KernelResources& resources) {
  const std::string spills =
      resources.spill_store_bytes && resources.spill_load_bytes
          ? fmt::format("{}/{}", *resources.spill_store_bytes, *resources.spill_load_bytes)
          : "?";
  return fmt::format(" {:>9} {:>10} {:>8.0f}%", resources.registers, spills,
                     100 * resources.occupancy);
}

/// Prints about kMaxRows evenly spaced thermo rows of a run, and the last one of each segment.
class ThermoTable {
 public:
  ThermoTable(Console& console, const RunRecord& record)
      : console_(console), record_(record), segments_(record.config.get_segments()) {}

  void begin_segment(std::size_t index, std::int64_t max_last_step) {
    flush();
    segment_start_ = max_last_step;
    std::int64_t dynamics_steps = 0;
    for (const Segment& later : std::span(segments_).subspan(index)) {
      segment_start_ -= later.steps;
      if (!later.minimize) dynamics_steps += later.steps;
    }
    // A minimization usually ends long before `max_steps`, so those do not dilute the other rows.
    const Segment& segment = segments_[index];
    const auto remaining_segments = std::int64_t(segments_.size() - index);
    const std::int64_t free_rows =
        std::max<std::int64_t>(kMaxRows - row_count_ - remaining_segments, 1);
    const std::int64_t done_steps = std::max<std::int64_t>(record_.first_step - segment_start_, 0);
    if (!segment.minimize) dynamics_steps -= done_steps;
    min_dynamics_interval_ = std::max(min_dynamics_interval_, dynamics_steps / free_rows);
    interval_ = round_interval(
        segment.output.thermo_every,
        segment.minimize ? (segment.steps - done_steps) / (free_rows / remaining_segments + 1)
                         : min_dynamics_interval_);
    if (!record_.config.protocol.empty()) pending_name_ = segment.name;
  }

  void add_row(const Thermo& row) {
    pending_row_ = row;
    if (row_count_ == 0 || (row.step - segment_start_) % interval_ == 0) flush();
  }

  /// Prints the latest row, unless it has been printed.
  void flush() {
    if (!pending_row_) return;
    const Thermo row = *std::exchange(pending_row_, std::nullopt);
    const bool shows_density = std::ranges::any_of(
        segments_, [](const Segment& segment) { return segment.barostat.has_value(); });
    if (row_count_++ == 0) {
      const auto columns = {"temperature", "potential/N", "kinetic/N", "conserved/N", "pressure"};
      console_.print(fmt::format("\n{:>9} {:>13}{}", "step", fmt::join(columns, " "),
                                 shows_density ? "    density" : ""));
    }
    if (!pending_name_.empty()) console_.print(std::exchange(pending_name_, "") + ':');
    const auto n = double(record_.n_particles);
    console_.print(fmt::format("{:>9} {:>#13.7g} {:>#13.8g} {:>#13.7g} {:>#13.8g} {:>#13.8g}{}",
                               row.step, row.temperature, row.potential_energy / n,
                               row.kinetic_energy / n, row.conserved / n, row.pressure,
                               shows_density ? fmt::format(" {:>#10.6g}", n / row.volume) : ""));
  }

 private:
  static constexpr std::int64_t kMaxRows =
      52;  ///< 50 intervals, a first row and an uneven last one

  /// The smallest of 1, 2, 5, 10, 20, ... times `every` that is at least `min_interval`.
  static std::int64_t round_interval(std::int64_t every, std::int64_t min_interval) {
    for (;; every *= 10) {
      for (const int factor : {1, 2, 5}) {
        if (every * factor >= min_interval) return every * factor;
      }
    }
  }

  Console& console_;
  const RunRecord& record_;
  std::vector<Segment> segments_;
  std::int64_t segment_start_ = 0;
  std::int64_t min_dynamics_interval_ = 0;  ///< never decreases, to keep the spacing even
  std::int64_t interval_ = 1;
  std::int64_t row_count_ = 0;
  std::string pending_name_;
  std::optional<Thermo> pending_row_;
};

/// Prints the thermo table, the progress bar, the averages and the timings.
class RunView : public RunListener {
 public:
  RunView(Console& console, const RunRecord& record)
      : console_(console),
        record_(record),
        table_(console, record),
        max_last_step_(record.config.get_max_steps()) {}

  void on_begin(const fs::path& directory) override {
    const bool may_end_early =
        std::ranges::any_of(record_.config.protocol,
                            [](const Segment& segment) { return segment.minimize.has_value(); });
    console_.print(fmt::format("{}: {} particles, steps {} to {}{}, {} precision",
                               record_.config.name, record_.n_particles, record_.first_step,
                               may_end_early ? "at most " : "", max_last_step_,
                               to_string(record_.precision)));
    console_.print("device: " + format_device(record_.device));
    console_.print("results: " + directory.string());
    console_.show_progress(0, "setting up");
  }

  void on_segment(std::size_t index, std::int64_t max_last_step) override {
    max_last_step_ = max_last_step;
    table_.begin_segment(index, max_last_step);
  }

  void on_thermo(const Thermo& row) override { table_.add_row(row); }
  void print_last_row() { table_.flush(); }

  void on_progress(std::int64_t step) override {
    constexpr std::size_t kWindowSize = 200;
    recent_.push_back({get_seconds_since_start(), step});
    if (recent_.size() > kWindowSize) recent_.pop_front();
    const std::int64_t last = max_last_step_;
    std::string label = fmt::format("step {} of {}", step, last);
    if (const std::int64_t steps = step - recent_.front().step; steps > 0) {
      const double per_step = (recent_.back().seconds - recent_.front().seconds) / double(steps);
      label += ", " + format_duration(per_step * double(last - step)) + " left";
    }
    console_.show_progress(double(step) / double(std::max<std::int64_t>(last, 1)), label);
  }

  std::optional<std::string> get_stop_reason() override {
    return cli::get_stop_reason(record_.config.integrate.max_seconds);
  }

  void print_result(const RunResult& result) {
    console_.end_progress();
    print_last_row();
    if (result.last_step > 0)
      console_.print('\n' + make_averages_tables(result.segments, record_.n_particles).to_text());
    const BackendReport& backend = result.backend;
    print_kernel_table(backend.kernels);
    console_.print("");
    if (const auto rate = result.performance.atom_steps_per_s) {
      console_.print(fmt::format("settings: {}, skin {:.3g}, rebuilds {}",
                                 backend.kernel_set
                                     ? fmt::format("{} kernels", to_string(*backend.kernel_set))
                                     : fmt::format("threads {}", backend.threads.value_or(1)),
                                 backend.skin, backend.rebuilds));
      console_.print(fmt::format(
          "throughput: {:.4g} million atom-steps/s (apart from {:.2f} s start-up, {:.2f} "
          "s tuning, {:.2f} s warm-up)",
          *rate / 1e6, record_.startup_seconds, result.performance.tuning_seconds,
          result.performance.warmup.seconds));
    }
    console_.print("state hash: " + result.state_hash);
  }

 private:
  struct ProgressSample {
    double seconds;
    std::int64_t step;
  };

  void print_kernel_table(const std::vector<KernelTime>& kernels) {
    double total_ms = 0;
    std::size_t width = 12;
    for (const KernelTime& kernel : kernels) {
      total_ms += kernel.total_ms;
      width = std::max(width, kernel.name.size());
    }
    if (total_ms == 0) return;
    console_.print(fmt::format("\n{:<{}} {:>9} {:>11} {:>10} {:>6}{}", "kernel", width, "calls",
                               "total ms", "us/call", "share",
                               record_.device.gpu ? " registers spills (B) occupancy" : ""));
    for (const KernelTime& kernel : kernels) {
      const std::string per_call =
          kernel.calls > 0 ? fmt::format("{:.1f}", 1e3 * kernel.total_ms / double(kernel.calls))
                           : "-";
      console_.print(
          fmt::format("{:<{}} {:>9} {:>11.2f} {:>10} {:>5.1f}%{}", kernel.name, width, kernel.calls,
                      kernel.total_ms, per_call, 100 * kernel.total_ms / total_ms,
                      kernel.resources ? format_resource_columns(*kernel.resources) : ""));
    }
  }

  Console& console_;
  const RunRecord& record_;
  ThermoTable table_;
  std::int64_t max_last_step_;
  std::deque<ProgressSample> recent_;  ///< sliding window for the estimate of the remaining time
};

ExitCode execute_run(const RunOptions& options, Console& console) {
  catch_stop_signals();
  RecordedRun run(options.to_request(), console.get_logger());
  const RunRecord& record = run.get_record();
  if (run.is_finished()) {
    console.note(fmt::format("{} has already reached step {}; nothing is changed",
                             run.get_path().string(), record.first_step));
    console.print("state hash: " + record.result->state_hash);
    return ExitCode::Ok;
  }
  RunView view(console, record);
  try {
    run.execute(view);
  } catch (const std::exception&) {
    view.print_last_row();
    throw;
  }
  view.print_result(*record.result);
  if (record.result->status == RunStatus::Ok) return ExitCode::Ok;
  console.note(
      fmt::format("stopped by {} at step {}, {}", record.stopped_by, record.result->last_step,
                  record.config.output.checkpoint
                      ? "with a checkpoint; continue with --resume --out " + run.get_path().string()
                      : "with no checkpoint, as output.checkpoint is false"));
  return ExitCode::Stopped;
}

}  // namespace

void add_run(const Command& program) {
  const auto [command, options] =
      program.add_command("run", "Simulate the system of a config", execute_run);
  options.add_run_options(command, "Continue the run in --out from its checkpoint");
}

}  // namespace mdmini::cli
