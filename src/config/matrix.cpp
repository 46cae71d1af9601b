#include "config/matrix.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "config/load.hpp"
#include "config/resolved.hpp"
#include "config/value.hpp"

namespace mdmini {
namespace {

namespace fs = std::filesystem;
using yaml::Value;
using FlagSets = std::map<std::string, std::vector<std::string>>;

constexpr std::size_t kMaxCells = 4096;

bool matches_glob(const char* pattern, const std::string& text) {
  return fnmatch(pattern, text.c_str(), FNM_EXTMATCH) == 0;
}

std::vector<Value> get_items_or_self(const Value& input) {
  return input.is_list() ? input.get_items() : std::vector{input};
}

std::vector<Value> get_optional_members(const Value& input, std::string_view key) {
  const auto section = input.find(key);
  return section && !section->is_null() ? section->get_members() : std::vector<Value>{};
}

std::vector<std::string> read_strings(const std::optional<Value>& input) {
  std::vector<std::string> strings;
  if (!input) return strings;
  for (const Value& item : get_items_or_self(*input)) strings.push_back(item.as_text());
  return strings;
}

std::string require_plain_name(const std::string& name, const Value& input) {
  if (!is_plain_name(name) || name.size() > 64)
    input.fail("a name may have up to 64 letters, digits and + - . _");
  return name;
}

/// CMake passes flags to a shell unquoted, so shell metacharacters are rejected.
std::vector<std::string> read_flag_set(const Value& input) {
  for (const Value& flag : get_items_or_self(input)) {
    if (flag.as_text().empty() || matches_glob("*[!-A-Za-z0-9_=,.+:/]*", flag.as_text())) {
      flag.fail("a flag may have letters, digits and - _ = , . + : /; list several as [A, B]");
    }
  }
  return read_strings(input);
}

void read_toolkit(const Value& input, CellConfig& cell) {
  cell.name = cell.toolkit = input.as_text();
  if (cell.toolkit != kDefault && !matches_glob("[1-9][0-9].[0-9]?([0-9])", cell.toolkit)) {
    input.fail("expected a CUDA version such as 12.0, or default");
  }
}

void read_target(const Value& input, CellConfig& cell) {
  const std::string& text = input.as_text();
  const bool sass = matches_glob("sm_[1-9][0-9]?([0-9])?(+compute_[1-9][0-9]?([0-9]))", text);
  if (!sass && !matches_glob("compute_[1-9][0-9]?([0-9])", text)) {
    input.fail("expected sm_90 (machine code), compute_90 (PTX) or sm_90+compute_90 (both)");
  }
  if (sass) cell.sass = std::stoi(text.substr(text.find('_') + 1));
  if (matches_glob("*compute*", text)) cell.ptx = std::stoi(text.substr(text.rfind('_') + 1));
  cell.name += "-" + text;
}

void read_host_compiler(const Value& input, CellConfig& cell) {
  cell.host_compiler = input.as_text();
  if (input.as_text() != kDefault)
    cell.name += "-" + require_plain_name(fs::path(input.as_text()).filename(), input);
}

void read_flags(const Value& input, const FlagSets& sets, CellConfig& cell) {
  if (input.as_text() == kDefault) return;
  if (!sets.contains(input.as_text()))
    input.fail("flag_sets has no \"" + yaml::make_excerpt(input.as_text()) + '"');
  cell.flags = sets.at(input.as_text());
  cell.name += "-" + input.as_text();
}

/// Every combination of a group's toolkits, targets, host compilers and flags.
std::vector<CellConfig> read_group(const Value& input, const FlagSets& sets) {
  input.require_known_keys({"toolkits", "targets", "host_compilers", "flags", "build"});
  std::vector<CellConfig> cells(1);
  cells[0].host_compiler = kDefault;
  if (const auto build = input.find("build")) {
    cells[0].kernels_only = build->as_index_in({"executable", "kernels"}) == 1;
  }
  const auto add_axis = [&](const std::optional<Value>& axis, const auto& read) {
    if (!axis) return;
    const std::vector<Value> items = get_items_or_self(*axis);
    if (items.empty()) axis->fail("is empty");
    if (cells.size() * items.size() > kMaxCells) {
      axis->fail(fmt::format("makes more than {} cells", kMaxCells));
    }
    std::vector<CellConfig> product;
    for (const CellConfig& cell : cells) {
      for (const Value& item : items) read(item, product.emplace_back(cell));
    }
    cells = std::move(product);
  };
  add_axis(input.require("toolkits"), read_toolkit);
  add_axis(input.require("targets"), read_target);
  add_axis(input.find("host_compilers"), read_host_compiler);
  add_axis(input.find("flags"),
           [&](const Value& item, CellConfig& cell) { read_flags(item, sets, cell); });
  return cells;
}

void add_cell(const CellConfig& cell, const Value& group, std::vector<CellConfig>& cells) {
  const auto duplicate = std::ranges::find(cells, cell.name, &CellConfig::name);
  if (duplicate == cells.end()) {
    if (cells.size() == kMaxCells) group.fail(fmt::format("makes more than {} cells", kMaxCells));
    cells.push_back(cell);
  } else if (duplicate->host_compiler != cell.host_compiler || duplicate->flags != cell.flags) {
    group.fail("two different cells would have the name " + cell.name);
  } else {
    duplicate->kernels_only = duplicate->kernels_only && cell.kernels_only;
  }
}

WorkloadConfig read_workload(const Value& input, const fs::path& directory) {
  input.require_known_keys({"config", "set"});
  std::string file = input.require("config").as_text();
  std::error_code ignored;
  const auto builtin = get_builtin_configs().find(file);
  const bool is_on_disk =
      builtin == get_builtin_configs().end() || fs::exists(directory / file, ignored);
  const std::vector<std::string> overrides = read_strings(input.find("set"));
  Config config;
  try {
    if (is_on_disk) file = directory / file;
    config = parse_config(is_on_disk ? read_config_text(file) : std::string(builtin->second), file,
                          directory, overrides);
  } catch (const InputError& error) {
    input.fail(error.what());
  }
  if (!config.system.lattice || (config.field && !config.field->pore)) {
    input.fail(
        "reads a file, which the GPU host would lack; use a lattice or a built-in "
        "field");
  }
  if (config.integrate.steps == 0) input.fail("has no steps to time");
  return {require_plain_name(input.get_name(), input), dump_resolved_config(config),
          is_on_disk ? file : ""};
}

}  // namespace

bool is_plain_name(const std::string& name) {
  return name.size() <= 200 && !name.contains('\0') && matches_glob("[+_A-Za-z0-9]*", name) &&
         !matches_glob("*[!-+._A-Za-z0-9]*", name);
}

MatrixConfig load_matrix(const std::string& file) {
  const yaml::Entry root = yaml::parse_document(read_config_text(file), file);
  Config source_locations;
  source_locations.name = file;
  const Value input(root, "", source_locations);
  input.require_known_keys({"version", "cells", "flag_sets", "workloads"});
  if (const auto version = input.find("version")) std::ignore = version->as_integer(1, 1);

  FlagSets sets;
  for (const Value& set : get_optional_members(input, "flag_sets")) {
    if (set.get_name() == kDefault) set.fail("this name is reserved: it means no extra flags");
    sets[require_plain_name(set.get_name(), set)] = read_flag_set(set);
  }
  MatrixConfig matrix;
  for (const Value& group : get_items_or_self(input.require("cells"))) {
    for (const CellConfig& cell : read_group(group, sets)) add_cell(cell, group, matrix.cells);
  }
  if (matrix.cells.empty()) input.require("cells").fail("is empty");
  for (const Value& workload : get_optional_members(input, "workloads")) {
    matrix.workloads.push_back(read_workload(workload, fs::path(file).parent_path()));
  }
  if (matrix.workloads.empty()) {
    const std::string default_config(get_builtin_configs().at("lj.yaml"));
    matrix.workloads.push_back(
        {"lj", dump_resolved_config(parse_config(default_config, "lj.yaml", {}, {}))});
  }
  return matrix;
}

}  // namespace mdmini
