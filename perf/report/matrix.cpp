// The sections for `matrix build` and `matrix run`: toolkits by targets.
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "perf/matrix/matrix.hpp"
#include "perf/report/sections.hpp"

namespace mdmini::perf::report {
namespace {

/// sm_90 before sm_100.
struct VersionLess {
  bool operator()(const std::string& a, const std::string& b) const {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  }
};

class Grid {
 public:
  /// A cell's name is TOOLKIT-TARGET, and then its compiler and flags, which go with the target.
  void set(const std::string& cell, const std::string& value) {
    constexpr std::size_t kMaxToolkits = 100;
    const std::size_t dash = std::min(cell.find('-'), cell.size());
    toolkits_.insert(cell.substr(0, dash));
    if (toolkits_.size() > kMaxToolkits) throw InputError("has more than 100 toolkits");
    values_[cell.substr(std::min(dash + 1, cell.size()))][cell.substr(0, dash)] = value;
  }

  void add_to(const std::string& title, Document& out) {
    Document::Row head{title};
    for (const std::string& toolkit : toolkits_) head.push_back("CUDA " + toolkit);
    out.add_table('l' + std::string(toolkits_.size(), 'r'), head);
    for (auto& [target, by_toolkit] : values_) {
      Document::Row row{target};
      for (const std::string& toolkit : toolkits_) row.push_back(by_toolkit[toolkit]);
      out.add_row(row);
    }
  }

 private:
  std::set<std::string, VersionLess> toolkits_;
  std::map<std::string, std::map<std::string, std::string>, VersionLess> values_;
};

std::string format_status_counts(const auto& items) {
  std::map<std::string_view, int> by_status;
  for (const auto& item : items) by_status[to_string(item.status)] += 1;
  Strings parts;
  for (const auto& [status, count] : by_status)
    parts.push_back(fmt::format("{} {}", count, status));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string get_cell_run_name(const CellRun& cell_run) {
  // Only a cell with both SASS and PTX runs twice.
  return cell_run.cell.contains('+') ? cell_run.cell + "/" + cell_run.code : cell_run.cell;
}

void add_workload(const MatrixRun& run, const std::string& workload, Document& out) {
  Grid grid;
  Bars bars{workload + ": against the first cell", "% more time, with its 95% interval", {}};
  for (const CellRun& cell_run : run.cell_runs) {
    if (cell_run.status != CellStatus::Passed || !cell_run.workloads.contains(workload)) continue;
    const std::string name = get_cell_run_name(cell_run);
    const auto& [samples, rates, changes] = cell_run.workloads.at(workload);
    grid.set(name, format_figure(1e-6 * compute_geometric_mean(rates)));
    if (!changes.empty()) bars.bars.push_back(make_change_bar(name, changes[0].change));
  }
  grid.add_to(workload + ", M atom-steps/s", out);
  if (!bars.bars.empty()) out.add(bars);
}

}  // namespace

Section make_matrix_section(const Json& json) {
  const Matrix matrix = read_matrix(json);
  Section section{"matrix build: " + format_status_counts(matrix.cells), {}, matrix.gaps};
  section.require_status(json.at("status"), "ok");
  std::map<std::string, bool> is_toolkit_built;
  Grid grid;
  Document remarks;
  int changed = 0;
  for (const BuiltCell& cell : matrix.cells) {
    const std::string& name = cell.config.name;
    int registers = 0;
    std::int64_t spills = 0;
    for (const auto& [kernel_name, kernel] : cell.kernels) {
      registers = std::max(registers, kernel.registers);
      spills += kernel.spill_store_bytes;
    }
    grid.set(name, registers > 0 ? fmt::format("{} / {}", registers, spills)
                                 : std::string(to_string(cell.status)));
    if (is_failure(cell.status)) remarks.add_line(name + ": " + cell.message);
    section.require(!is_failure(cell.status), Status::Failed, name + " did not compile");
    is_toolkit_built[name.substr(0, name.find('-'))] |= cell.status == CellStatus::CompiledOnly;
    changed += int(!cell.changes.empty());
    for (const std::string& change : cell.changes)
      remarks.add_line(fmt::format("{}: {}", name, change));
  }
  section.require(changed == 0, Status::Failed, "the baseline differs");
  section.require(!is_toolkit_built.empty(), Status::Inconclusive, "it has no cell");
  for (const auto& [toolkit, is_built] : is_toolkit_built) {
    section.require(is_built, Status::Inconclusive, "no cell was built with CUDA " + toolkit);
  }
  if (changed > 0) section.verdict += fmt::format("; {} changed from the baseline", changed);
  grid.add_to("most registers / bytes spilled", section.body);
  section.body.append(remarks);
  return section;
}

Section make_matrix_run_section(const Json& json) {
  const MatrixRun run = read_matrix_run(json);
  const bool hashes_agree = run.hashes_agree() && json.at("hashes_agree") != false;
  Section section{"matrix run: " + format_status_counts(run.cell_runs), {}, run.gaps};
  if (!run.hashes.empty()) {
    section.verdict += hashes_agree ? "; all fixed hashes agree" : "; the fixed hashes DIFFER";
  }
  section.require_status(json.at("status"), "ok");
  section.require(hashes_agree, Status::Failed, "the hashes differ");
  section.require(run.count(CellStatus::Passed) > 0, Status::Inconclusive, "no cell ran");
  Document& out = section.body;
  Grid grid;
  std::set<std::string> workloads;
  for (const CellRun& cell_run : run.cell_runs) {
    const std::string name = get_cell_run_name(cell_run);
    grid.set(name, std::string(to_string(cell_run.status)));
    for (const auto& [workload, times] : cell_run.workloads) workloads.insert(workload);
    if (!is_failure(cell_run.status)) continue;
    section.require(false, Status::Failed, name + " did not pass");
    out.add_line(name + ": " + cell_run.message);
  }
  grid.add_to("status", out);
  for (const std::string& workload : workloads) add_workload(run, workload, out);
  out.add_table("lll", {"workload", "hash", "cells"});
  for (const auto& [workload, hashes] : run.hashes) {
    for (const auto& [hash, cells] : hashes) {
      out.add_row({workload, hash, fmt::to_string(fmt::join(cells, ", "))});
    }
  }
  return section;
}

}  // namespace mdmini::perf::report
