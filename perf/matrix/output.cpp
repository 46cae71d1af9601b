// A matrix and its run, as documents and as JUnit XML.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "perf/matrix/matrix.hpp"
#include "util/junit.hpp"

namespace mdmini::perf {
namespace {

constexpr std::size_t kMaxSummaryChanges = 10;

JunitCase make_junit_case(const std::string& name, CellStatus status, const std::string& message) {
  const char* const element = status == CellStatus::Passed ? ""
                              : is_failure(status)         ? "failure"
                                                           : "skipped";
  return {"", name, element, fmt::format("{}: {}", to_string(status), message)};
}

JunitCase make_junit_case(const std::string& name, bool passed, const Strings& lines) {
  return make_junit_case(name, passed ? CellStatus::Passed : CellStatus::Failed,
                         fmt::format("{}", fmt::join(lines, "\n")));
}

std::string format_suite(const std::string& suite, std::vector<JunitCase> cases,
                         const Strings& gaps) {
  if (!gaps.empty()) cases.push_back(make_junit_case("every toolkit is covered", false, gaps));
  for (JunitCase& entry : cases) entry.class_name = suite;
  return format_junit(suite, cases);
}

/// "FAILED: 3 passed, 1 failed"
std::string format_counts(std::string overall_status, const auto& items) {
  for (char& c : overall_status) c = char(std::toupper(c));
  std::map<CellStatus, int, std::greater<>> by_status;
  for (const auto& item : items) by_status[item.status] += 1;
  Strings parts;
  for (const auto& [status, count] : by_status)
    parts.push_back(fmt::format("{} {}", count, to_string(status)));
  return fmt::format("{}: {}", overall_status, fmt::join(parts, ", "));
}

std::string describe_baseline_match(const BuiltCell& cell) {
  if (!cell.changes.empty()) return "CHANGED";
  if (cell.kernels.empty()) return "same status";
  std::string text;
  if (cell.recompiled > 0) text += fmt::format("; other code in {}", cell.recompiled);
  if (cell.unknown_code_count > 0) {
    text += fmt::format("; code unknown in {}", cell.unknown_code_count);
  }
  return text.empty() ? "same" : "same resources" + text;
}

Document::Row make_cell_row(const BuiltCell& cell, bool has_baseline) {
  int registers = 0;
  int spilling = 0;
  int spill_bytes = 0;
  int instructions = 0;
  for (const auto& [name, kernel] : cell.kernels) {
    registers = std::max(registers, kernel.registers);
    spilling += int(kernel.spill_store_bytes > 0);
    spill_bytes += kernel.spill_store_bytes;
    instructions += kernel.instructions;
  }
  Document::Row row{cell.config.name, cell.toolkit_version, cell.compilers.cuda_host.version,
                    cell.compilers.cxx.version, std::string(to_string(cell.status))};
  for (const int value :
       {int(cell.kernels.size()), registers, spilling, spill_bytes, instructions}) {
    row.push_back(cell.kernels.empty() ? "-" : std::to_string(value));
  }
  row.push_back(has_baseline ? describe_baseline_match(cell) : "-");
  return row;
}

void add_timings(const MatrixRun& run, const std::string& workload, Document& out) {
  out.add_table("lrrll", {workload, "M atom-steps/s", "time against the first (95% interval)",
                          "verdict", "kernels that differ"});
  for (const CellRun& cell_run : run.cell_runs) {
    if (cell_run.status != CellStatus::Passed) continue;
    const WorkloadTimes& times = cell_run.workloads.at(workload);
    const double rate = compute_geometric_mean(times.atom_steps_per_s);
    Document::Row row{cell_run.name(), fmt::format("{:.1f}", 1e-6 * rate), "", ""};
    Strings kernels;
    for (const ComparedTime& time : times.changes) {
      if (time.a.name == kOverall) {
        row[2] = describe(time.change);
        row[3] = to_string(time.verdict);
      } else if (!time.cause.empty()) {
        kernels.push_back(
            fmt::format("{} {:+.1f}%", time.a.name, to_percent(time.change.estimate)));
      }
    }
    row.push_back(fmt::format("{}", fmt::join(kernels, ", ")));
    out.add_row(row);
  }
}

Strings describe_hashes(const MatrixRun& run, const std::string& workload) {
  const auto& hashes = run.hashes.at(workload);
  Strings lines;
  for (const auto& [hash, cell_runs] : hashes) {
    lines.push_back(
        hashes.size() == 1
            ? fmt::format("{}: all {} give the hash {}", workload, cell_runs.size(), hash)
            : fmt::format("{}: {} from {}", workload, hash, fmt::join(cell_runs, ", ")));
  }
  return lines;
}

}  // namespace

std::string summarize(const Matrix& matrix) {
  const auto changed = std::ranges::count_if(
      matrix.cells, [](const BuiltCell& cell) { return !cell.changes.empty(); });
  return format_counts(matrix.get_status(), matrix.cells) +
         (matrix.has_baseline ? fmt::format("; {} changed from the baseline", changed) : "");
}

std::string summarize(const MatrixRun& run) {
  return format_counts(run.get_status(), run.cell_runs) +
         (run.hashes.empty()   ? "; no fixed workload ran"
          : run.hashes_agree() ? "; all fixed hashes agree"
                               : "; the fixed hashes DIFFER");
}

Document to_document(const Matrix& matrix, Detail detail) {
  Document out;
  out.add_table("lllllrrrrrl",
                {"cell", "nvcc", "nvcc host", "C++", "status", "kernels", "max registers",
                 "spilling", "spill stores (B)", "instructions", "baseline"});
  for (const BuiltCell& cell : matrix.cells) out.add_row(make_cell_row(cell, matrix.has_baseline));
  for (const BuiltCell& cell : matrix.cells) {
    if (is_failure(cell.status) || (detail == Detail::EachKernel && !cell.message.empty())) {
      out.add_line(cell.config.name + ": " + cell.message);
    }
    const std::size_t count = cell.changes.size();
    const std::size_t shown =
        detail == Detail::Summary ? std::min(count, kMaxSummaryChanges) : count;
    for (std::size_t i = 0; i < shown; ++i) out.add_line(cell.config.name + ": " + cell.changes[i]);
    if (shown == count) continue;
    out.add_line(fmt::format("{}: and {} more changes", cell.config.name, count - shown));
  }
  if (detail == Detail::EachKernel) {
    for (const std::string& gap : matrix.gaps) out.add_line(gap);
  }
  out.add_line(summarize(matrix));
  if (detail == Detail::Summary) return out;
  for (const BuiltCell& cell : matrix.cells) {
    out.add_table("lrrrrrrl", {cell.config.name, "registers", "spill stores", "spill loads",
                               "stack", "shared", "instructions", "machine code"});
    for (const auto& [name, kernel] : cell.kernels) {
      Document::Row row{name};
      for (const int value : {kernel.registers, kernel.spill_store_bytes, kernel.spill_load_bytes,
                              kernel.stack_bytes, kernel.shared_bytes, kernel.instructions}) {
        row.push_back(std::to_string(value));
      }
      row.push_back(kernel.code_hash);
      out.add_row(row);
    }
  }
  return out;
}

Document to_document(const MatrixRun& run, Detail detail) {
  Document out;
  out.add_table("lll", {"cell", "status", "reason or evidence"});
  for (const CellRun& cell_run : run.cell_runs) {
    if (detail == Detail::Summary && cell_run.code.empty() && !is_failure(cell_run.status) &&
        run.count(CellStatus::Passed) > 0) {
      continue;
    }
    out.add_row({cell_run.name(), std::string(to_string(cell_run.status)), cell_run.message});
  }
  for (const std::string& workload : run.workloads) add_timings(run, workload, out);
  for (const auto& [workload, hashes] : run.hashes) {
    for (const std::string& line : describe_hashes(run, workload)) out.add_line(line);
  }
  out.add_line(summarize(run));
  return out;
}

std::string to_junit(const Matrix& matrix) {
  std::vector<JunitCase> cases;
  for (const BuiltCell& cell : matrix.cells) {
    const std::string& name = cell.config.name;
    const auto status = cell.status == CellStatus::CompiledOnly ? CellStatus::Passed : cell.status;
    cases.push_back(make_junit_case(name + " compiles", status, cell.message));
    if (!matrix.has_baseline) continue;
    cases.push_back(
        make_junit_case(name + " matches the baseline", cell.changes.empty(), cell.changes));
  }
  return format_suite("mdmini matrix build", cases, matrix.gaps);
}

std::string to_junit(const MatrixRun& run) {
  std::vector<JunitCase> cases;
  cases.reserve(run.cell_runs.size() + run.hashes.size());
  for (const CellRun& cell_run : run.cell_runs)
    cases.push_back(make_junit_case(cell_run.name(), cell_run.status, cell_run.message));
  for (const auto& [name, hashes] : run.hashes) {
    cases.push_back(
        make_junit_case(name + " has one hash", hashes.size() == 1, describe_hashes(run, name)));
  }
  return format_suite("mdmini matrix run", cases, run.gaps);
}

}  // namespace mdmini::perf
