// Runs checks in a worker process, which is replaced after a crash, a timeout or an exception that
// may have left the device unusable. Creating a CUDA context for each check would be too slow.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/backend.hpp"
#include "validate/harness/check.hpp"

namespace mdmini::validate {

struct Plan {
  Device device;
  std::vector<Check> checks;
  double timeout_seconds = 60;  ///< the longest interval between a check's heartbeats
};

struct RunnerOptions {
  bool fail_fast = false;
  LogCallback notify;
  /// Called with the outcome so far, and how many of its results are final.
  std::function<void(const Outcome&, std::size_t)> progress;
  /// Called once, in the first worker, after the plan is made and before any check runs.
  std::function<void()> before_checks = {};
};

/// `make_plan` is called in each worker, and must give the same checks each time. What it throws is
/// thrown here. Neither CUDA nor OpenMP survives a fork, so this process must not have used them.
Outcome run_checks(const std::function<Plan(const LogCallback&)>& make_plan,
                   const RunnerOptions& options);

}  // namespace mdmini::validate
