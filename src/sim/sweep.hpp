// Many RecordedRuns of one config, side by side on one device. docs/sweep.md is the reference.
#pragma once

#include <atomic>

#include "sim/sweep_directory.hpp"

namespace mdmini {

/// `output_directory` is the sweep's, and `overrides` apply before `variations`.
struct SweepRequest : RunRequest {
  Strings variations;                   ///< the arguments of --vary
  std::size_t max_concurrent_runs = 0;  ///< 0 selects it from the device
};

struct SweepProgress {
  std::size_t ended_run_count = 0;
  std::size_t run_count = 0;  ///< without those that ended in an earlier process
  double fraction = 0;        ///< of their atom-steps
};

/// Only `get_stop_reason` is called concurrently, with itself and with the others.
struct SweepCallbacks {
  LogCallback log;
  std::function<void(const SweepProgress&)> on_progress;
  /// Takes a run's integrate.max_seconds.
  std::function<std::optional<std::string>(std::optional<double>)> get_stop_reason;
};

struct SweepResult {
  RunSummary summary;  ///< with the runs of earlier processes
  SweepPerformance performance;
  ExitCode exit_code = ExitCode::Ok;  ///< the most severe among the requested runs
  std::size_t unfinished_run_count = 0;
};

class Sweep {
 public:
  /// Reads and checks the input of every run, and changes no file.
  Sweep(const SweepRequest& request, SweepCallbacks callbacks);

  /// Creates or clears the output directory.
  void begin() { directory_.begin(); }
  /// Call it after `begin`. The failure of a run is logged, and does not stop the others.
  SweepResult execute();

  [[nodiscard]] const std::filesystem::path& get_path() const { return directory_.get_path(); }
  [[nodiscard]] const Device& get_device() const { return shared_.device; }
  [[nodiscard]] std::size_t get_run_count() const { return runs_.size(); }
  [[nodiscard]] std::size_t get_pending_count() const { return pending_.size(); }
  [[nodiscard]] std::size_t get_concurrent_count() const { return shared_.run_count; }

 private:
  struct Run {
    std::size_t index = 0;  ///< in `directory_`
    std::string label;      ///< its name and varied values
    Config config;
    ExistingResults policy = ExistingResults::Refuse;
    bool is_pending = true;
    std::size_t particle_count = 0;
    std::int64_t first_step = 0;
    MemoryEstimate memory;
    ExitCode exit_code = ExitCode::Stopped;
    std::atomic<std::int64_t> done_steps = 0;
    std::atomic<std::int64_t> total_steps = 0;

    [[nodiscard]] double to_atom_steps(std::int64_t steps) const {
      return double(particle_count) * double(steps);
    }
  };
  class Listener;

  void load_configs(const SweepRequest& request);
  void check_run(Run& run, ExistingResults policy);
  [[nodiscard]] std::size_t choose_concurrent_count(std::size_t limit) const;
  void tune();
  void execute_run(Run& run);
  [[nodiscard]] SweepProgress get_progress() const;
  [[nodiscard]] RunSummary summarize() const;
  /// Logs each distinct `line` once, under the first run that has it.
  void log_once(const Run& run, const std::string& line);

  SweepCallbacks callbacks_;
  SweepDirectory directory_;
  SharedDevice shared_;
  std::vector<Run> runs_;
  std::vector<Run*> pending_;
  std::atomic<std::size_t> ended_run_count_ = 0;
  std::mutex callback_mutex_;
  std::set<std::string> logged_lines_;
};

}  // namespace mdmini
