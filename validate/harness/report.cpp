#include "validate/harness/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <map>
#include <sstream>
#include <utility>

#include "model/state.hpp"
#include "util/document.hpp"
#include "util/junit.hpp"

namespace mdmini::validate {
namespace {

/// GROUP/CASE; or GROUP, for checks that have no precision.
std::string get_row_name(const Result& result) {
  if (result.precision.empty()) return result.get_group();
  return result.name.substr(0, result.name.find('/', result.name.find('/') + 1));
}

std::string describe_stage(const Result& failure) {
  if (failure.stage == Stage::Unknown) return "stage unknown";
  return fmt::format("stage {}, kernel {}", to_string(failure.stage), failure.get_kernel_name());
}

std::string format_counts(const Outcome& outcome) {
  return fmt::format("{} passed, {} failed, {} skipped", outcome.count(Status::Passed),
                     outcome.count(Status::Failed), outcome.count(Status::Skipped));
}

std::string quote_for_shell(const std::string& text) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || std::strchr("/._-", c); };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::vector<std::string> format_table_rows(const Outcome& outcome, std::size_t done) {
  const std::vector<Result>& all = outcome.results;
  const std::string name = get_row_name(all[done - 1]);
  Outcome row;
  double seconds = 0;
  std::size_t name_width = 0;
  for (const Result& result : all) {
    name_width = std::max(name_width, get_row_name(result).size());
    if (get_row_name(result) == name) seconds += row.results.emplace_back(result).seconds;
  }
  const Result* failure = row.find_first_failure();
  const auto count = [&](Status status) { return std::to_string(row.count(status)); };
  // The header sets the width of each column, so rows that are formatted one by one align.
  Document table;
  table.add_table("lrrrrl", {fmt::format("{:{}}", "checks", name_width), "passed", "failed",
                             "skipped", "seconds", "result"});
  table.add_row({name, count(Status::Passed), count(Status::Failed), count(Status::Skipped),
                 fmt::format("{:.2f}", seconds),
                 failure != nullptr                    ? "FAILED: " + describe_stage(*failure)
                 : row.get_exit_code() == ExitCode::Ok ? "ok"
                                                       : "INCONCLUSIVE"});
  const std::string text = table.to_text();
  std::vector<std::string> lines;
  if (done == 1) {
    lines = {fmt::format("Validating on the {}: {}", outcome.gpu ? "GPU" : "CPU", outcome.device),
             "", text.substr(0, text.find('\n'))};
  }
  const bool is_last_of_row = done == all.size() || get_row_name(all[done]) != name;
  if (is_last_of_row && row.count(Status::Skipped) < row.results.size()) {
    lines.push_back(text.substr(text.find('\n') + 1));
  }
  return lines;
}

std::vector<std::string> format_details(const Outcome& outcome) {
  std::vector<std::string> quantities;
  std::map<std::pair<std::string, std::string>, Measurement> worst;
  std::map<std::string, int> skipped;
  for (const Result& result : outcome.results) {
    if (result.status == Status::Skipped) skipped[result.message] += 1;
    if (result.status == Status::Skipped || result.precision.empty()) continue;
    for (const Measurement& m : result.measurements) {
      if (std::ranges::count(quantities, m.quantity) == 0) quantities.push_back(m.quantity);
      Measurement& kept = worst.try_emplace({m.quantity, result.precision}, m).first->second;
      if (m.get_error_ratio() > kept.get_error_ratio()) kept = m;
    }
  }

  Document document;
  document.add_table("lrrr",
                     {"error / tolerance, at the largest ratio", "fixed", "single", "double"});
  for (const std::string& quantity : quantities) {
    const auto format_cell = [&](const char* precision) {
      const auto m = worst.find({quantity, precision});
      if (m == worst.end()) return std::string("-");
      return fmt::format("{:.2g} / {:.2g}", m->second.error, m->second.tolerance);
    };
    document.add_row(
        {quantity, format_cell("fixed"), format_cell("single"), format_cell("double")});
  }
  for (const auto& [reason, count] : skipped) {
    document.add_line(fmt::format("{} skipped: {}", count, reason));
  }
  return {"", document.to_text()};
}

std::vector<std::string> format_verdict(const Outcome& outcome) {
  const Result* first = outcome.find_first_failure();
  if (outcome.get_exit_code() == ExitCode::Ok) return {"PASSED: " + format_counts(outcome)};
  if (first == nullptr) {
    const std::string verdict = "INCONCLUSIVE: " + format_counts(outcome);
    const auto missing = std::ranges::find_if(outcome.results, &Result::is_missing);
    if (missing == outcome.results.end()) return {verdict};
    const auto missing_count = std::ranges::count_if(outcome.results, &Result::is_missing);
    return {fmt::format("Selected checks that did not run: {}. The first is {}: {}", missing_count,
                        missing->name, missing->message),
            verdict};
  }
  std::vector<std::string> lines{
      fmt::format("First failure: {}, {}", first->name, describe_stage(*first))};
  std::istringstream message(first->message);
  for (std::string line; std::getline(message, line);) lines.push_back("  " + line);
  for (const Result& result : outcome.results) {
    if (result.saved_case.empty()) continue;
    lines.push_back(fmt::format("Replay {} with: {}", result.name,
                                format_replay_command(result.saved_case, outcome.gpu)));
  }
  lines.push_back("FAILED: " + format_counts(outcome));
  return lines;
}

std::string to_json_text(const Outcome& outcome, const std::optional<CudaBuild>& cuda) {
  Json json = encode_json(outcome);
  Json& build = json[kBuildKey] = {{"commit", kBuild.commit},
                                   {"compiler", kBuild.compiler},
                                   {"number_format", kNumberFormatVersion}};
  if (cuda) build["cuda"] = {{"toolkit", cuda->toolkit}, {"flags", cuda->flags}};
  return dump_json(json);
}

std::string to_junit(const Outcome& outcome) {
  // JUnit consumers treat skipped cases as a pass, so the skips that prevent one are errors.
  const bool has_failure = outcome.find_first_failure() != nullptr;
  std::vector<JunitCase> cases;
  for (const Result& result : outcome.results) {
    JunitCase entry{result.get_group(), result.name, "", result.message, "", "", result.seconds};
    if (result.status == Status::Failed) {
      entry.element = "failure";
      entry.type = to_string(result.stage);
      entry.text = std::exchange(entry.message, describe_stage(result));
    } else if (result.status == Status::Skipped) {
      entry.element = result.required && !has_failure ? "error" : "skipped";
    }
    cases.push_back(std::move(entry));
  }
  return format_junit("mdmini validate", cases);
}

std::string format_replay_command(const std::string& directory, bool gpu) {
  return fmt::format("mdmini validate --device {} --replay {}", gpu ? "gpu" : "cpu",
                     quote_for_shell(directory));
}

}  // namespace mdmini::validate
