#include "cuda/tuning/tuner.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "model/skin.hpp"

namespace mdmini::cuda {

namespace {

struct TuningSample {
  KernelConfig config;     ///< the one that ran: after an overflow, not always the requested one
  double step_seconds;     ///< device time per step
  double rebuild_seconds;  ///< device time per rebuild
  double lifetime_sum;     ///< as in BatchState
  double expired_count;
};

TuningSample run_sample(Scheduler& scheduler, const KernelConfig& config, std::int64_t step_count) {
  const kernels::BatchState& batch = scheduler.get_batch_state();
  scheduler.begin_sample(config);
  scheduler.advance(batch.step + step_count, kMaxStep, {});
  const auto sum_mean_seconds = [&](std::initializer_list<Stage> stages) {
    double seconds = 0;
    for (const Stage stage : stages) {
      seconds += 1e-9 * double(batch.timers.nanoseconds[int(stage)]) /
                 double(std::max(1ULL, batch.timers.calls[int(stage)]));
    }
    return seconds;
  };
  using enum Stage;
  return {scheduler.get_config(), sum_mean_seconds({Step, Force, Integrate, PairCheck}),
          sum_mean_seconds({Plan, Bin, Scan, Sort, List}) + 3 * sum_mean_seconds({Skipped}),
          double(batch.lifetime_sum), double(batch.expired_count)};
}

/// A `deadline` is a fraction of the time budget.
class Tuner {
 public:
  Tuner(Scheduler& scheduler, const ClockFunction& clock)
      : scheduler_(scheduler), problem_(scheduler.get_problem()), clock_(clock) {}

  KernelConfig tune(const KernelConfig& initial, bool has_user_skin, std::int64_t step_count) {
    constexpr double kFractionOfRun = 0.15;
    constexpr double kMinSeconds = 0.3;
    constexpr double kMaxSeconds = 10;
    constexpr std::int64_t kWarmupSteps = 150;  // a lattice has melted by then
    const double step_seconds = run_sample(scheduler_, initial, 2).step_seconds;
    budget_ =
        std::clamp(kFractionOfRun * step_seconds * double(step_count), kMinSeconds, kMaxSeconds);
    sample_steps_ = std::clamp<std::int64_t>(std::llround(1e-3 / step_seconds), 20, 100);
    if (budget_ < 4 * step_seconds * double(sample_steps_)) return initial;
    run_sample(scheduler_, initial,
               std::min<std::int64_t>(kWarmupSteps, std::llround(0.3 * budget_ / step_seconds)));
    add_sample(initial, sample_steps_);

    const double skin = has_user_skin ? initial.skin : predict_skin(samples_.front());
    sample_skin(skin, 48, has_user_skin ? 0.65 : 0.5);
    for (const double factor : {1.125, 0.875, 1.25, 0.75, 1.5}) {
      if (!has_user_skin) sample_skin(std::round(100 * skin * factor) / 100, 2, 0.65);
    }
    sample_block_sizes(0.7);
    return resample_finalists();
  }

 private:
  /// Times the `count` best-ranked configurations for `skin`.
  void sample_skin(double skin, std::size_t count, double deadline) {
    if (!is_before(deadline)) return;
    std::vector<KernelConfig> ranked = rank_kernel_configs(problem_, skin);
    const KernelSet set = ranked.front().set;
    if (set != samples_.front().config.set) return;  // the kernel set does not fit this skin
    ranked.resize(std::min(count, ranked.size()));
    // The best shape so far comes first, if it fits this skin too.
    if (const auto incumbent = refit_kernel_config(problem_, find_best(samples_), skin))
      ranked.insert(ranked.begin(), *incumbent);
    for (const KernelConfig& config : ranked) {
      if (is_before(deadline) && !has_sample(config)) add_sample(config, sample_steps_);
    }
  }

  /// Times the best configuration so far with nearby block sizes.
  void sample_block_sizes(double deadline) {
    const KernelConfig best = find_best(samples_);
    if (best.set != KernelSet::Tiled || problem_.user_launch.block) return;
    for (const int warps : {1, -1, 2, 4, 8}) {
      KernelConfig config = best;
      const int block = config.shape.block += warps * kWarp;
      if (block > 0 && block <= kernels::kMaxBlock && is_before(deadline))
        add_sample(config, sample_steps_);
    }
  }

