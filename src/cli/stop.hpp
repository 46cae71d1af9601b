// The reasons to stop a run early, with a checkpoint.
#pragma once

#include <optional>
#include <string>

namespace mdmini::cli {

/// Makes the signals of docs/running.md request a stop instead of terminating the process. A second
/// SIGINT or SIGTERM still terminates it, two seconds later.
void catch_stop_signals();

/// The name of a received signal, or "integrate.max_seconds" once `max_seconds` have elapsed.
std::optional<std::string> get_stop_reason(std::optional<double> max_seconds);

}  // namespace mdmini::cli
