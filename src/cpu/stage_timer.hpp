#pragma once

#include <array>
#include <string>
#include <vector>

#include "model/record.hpp"
#include "model/stages.hpp"
#include "util/stopwatch.hpp"

namespace mdmini::cpu {

/// Attributes all elapsed time to stages, so that they add up to the wall time.
class StageTimer {
 public:
  void time(Stage stage, const auto& work) {
    charge(Stage::Host);
    work();
    charge(stage);
  }

  [[nodiscard]] double get_seconds(Stage stage) const { return seconds_[static_cast<int>(stage)]; }
  [[nodiscard]] std::int64_t get_call_count(Stage stage) const {
    return calls_[static_cast<int>(stage)];
  }

  std::vector<KernelTime> report() {
    charge(Stage::Host);
    std::vector<KernelTime> rows;
    for (int i = 0; i < kStageCount; ++i) {
      if (calls_[i] > 0)
        rows.push_back({std::string(to_string(Stage(i))), calls_[i], 1e3 * seconds_[i], {}});
    }
    return rows;
  }

 private:
  void charge(Stage stage) {
    seconds_[static_cast<int>(stage)] += watch_.restart();
    calls_[static_cast<int>(stage)] += 1;
  }

  Stopwatch watch_;
  std::array<double, kStageCount> seconds_{};
  std::array<std::int64_t, kStageCount> calls_{};
};

}  // namespace mdmini::cpu