  /// Short samples are noisy, so the best few are timed again for longer.
  KernelConfig resample_finalists() {
    constexpr std::size_t kFinalists = 4;
    std::vector<TuningSample> ranked = samples_;
    std::ranges::sort(ranked, {}, [&](const TuningSample& sample) { return get_cost(sample); });
    ranked.resize(std::min(kFinalists, ranked.size()));
    const double steps =
        (budget_ - (clock_() - start_)) / (kFinalists * 1.5 * get_cost(ranked.front()));
    if (ranked.size() == 1 || steps < 2 * double(sample_steps_)) return ranked.front().config;
    for (TuningSample& sample : ranked) {
      sample = add_sample(sample.config,
                          std::min<std::int64_t>(std::llround(steps), 10 * sample_steps_));
    }
    return find_best(ranked);
  }

  [[nodiscard]] double predict_skin(const TuningSample& sample) const {
    const double skin = sample.config.skin;
    return predict_best_skin({problem_.r_cut, skin, problem_.estimate_neighbors(skin),
                              sample.step_seconds, get_rebuild_cost(sample)});
  }
  [[nodiscard]] bool is_before(double deadline) const {
    return clock_() - start_ < deadline * budget_;
  }
  [[nodiscard]] double get_cost(const TuningSample& sample) const {
    return sample.step_seconds + get_rebuild_cost(sample);
  }
  [[nodiscard]] KernelConfig find_best(const std::vector<TuningSample>& samples) const {
    return std::ranges::min(samples, {}, [&](const auto& s) { return get_cost(s); }).config;
  }
  TuningSample add_sample(const KernelConfig& config, std::int64_t step_count) {
    return samples_.emplace_back(run_sample(scheduler_, config, step_count));
  }
  [[nodiscard]] bool has_sample(const KernelConfig& config) const {
    const auto get_key = [](const KernelConfig& c) {
      return std::tuple(c.skin, c.shape.tiles, c.shape.block, c.shape.threads_per_atom);
    };
    return std::ranges::any_of(samples_,
                               [&](const auto& s) { return get_key(s.config) == get_key(config); });
  }

  /// Rebuild seconds per step. List lifetime is nearly proportional to the skin. A sample sees few
  /// lists expire, so the scaled mean over all skins acts as a prior, with the weight of four
  /// lists.
  [[nodiscard]] double get_rebuild_cost(const TuningSample& sample) const {
    double same_skin_sum = 0;
    double same_skin_count = 0;
    double scaled_sum = 0;
    double total_count = 0;
    for (const TuningSample& other : samples_) {
      scaled_sum += other.lifetime_sum * (sample.config.skin / other.config.skin);
      total_count += other.expired_count;
      if (other.config.skin != sample.config.skin) continue;
      same_skin_sum += other.lifetime_sum;
      same_skin_count += other.expired_count;
    }
    const double prior = scaled_sum > 0 ? scaled_sum / total_count : 2.0 * double(sample_steps_);
    return sample.rebuild_seconds * (same_skin_count + 4) / (same_skin_sum + 4 * prior);
  }

  Scheduler& scheduler_;
  const TuningProblem& problem_;
  const ClockFunction& clock_;
  double start_ = clock_();
  double budget_ = 0;  ///< seconds
  std::int64_t sample_steps_ = 0;
  std::vector<TuningSample> samples_;
};

}  // namespace

std::optional<KernelConfig> tune_kernel_config(Scheduler& scheduler, bool has_user_skin,
                                               std::int64_t step_count,
                                               const ClockFunction& clock) {
  const LaunchConfig& user = scheduler.get_problem().user_launch;
  KernelConfig best = scheduler.get_config();
  if (has_user_skin && user.block && user.threads_per_atom &&
      (user.tiles || best.set != KernelSet::Tiled))
    return std::nullopt;
  try {
    best = Tuner(scheduler, clock).tune(best, has_user_skin, step_count);
  } catch (const UnstableError&) {  // NOLINT(bugprone-empty-catch): the run will report it
  }
  scheduler.end_sampling();
  return best;
}

}  // namespace mdmini::cuda
