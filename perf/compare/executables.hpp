// Timing several executables on one workload, in interleaved runs.
#pragma once

#include "perf/compare/compare.hpp"
#include "util/process.hpp"

namespace mdmini::perf {

struct BenchmarkTarget {
  std::string name;
  std::filesystem::path executable;
  Strings environment;
  std::filesystem::path directory;  ///< gets a numbered directory for each run
  ProcessResult last;               ///< after a failure, the target is not run again
  Strings tuning{};                 ///< overrides that pin the skin and the launch settings
  bool writes_checkpoint_by_default = true;  ///< false if it rejects output.checkpoint=false
};

struct Job {
  std::string config;
  Strings overrides;
  std::string device;
  double timeout_seconds = 0;  ///< of one process
};

/// Runs `job` once into `output_directory`, with no checkpoint. Returns nothing if the process
/// failed or left no valid record; `target.last` then has the cause.
std::optional<Sample> run_job(BenchmarkTarget& target, const Job& job,
                              const std::filesystem::path& output_directory);

/// Runs each target in the rounds from `first_round` to `last_round`, counted from 1, in the
/// order ABC CBA ABC, which cancels linear drift. `after_run` gets the fraction that is done.
void interleave(const std::vector<BenchmarkTarget*>& targets, const Job& job, int first_round,
                int last_round,
                const std::function<void(const BenchmarkTarget&, double)>& after_run);

/// Every member function throws InputError, UnstableError or MachineError if a process fails.
class ExecutablePair {
 public:
  ExecutablePair(std::array<BenchmarkTarget, 2> targets, Job job)
      : targets_(std::move(targets)), job_(std::move(job)) {}

  /// Checks that both executables can use the job's GPU, if it names one. Writes no file.
  void require_device();
  /// Pins A's tuning for both, unless `compute.kernels: auto` gives B another kernel set: B then
  /// keeps its own. All records go under `runs_directory`. Returns the overrides that A runs with.
  Strings freeze_tuning(const std::filesystem::path& runs_directory);
  /// A CollectSamples. `report_progress` gets the fraction of `repeat_count` that is done.
  std::array<SampleSet, 2> collect_samples(int repeat_count,
                                           const std::function<void(double)>& report_progress);

 private:
  std::array<BenchmarkTarget, 2> targets_;
  Job job_;
  int round_count_ = 0;
};

}  // namespace mdmini::perf
