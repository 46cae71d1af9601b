#include "cli/stop.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>

#include "util/stopwatch.hpp"

namespace mdmini::cli {
namespace {

/// Schedulers and launchers often deliver one signal twice within this time.
constexpr double kDuplicateSeconds = 0.1;
/// The time to write a checkpoint after a second SIGINT or SIGTERM.
constexpr unsigned kGraceSeconds = 2;

const std::map<int, const char*> kStopSignals{{SIGINT, "SIGINT"},   {SIGTERM, "SIGTERM"},
                                              {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"},
                                              {SIGXCPU, "SIGXCPU"}, {SIGHUP, "SIGHUP"}};

std::atomic<int> stop_signal{0};
std::atomic<double> first_termination_seconds{-1};
std::atomic<int> fatal_signal{0};

void raise_fatal_signal(int /*alarm*/) {
  std::signal(fatal_signal, SIG_DFL);
  kill(getpid(), fatal_signal);
}

void handle_stop_signal(int number) {
  stop_signal = number;
  if (number != SIGINT && number != SIGTERM) return;
  if (first_termination_seconds < 0) first_termination_seconds = get_seconds_since_start();
  if (get_seconds_since_start() > first_termination_seconds + kDuplicateSeconds &&
      fatal_signal.exchange(number) == 0) {
    std::signal(SIGALRM, raise_fatal_signal);
    alarm(kGraceSeconds);
  }
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  sigaction(SIGHUP, nullptr, &action);
  const bool ignores_hangup = action.sa_handler == SIG_IGN;  // as under nohup
  action = {};
  action.sa_handler = handle_stop_signal;
  action.sa_flags = SA_RESTART;
  for (const auto& [number, name] : kStopSignals) {
    if (number != SIGHUP || !ignores_hangup) sigaction(number, &action, nullptr);
  }
}

std::optional<std::string> get_stop_reason(std::optional<double> max_seconds) {
  if (const int number = stop_signal) return kStopSignals.at(number);
  if (max_seconds && get_seconds_since_start() >= *max_seconds) return "integrate.max_seconds";
  return std::nullopt;
}

}  // namespace mdmini::cli
