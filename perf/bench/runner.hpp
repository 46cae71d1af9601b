// Runs the suite and writes a result directory.
#pragma once

#include "perf/bench/result.hpp"
#include "perf/matrix/matrix.hpp"

namespace mdmini::perf::bench {

struct RunnerHooks {
  std::function<Device()> open_device;
  std::function<BackendFactory(const Device&)> get_backend_factory;
  Progress progress;
  /// Polled between runs: a reason to stop, such as a signal.
  std::function<std::optional<std::string>()> get_stop_reason;
};

/// Throws InputError unless each override sets a tuning key, and leaves the workload unchanged.
void require_only_tuning(const Strings& overrides);

/// Writes kBenchFile first with the status "running", so that a crashed rank has recorded its host.
/// A device failure becomes the result's `error`, and is not thrown.
Result run_suite(const Setup& setup, const Strings& tuning, const std::filesystem::path& directory,
                 const RunnerHooks& hooks);

}  // namespace mdmini::perf::bench
