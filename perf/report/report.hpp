// One document from directories of results. docs/report.md is the manual.
#pragma once

#include <filesystem>
#include <vector>

#include "record/summary.hpp"
#include "util/document.hpp"

namespace mdmini::perf::report {

/// In order of severity. Inconclusive means that nothing failed, and evidence for a pass is
/// missing.
enum class Status { Passed, Inconclusive, Failed };

struct Report {
  Document document;
  Status status = Status::Passed;  ///< the most severe of any section
  RunSummary summary;
};

/// The document begins with a table of the runs, if there are several, and the verdicts. `slow` is
/// as for bench::verify_fleet. Throws InputError if a directory holds no results, or malformed
/// ones.
Report make_report(const std::vector<std::filesystem::path>& directories, double slow,
                   RunSummary::Format summary_format);

}  // namespace mdmini::perf::report
