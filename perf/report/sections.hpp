// One section of a report for each kind of result.
#pragma once

#include "perf/bench/result.hpp"
#include "perf/report/report.hpp"
#include "record/json.hpp"
#include "record/summary.hpp"

namespace mdmini::perf::report {

struct Section {
  std::string verdict;  ///< empty if the section has only warnings
  Document body{};
  Strings warnings{};
  Status status = Status::Passed;
  std::string reason{};  ///< for `status`, unless `verdict` states it

  /// Unless `condition` holds, raises `status` to `otherwise`. The first reason for it is kept.
  void require(bool condition, Status otherwise, const std::string& message = "") {
    if (condition || otherwise <= status) return;
    status = otherwise;
    reason = message;
  }
  /// Checks the `status` value of a result file. An unknown value is a failure.
  void require_status(const std::string& value, const char* passed) {
    const std::set<std::string> inconclusive{"incomplete", "inconclusive", "nothing ran",
                                             "running",    "skipped",      "stopped"};
    require(value == passed, inconclusive.contains(value) ? Status::Inconclusive : Status::Failed,
            fmt::format("its status is \"{:.40}\"", value));
  }
};

using NamedSections = std::vector<std::pair<std::string, Section>>;

/// `directory` may have a thermo.csv, from which a `record` without segments gets them.
Section make_run_section(StoredRecord& record, const std::filesystem::path& directory);
/// The runs' averages against a key that varies between them.
Document make_summary_plots(const RunSummary& summary);
Section make_validation_section(const Json& validation);
Section make_comparison_section(const Json& comparison);
Section make_matrix_section(const Json& matrix);
Section make_matrix_run_section(const Json& results);

struct Submission {
  std::string name;
  bench::Result result;
};

/// A ranking for each group of comparable submissions, and a section on the rest. All have passed.
NamedSections make_ranking_sections(const std::vector<Submission>& submissions);
/// Throughput against size: for one submission its kernel sets, and for several each one's `tiled`.
void add_curves(const std::vector<Submission>& submissions, Document& out);

}  // namespace mdmini::perf::report
