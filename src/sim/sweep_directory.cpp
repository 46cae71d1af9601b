#include "sim/sweep_directory.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "sim/variation.hpp"
#include "util/file.hpp"

namespace mdmini {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSweepSchema = "mdmini-sweep/1";

std::set<std::string> get_varied_keys(const Strings& combination) {
  std::set<std::string> keys;
  for (const std::string& assignment : combination) keys.insert(get_assigned_key(assignment));
  return keys;
}

}  // namespace

SweepDirectory::SweepDirectory(const fs::path& path, ExistingResults policy)
    : directory_(path), replaces_(policy == ExistingResults::Replace) {
  if (!directory_.has(kSweepFile)) {
    if (directory_.results().empty() && !directory_.has(kSummaryFile)) return;
    throw InputError(fmt::format("{}: holds results and no {}; choose another --out", path.string(),
                                 kSweepFile));
  }
  if (policy == ExistingResults::Refuse) {
    throw InputError(path.string() +
                     ": already holds a sweep; choose another --out, continue it with --resume, or "
                     "replace it with --force");
  }
  read_json(directory_ / kSweepFile, [&](const Json& json) {
    require_schema(json, kSweepSchema);
    for (const Json& run : json.at("runs")) {
      if (find_text(run, "/name") != get_run_name(combinations_.size()))
        throw InputError("is malformed: expected the run " + get_run_name(combinations_.size()));
      combinations_.push_back(decode_json<Strings>(run.at("set")));
    }
  });
  earlier_run_count_ = combinations_.size();
  if (replaces_) combinations_.clear();
}

std::vector<std::size_t> SweepDirectory::assign_runs(const std::vector<Strings>& combinations) {
  const auto keys = get_varied_keys(combinations.front());
  std::map<Strings, std::size_t> earlier_indices;
  for (const Strings& earlier : combinations_) {
    if (get_varied_keys(earlier) != keys) {
      throw InputError(
          fmt::format("{}: the sweep varies {}; --resume can add values, but not change the keys",
                      get_path().string(), fmt::join(get_varied_keys(earlier), ", ")));
    }
    earlier_indices.emplace(normalize_combination(earlier), earlier_indices.size());
  }
  std::vector<std::size_t> indices;
  for (const Strings& combination : combinations) {
    // The round trip through JSON replaces invalid UTF-8, as it did in sweep.json.
    const auto stored = decode_json<Strings>(parse_json(dump_json(encode_json(combination))));
    const auto found = earlier_indices.find(normalize_combination(stored));
    indices.push_back(found == earlier_indices.end() ? combinations_.size() : found->second);
    if (found != earlier_indices.end()) continue;
    if (indices.back() >= earlier_run_count_) require_unused(indices.back());
    combinations_.push_back(combination);
  }
  return indices;
}

void SweepDirectory::require_unused(std::size_t index) const {
  if (!directory_.has(get_run_name(index)) ||
      OutputDirectory(get_run_path(index)).results().empty())
    return;
  throw InputError(get_run_path(index).string() +
                   ": holds results that are not part of this sweep; choose another --out");
}

void SweepDirectory::require_not_a_result(const fs::path& input) const {
  std::error_code ignored;  // reading `input` reports it
  const fs::path target = fs::canonical(input, ignored);
  const std::string parent = target.parent_path().filename();
  std::size_t number = 0;
  if (parent.starts_with("run-"))
    std::from_chars(parent.data() + 4, parent.data() + parent.size(), number);
  if (number > 0 && number <= std::max(earlier_run_count_, get_run_count()) &&
      fs::equivalent(target.parent_path(), get_run_path(number - 1), ignored)) {
    throw InputError(fmt::format(
        "{}: is in a run's directory, which this sweep writes; choose another --out, or "
        "copy the file elsewhere",
        input.string()));
  }
}

void SweepDirectory::begin() {
  directory_.create();
  // All are locked first, so that a run that is in use stops the sweep before any removal.
  for (const bool removes : {false, true}) {
    for (std::size_t index = 0; replaces_ && index < earlier_run_count_; ++index) {
      const OutputDirectory run(get_run_path(index));
      if (removes) run.remove_results();
    }
  }
  std::error_code not_empty;  // a directory with other files stays
  for (std::size_t index = get_run_count(); index < earlier_run_count_; ++index)
    fs::remove(get_run_path(index), not_empty);
  fs::remove(directory_ / kSummaryFile);
  write_text(directory_ / kSweepFile, dump_json(make_manifest()));
}

void SweepDirectory::end(const RunSummary& summary, const SweepPerformance& performance) const {
  write_text(directory_ / kSummaryFile,
             format_csv_table(summary.to_table(RunSummary::Format::Data)));
  if (performance.atom_steps == 0) return;
  Json manifest = make_manifest();
  manifest["performance"] = {{"atom_steps_per_s", performance.atom_steps / performance.seconds},
                             {"seconds", performance.seconds},
                             {"tuning_seconds", performance.tuning_seconds},
                             {"concurrent_runs", performance.concurrent_runs}};
  if (performance.gpu_state) manifest["gpu_state"] = to_json(*performance.gpu_state);
  write_text(directory_ / kSweepFile, dump_json(manifest));
}

Json SweepDirectory::make_manifest() const {
  Json runs = Json::array();
  for (const Strings& combination : combinations_)
    runs.push_back({{"name", get_run_name(runs.size())}, {"set", encode_json(combination)}});
  return {{"schema", kSweepSchema}, {"runs", runs}};
}

std::string SweepDirectory::get_run_name(std::size_t index) {
  return fmt::format("run-{:03}", index + 1);
}

fs::path SweepDirectory::get_run_path(std::size_t index) const {
  return get_path().empty() ? fs::path() : directory_ / get_run_name(index);
}

std::optional<StoredRecord> SweepDirectory::read_run_record(std::size_t index) const try {
  if (!directory_.has(get_run_name(index))) return std::nullopt;
  return read_json(get_run_path(index) / kRecordFile,
                   [](const Json& json) { return read_record(json); });
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace mdmini
