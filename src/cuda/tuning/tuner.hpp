// The autotuner: it times the best-ranked configurations on the real system.
#pragma once

#include "cuda/scheduler.hpp"

namespace mdmini::cuda {

/// Returns the time in seconds, from any origin.
using ClockFunction = std::function<double()>;

/// The fastest configuration found for a run of `step_count`, in a small fraction of that run's
/// time; or nothing if the user specified every parameter. It advances the scheduler's state.
std::optional<KernelConfig> tune_kernel_config(Scheduler& scheduler, bool has_user_skin,
                                               std::int64_t step_count, const ClockFunction& clock);

}  // namespace mdmini::cuda
