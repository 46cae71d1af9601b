#pragma once

#include <algorithm>

#include "model/record.hpp"

namespace mdmini {

/// How many of a run's steps are not timed.
constexpr std::int64_t get_warmup_steps(std::int64_t steps) {
  return std::min<std::int64_t>(200, steps / 10);
}

/// Collects a run's wall times in a bounded number of samples.
class ThroughputMeter {
 public:
  explicit ThroughputMeter(Performance& performance) : performance_(performance) {}

  /// All time so far, and the steps up to `end_step`, count as warm-up.
  void restart_warmup(std::int64_t end_step) {
    for (const TimeSample& sample : performance_.samples) accumulate(performance_.warmup, sample);
    performance_.samples.clear();
    warmup_end_ = end_step;
    slices_ = 0;
    slices_per_sample_ = 1;
  }
  [[nodiscard]] std::int64_t get_warmup_end() const { return warmup_end_; }

  /// Adds the slice that has ended at `step`.
  void add(std::int64_t step, TimeSample slice) {
    constexpr std::size_t kMaxSamples = 1024;
    std::vector<TimeSample>& samples = performance_.samples;
    if (step <= warmup_end_) return accumulate(performance_.warmup, slice);
    if (slices_++ % slices_per_sample_ == 0) samples.emplace_back();
    accumulate(samples.back(), slice);
    if (slices_ < kMaxSamples * slices_per_sample_) return;
    for (std::size_t i = 0; i < kMaxSamples / 2; ++i) {
      samples[i] = samples[2 * i];
      accumulate(samples[i], samples[2 * i + 1]);
    }
    samples.resize(kMaxSamples / 2);
    slices_per_sample_ *= 2;
  }

  void compute_rate(std::size_t particle_count) {
    TimeSample total;
    for (const TimeSample& sample : performance_.samples) accumulate(total, sample);
    if (total.steps > 0)
      performance_.atom_steps_per_s = double(particle_count) * double(total.steps) / total.seconds;
  }

 private:
  static void accumulate(TimeSample& total, TimeSample part) {
    total = {total.steps + part.steps, total.seconds + part.seconds};
  }

  Performance& performance_;
  std::int64_t warmup_end_ = 0;
  std::size_t slices_ = 0;
  std::size_t slices_per_sample_ = 1;
};

}  // namespace mdmini
