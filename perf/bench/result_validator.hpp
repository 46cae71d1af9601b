// Validates the records of timed runs, and computes the scores.
#pragma once

#include "perf/bench/result.hpp"
#include "perf/bench/timing.hpp"

namespace mdmini::perf::bench {

class ResultValidator {
 public:
  /// `result` must have its Setup. Each record's problems and telemetry are added to it.
  explicit ResultValidator(Result& result);

  /// Returns the run's rate if its config, result and times are valid. Rounds beyond the suite's
  /// belong to a soak: they are checked, and not scored.
  std::optional<double> add(const Json& json);

  /// Reports missing records. Fills in the scores and cases if there is no problem.
  void compute_scores();

 private:
  struct Entry {
    Case bench_case;
    std::string checked_config;  ///< the last config that matched the suite's, as text
    std::map<std::int64_t, RunTiming> timings;  ///< by round; default values for an invalid run
    std::string first_hash;
    CaseResult result;
  };

  RunTiming check_record(const Json& json, const BenchFields& bench, Entry& entry);
  /// Throws InputError unless `record` comes from the disclosed process, and is not a copy.
  void check_origin(const Json& json, const StoredRecord& record, const BenchFields& bench);
  /// Needs every record. Throws InputError.
  void check_timings() const;
  [[nodiscard]] int count_rounds(const Entry& entry) const {
    return entry.bench_case.large ? 1 : get_round_count(result_.length);
  }

  Result& result_;
  std::vector<Entry> entries_;
  /// The times of each record as text, and the case and round in which they first occurred.
  std::map<std::string, std::string> labels_by_times_;
};

constexpr std::size_t kMaxProblems = 20;
/// Beyond kMaxProblems, adds "and more" once.
void add_problem(Result& result, const std::string& problem);

}  // namespace mdmini::perf::bench
