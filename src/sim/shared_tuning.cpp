#include "sim/shared_tuning.hpp"

#include <algorithm>
#include <cmath>

#include "cuda/sharing.hpp"
#include "util/process.hpp"
#include "util/stopwatch.hpp"

namespace mdmini {
namespace {

/// Enough for a lattice to melt, and for a backend to learn the lifetime of its lists.
constexpr std::int64_t kSettlingSteps = 200;

/// Stops a run after kSettlingSteps of its first dynamics, and keeps that state.
class SampleStateObserver : public OutputObserver {
 public:
  SampleStateObserver(const InitialState& start, const std::function<bool()>& should_stop)
      : segments_(start.system.segments), step_(start.state.step), should_stop_(should_stop) {}

  void on_segment(std::size_t index, std::int64_t /*max_last_step*/) override {
    stop_step_ = segments_[index].minimize ? INT64_MAX : step_ + kSettlingSteps;
  }
  void on_progress(std::int64_t step) override { step_ = step; }
  bool should_stop() override { return step_ >= stop_step_ || should_stop_(); }
  void on_last_state(const State& last) override {
    if (!segments_[last.get_segment_index()].minimize) state = last;
  }

  std::optional<State> state;

 private:
  const std::vector<Segment>& segments_;
  std::int64_t step_;
  std::int64_t stop_step_ = 0;
  const std::function<bool()>& should_stop_;
};

/// Total atom-steps per second, in the fastest of three intervals of `step_count`. The backends
/// capture new graphs in some intervals, one backend at a time.
double measure_throughput(const Config& config, const System& system, const State& state,
                          const SharedDevice& shared, const SharedTuning& tuning,
                          std::int64_t step_count) {
  const BackendFactory make_backend = get_backend_factory(shared.device, tuning);
  std::vector<std::unique_ptr<Backend>> backends(shared.run_count);
  std::int64_t target = state.step;
  const auto advance_all = [&](std::int64_t steps) {
    target += steps;
    const Stopwatch watch;
    run_in_parallel(backends.size(), backends.size(), [&](std::size_t i) {
      cuda::bind_thread(shared.device);
      if (!backends[i]) (backends[i] = make_backend(system, config.compute))->load(state);
      std::vector<Thermo> no_rows;
      backends[i]->advance(target, target + 1, no_rows);
    });
    return double(system.size() * backends.size()) * double(steps) / watch.get_seconds();
  };
  advance_all(std::min(kSettlingSteps, step_count));
  return std::max({advance_all(step_count), advance_all(step_count), advance_all(step_count)});
}

}  // namespace

SharedTuning tune_for_throughput(const Config& config,
                                 const std::shared_ptr<const InitialState>& start,
                                 const SharedDevice& shared, double atom_steps,
                                 const std::function<bool()>& should_stop) {
  constexpr double kFractionOfSweep = 0.1;
  constexpr double kMaxSeconds = 10;
  constexpr double kAtomStepsPerInterval = 3e7;
  constexpr double kMinGain = 1.01;
  // A run leaves its multiprocessors idle between kernels, so it can plan for more than its share.
  SharedTuning best{.gpu_divisor = int(shared.run_count + 3) / 4};
  const System& system = start->system;
  const std::int64_t step_count = std::clamp<std::int64_t>(
      std::llround(kAtomStepsPerInterval / double(system.size() * shared.run_count)), 50, 2000);
  // Two candidates take about eight intervals.
  if (kFractionOfSweep * atom_steps < 8 * double(step_count * system.size() * shared.run_count))
    return best;

  const Stopwatch watch;
  SampleStateObserver observer(*start, should_stop);
  Simulation(config, start, get_backend_factory(shared.device, best)).run(observer, false);
  if (!observer.state || should_stop()) return best;
  try {
    const auto measure = [&](const SharedTuning& tuning) {
      return measure_throughput(config, system, *observer.state, shared, tuning, step_count);
    };
    double best_rate = measure(best);
    const auto try_candidate = [&](const SharedTuning& candidate) {
      const double budget = std::min(kFractionOfSweep * atom_steps / best_rate, kMaxSeconds);
      if (candidate == best || watch.get_seconds() > budget || should_stop()) return false;
      const double rate = measure(candidate);
      if (rate < kMinGain * best_rate) return false;
      best = candidate;
      best_rate = rate;
      return true;
    };
    // Coordinate descent. Each line search goes down only if going up gains nothing.
    const auto search_line = [&](const auto& move) {
      for (const int direction : {1, -1}) {
        const SharedTuning origin = best;
        while (try_candidate(move(best, direction))) {
        }
        if (best != origin) return;
      }
    };
    search_line([&](SharedTuning tuning, int direction) {
      tuning.gpu_divisor =
          std::clamp(direction > 0 ? 2 * tuning.gpu_divisor : tuning.gpu_divisor / 2, 1,
                     int(shared.run_count));
      return tuning;
    });
    search_line([&](SharedTuning tuning, int direction) {
      const double skin = std::round(10 * tuning.skin + direction) / 10;
      if (!config.compute.skin && skin >= 0.2 && skin <= 1) tuning.skin = skin;
      return tuning;
    });
  } catch (const UnstableError&) {  // NOLINT(bugprone-empty-catch): the run will report it
  }
  return best;
}

}  // namespace mdmini
