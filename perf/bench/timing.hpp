// Consistency checks of the times and energy in bench records. docs/bench.md derives the limits.
#pragma once

#include "perf/bench/suite.hpp"
#include "record/json.hpp"

namespace mdmini::perf::bench {

/// The `bench` key that a line of records.jsonl adds to record.json.
struct BenchFields {
  std::string case_name;
  std::int64_t round = 0;
  std::optional<std::string> run_id;  ///< older results lack it, and the next two
  double idle_seconds = 0;
  double other_seconds = 0;
  std::optional<double> replica_spread;

  /// "melt/20/fixed/tiled, round 2"
  [[nodiscard]] std::string get_label() const {
    return fmt::format("{:.60}, round {}", case_name, round);
  }
};
void map_fields(JsonMapper& mapper, BenchFields& bench);

struct RunTiming {
  std::string label;      ///< the case and round, for error messages
  double start_time = 0;  ///< Unix time, truncated to seconds
  double wall_seconds = 0;
  double timed_seconds = 0;    ///< the sum of the samples
  double untimed_seconds = 0;  ///< wall_seconds less startup, tuning and the samples
  double warmup_seconds = 0;
  double atom_steps_per_s = 0;
  /// From the end of the previous run. Absent if the record does not account for all of its time.
  std::optional<double> idle_seconds;
};

/// Converts "2027-01-04T13:13:00Z" to Unix time. Throws InputError.
double parse_utc_time(const std::string& timestamp);

/// performance.wall_seconds less startup, tuning, warmup and the samples.
double compute_other_seconds(const StoredRecord& record);

/// Throws InputError if the times in `record` contradict each other.
RunTiming read_timing(const StoredRecord& record, const BenchFields& bench, const Case& bench_case);

/// Throws InputError unless `runs`, in execution order, follow `suite_start_time` and each other.
void check_timeline(double suite_start_time, const std::vector<RunTiming>& runs);

/// For records that do not account for all of their time: throws InputError if the samples are
/// implausibly short beside the untimed part. Each element of `cases` holds the rounds of one case.
void check_timed_fraction(const std::vector<std::pair<Case, std::vector<RunTiming>>>& cases);

/// In watts, from NVML's energy counter; nullopt if it covers too short an interval. Throws
/// InputError if it contradicts the power readings or wall_seconds.
std::optional<double> read_mean_power(const StoredRecord& record);

}  // namespace mdmini::perf::bench
