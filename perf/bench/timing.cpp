#include "perf/bench/timing.hpp"

#include <algorithm>

namespace mdmini::perf::bench {
namespace {

/// The parts of wall_seconds are disjoint intervals of one clock, so only rounding separates them.
constexpr double kRoundingSeconds = 1e-6;
/// `started` may come from the system clock, which a leap second shifts.
constexpr double kClockToleranceSeconds = 1;
/// The limits of an unrecorded idle time. Before the first run, the driver initializes. Between
/// runs, one backend is freed and one line written; a splice skips a whole suite, 29 s on an H100.
constexpr double kMaxInitializationSeconds = 900;
constexpr double kMaxIdleSeconds = 10;
/// Untimed steps cost what timed ones do, plus allocation, transfers and graph instantiation.
constexpr double kMaxUntimedRatio = 30;
/// NVML's energy counter is updated about ten times a second: 20% of this interval.
constexpr double kMinEnergySeconds = 0.5;
/// From Ampere on, a power reading is the mean of the preceding second, so it lags a rising load.
constexpr double kMaxPowerRatio = 3;
constexpr double kMinPowerRatio = 0.5;

double require_nonnegative(std::string_view name, double value) {
  return value == 0 ? 0 : require_positive(name, value);
}

double sum_samples(const StoredRecord& record, std::string_view name, auto member) {
  double sum = 0;
  for (const TimeSample& sample : record.result.performance.samples) {
    sum += require_positive(name, double(sample.*member));
  }
  return sum;
}

void check_kernel_times(const StoredRecord& record, double timed_seconds) {
  double kernel_seconds = 0;
  for (const KernelTime& kernel : record.result.backend.kernels) {
    if (kernel.name != "host")
      kernel_seconds += 1e-3 * require_nonnegative("total_ms", kernel.total_ms);
  }
  if (kernel_seconds > 0 && kernel_seconds <= 1.02 * timed_seconds + 1e-4) return;
  throw InputError(fmt::format("its kernels took {:.4g} s, and its samples add up to {:.4g} s",
                               kernel_seconds, timed_seconds));
}

}  // namespace

void map_fields(JsonMapper& mapper, BenchFields& bench) {
  mapper.map("case", bench.case_name);
  mapper.map("round", bench.round);
  mapper.map_if("run_id", bench.run_id);
  mapper.map_optional("idle_seconds", bench.idle_seconds);
  mapper.map_if("replica_spread", bench.replica_spread);
  mapper.map_if(!std::isnan(bench.other_seconds), "other_seconds", bench.other_seconds);
}

double parse_utc_time(const std::string& timestamp) {
  std::tm fields{};
  const char* const end = strptime(timestamp.c_str(), "%Y-%m-%dT%H:%M:%SZ", &fields);
  if (end != nullptr && *end == '\0') return double(timegm(&fields));
  throw InputError(fmt::format("started is \"{:.40}\"; expected a UTC timestamp", timestamp));
}

double compute_other_seconds(const StoredRecord& record) {
  const Performance& performance = record.result.performance;
  return require_positive("wall_seconds", record.wall_seconds) -
         require_nonnegative("startup_seconds", record.startup_seconds) -
         require_nonnegative("tuning_seconds", performance.tuning_seconds) -
         require_positive("warmup.seconds", performance.warmup.seconds) -
         sum_samples(record, "seconds", &TimeSample::seconds);
}

RunTiming read_timing(const StoredRecord& record, const BenchFields& bench,
                      const Case& bench_case) {
  const Performance& performance = record.result.performance;
  const auto timed_steps = double(bench_case.steps - get_warmup_steps(bench_case.steps));
  if (const double steps = sum_samples(record, "steps", &TimeSample::steps); steps != timed_steps) {
    throw InputError(
        fmt::format("its samples cover {} steps, and should cover {}", steps, timed_steps));
  }
  const double other_seconds = compute_other_seconds(record);
  const double timed_seconds = sum_samples(record, "seconds", &TimeSample::seconds);
  RunTiming timing{.label = bench.get_label(),
                   .start_time = parse_utc_time(record.started),
                   .wall_seconds = record.wall_seconds,
                   .timed_seconds = timed_seconds,
                   .untimed_seconds = performance.warmup.seconds + other_seconds,
                   .warmup_seconds = performance.warmup.seconds,
                   .atom_steps_per_s = double(record.n_particles) * timed_steps / timed_seconds,
                   .idle_seconds = {}};
  if (!(std::abs(timing.atom_steps_per_s / performance.atom_steps_per_s.value_or(NAN) - 1) <
        1e-9)) {
    throw InputError("its samples do not give the atom_steps_per_s that it states");
  }
  check_kernel_times(record, timed_seconds);

  double expected_other_seconds = std::max(other_seconds, 0.0);
  if (bench.run_id) {
    expected_other_seconds = require_nonnegative("other_seconds", bench.other_seconds);
    timing.idle_seconds = require_nonnegative("idle_seconds", bench.idle_seconds);
  }
  if (const double error = expected_other_seconds - other_seconds;
      !(std::abs(error) <= kRoundingSeconds)) {
    throw InputError(fmt::format("wall_seconds is {:.6f}, and its parts add up to {:.6f}",
                                 timing.wall_seconds, timing.wall_seconds + error));
  }
  return timing;
}

void check_timeline(double suite_start_time, const std::vector<RunTiming>& runs) {
  // The bounds of the current time, given all earlier timestamps and durations.
  double earliest = suite_start_time;
  double latest = suite_start_time + 1;
  for (const RunTiming& run : runs) {
    const bool is_first = &run == runs.data();
    earliest += run.idle_seconds.value_or(0);
    latest += run.idle_seconds.value_or(is_first ? kMaxInitializationSeconds : kMaxIdleSeconds);
    const double early_seconds = earliest - (run.start_time + 1);
    const double late_seconds = run.start_time - latest;
    if (const double error = std::max(early_seconds, late_seconds);
        error > kClockToleranceSeconds) {
      throw InputError(fmt::format(
          "{}: started is at least {:.0f} s too {} for {}", run.label, error,
          early_seconds > 0 ? "early" : "late",
          is_first ? "disclosure.started" : "the started and wall_seconds of the earlier records"));
    }
    earliest = std::max(earliest, run.start_time) + run.wall_seconds;
    latest = std::min(latest, run.start_time + 1) + run.wall_seconds;
  }
}

void check_timed_fraction(const std::vector<std::pair<Case, std::vector<RunTiming>>>& cases) {
  double total_timed_seconds = 0;
  double total_untimed_seconds = 0;
  for (const auto& [bench_case, rounds] : cases) {
    if (rounds[0].idle_seconds) return;
    // A stall only lengthens an interval, so the minimum over the rounds discards it.
    const auto get_minimum = [&](double RunTiming::* member) {
      return std::ranges::min(rounds, {}, member).*member;
    };
    total_timed_seconds += get_minimum(&RunTiming::timed_seconds);
    total_untimed_seconds += get_minimum(&RunTiming::untimed_seconds);
    const auto warmup_count = double(get_warmup_steps(bench_case.steps));
    const RunTiming fastest = std::ranges::min(rounds, {}, &RunTiming::timed_seconds);
    const double ratio = get_minimum(&RunTiming::warmup_seconds) / warmup_count /
                         (fastest.timed_seconds / (bench_case.steps - warmup_count));
    if (ratio > kMaxUntimedRatio) {
      throw InputError(fmt::format(
          "{}: its samples are {:.0f} times as fast as the warmup in wall_seconds; the limit is {}",
          fastest.label, ratio, kMaxUntimedRatio));
    }
  }
  if (total_untimed_seconds <= kMaxUntimedRatio * total_timed_seconds) return;
  throw InputError(
      fmt::format("the samples of a round add up to {:.3g} s, and leave {:.3g} s of wall_seconds "
                  "unexplained; the limit is {} times the samples",
                  total_timed_seconds, total_untimed_seconds, kMaxUntimedRatio));
}

std::optional<double> read_mean_power(const StoredRecord& record) {
  const auto& state = record.gpu_state;
  if (!state || state->seconds < kMinEnergySeconds || state->joules == 0) return std::nullopt;
  if (state->seconds > record.wall_seconds) {
    throw InputError(fmt::format("gpu_state.energy covers {:.4g} s, and wall_seconds is {:.4g}",
                                 state->seconds, record.wall_seconds));
  }
  if (!state->power_w) throw InputError("gpu_state has an energy, and no power_w to confirm it");
  const double watts = require_positive("joules", state->joules) / state->seconds;
  const double limit = state->power_limit_w ? state->power_limit_w->max : 0;
  const double min_watts = kMinPowerRatio * require_positive("power_w.mean", state->power_w->mean);
  const double max_watts =
      kMaxPowerRatio * std::fmax(require_positive("power_w.max", state->power_w->max), limit);
  if (watts >= min_watts && watts <= max_watts) return watts;
  throw InputError(fmt::format(
      "gpu_state.energy gives {:.4g} W, and the power readings allow {:.4g} to {:.4g} W", watts,
      min_watts, max_watts));
}

}  // namespace mdmini::perf::bench
