#pragma once

#include <chrono>

namespace mdmini {

class Stopwatch {
 public:
  [[nodiscard]] double get_seconds() const { return Seconds(Clock::now() - start_).count(); }

  /// The time since the last lap, or since the start.
  double restart() {
    const auto before = start_;
    start_ = Clock::now();
    return Seconds(start_ - before).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  Clock::time_point start_ = Clock::now();
};

inline const Stopwatch kProcessStopwatch;

inline double get_seconds_since_start() { return kProcessStopwatch.get_seconds(); }

}  // namespace mdmini
