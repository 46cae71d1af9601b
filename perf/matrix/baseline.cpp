// A baseline is a text table with a line for each kernel, so that a diff of it can be read.
#include <fmt/format.h>

#include <array>
#include <sstream>

#include "perf/matrix/matrix.hpp"
#include "util/json.hpp"

namespace mdmini::perf {
namespace {

using cuda::CompiledKernel;

constexpr std::string_view kHeader =
    "mdmini-baseline/1 cell kernel registers spill_stores spill_loads stack shared instructions "
    "code";

/// A change in any of these fails the gate.
constexpr std::array kResources{std::pair{"registers", &CompiledKernel::registers},
                                std::pair{"spill stores", &CompiledKernel::spill_store_bytes},
                                std::pair{"spill loads", &CompiledKernel::spill_load_bytes},
                                std::pair{"stack", &CompiledKernel::stack_bytes},
                                std::pair{"shared memory", &CompiledKernel::shared_bytes}};

/// Substrings of kernel names in older baselines, and their current spelling.
constexpr std::array<std::array<std::string_view, 2>, 3> kKernelRenames{
    {{"flat_", "verlet_"},
     {"lookout_kernel", "pair_check_kernel"},
     {"Mixture", "CoefficientStorage"}}};

std::string migrate_kernel_name(std::string name) {
  for (const auto& [from, to] : kKernelRenames) {
    if (name.contains(from)) name.replace(name.find(from), from.size(), to);
  }
  return name;
}

void check_cell(const BuiltCell& before, BuiltCell& cell) {
  if (before.status != cell.status) {
    const auto change = fmt::format("{} -> {}", to_string(before.status), to_string(cell.status));
    cell.changes.push_back(change);
    return;
  }
  for (const auto& [name, kernel] : before.kernels) {
    if (!cell.kernels.contains(name)) cell.changes.push_back(name + ": is gone");
  }
  for (const auto& [name, kernel] : cell.kernels) {
    const auto old = before.kernels.find(name);
    if (old == before.kernels.end()) {
      cell.changes.push_back(name + ": is new");
      continue;
    }
    const bool is_known = !old->second.code_hash.empty() && !kernel.code_hash.empty();
    cell.unknown_code_count += int(!is_known);
    cell.recompiled += int(is_known && old->second.code_hash != kernel.code_hash);
    std::string changes;
    for (const auto& [label, member] : kResources) {
      if (old->second.*member == kernel.*member) continue;
      changes += fmt::format("{} {} {} -> {}", changes.empty() ? ":" : ",", label,
                             old->second.*member, kernel.*member);
    }
    if (!changes.empty()) cell.changes.push_back(name + changes);
  }
}

}  // namespace

Baseline read_baseline(const std::filesystem::path& file) {
  const std::string hint = "; --write-baseline makes one";
  if (!exists(file)) throw InputError(file.string() + ": cannot read the baseline" + hint);
  std::istringstream lines(with_json_context(file, [&] { return read_text(file); }));
  std::string schema;
  lines >> schema;
  if (schema.starts_with("\xEF\xBB\xBF")) schema.erase(0, 3);  // a UTF-8 byte order mark
  if (schema != kHeader.substr(0, kHeader.find(' '))) {
    throw InputError(file.string() + ": does not begin with mdmini-baseline/1" + hint);
  }
  Baseline baseline;
  std::string line;
  std::getline(lines, line);
  for (int line_number = 2; std::getline(lines, line); ++line_number) {
    std::istringstream fields(line);
    std::string cell;
    std::string name;
    if (!(fields >> cell)) continue;
    fields >> name;
    if (name == "compiled" || name == "unsupported") {
      using enum CellStatus;
      baseline[cell].status = name == "compiled" ? CompiledOnly : Unsupported;
      continue;
    }
    CompiledKernel& kernel = baseline[cell].kernels[migrate_kernel_name(name)];
    for (const auto& [label, member] : kResources) fields >> kernel.*member;
    if (!(fields >> kernel.instructions >> kernel.code_hash)) {
      throw InputError(fmt::format("{}:{}: expected a cell, a kernel, six numbers and a hash",
                                   file.string(), line_number));
    }
    if (kernel.code_hash == "-") kernel.code_hash.clear();
  }
  return baseline;
}

std::string to_baseline_text(const Baseline& baseline) {
  std::string text = fmt::format("{}\n", kHeader);
  for (const auto& [name, cell] : baseline) {
    text += name + (cell.status == CellStatus::Unsupported ? " unsupported\n" : " compiled\n");
    for (const auto& [kernel_name, kernel] : cell.kernels) {
      text += name + ' ' + kernel_name;
      for (const auto& [label, member] : kResources) text += fmt::format(" {}", kernel.*member);
      text += fmt::format(" {} {}\n", kernel.instructions,
                          kernel.code_hash.empty() ? "-" : kernel.code_hash);
    }
  }
  return text;
}

void check_baseline(const Baseline& baseline, Matrix& matrix) {
  matrix.has_baseline = true;
  for (BuiltCell& cell : matrix.cells) {
    const auto before = baseline.find(cell.config.name);
    if (before == baseline.end()) {
      cell.changes.emplace_back("is not in the baseline");
    } else {
      check_cell(before->second, cell);
    }
  }
}

}  // namespace mdmini::perf
