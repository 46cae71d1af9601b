#include "perf/report/report.hpp"

#include <algorithm>
#include <numeric>

#include "perf/bench/describe.hpp"
#include "perf/bench/verify.hpp"
#include "perf/matrix/matrix.hpp"
#include "perf/probe/probe.hpp"
#include "perf/report/sections.hpp"
#include "record/output_directory.hpp"

namespace mdmini::perf::report {
namespace {

namespace fs = std::filesystem;

/// The parts of a directory's absolute path, from the last to the first.
Strings get_reversed_parts(const fs::path& directory) {
  const fs::path whole = (fs::absolute(directory) / "").lexically_normal().parent_path();
  Strings parts(whole.begin(), whole.end());
  std::ranges::reverse(parts);
  return parts;
}

/// The shortest suffix of the path that is unique among `all`. A report is shared, so it should not
/// reveal a home directory.
std::string get_unique_suffix(const std::vector<Strings>& all, const Strings& parts) {
  auto last = parts.begin();
  for (const Strings& other : all) {
    const auto mismatch = std::ranges::mismatch(parts, other).in1;
    if (mismatch != parts.end()) last = std::max(last, mismatch);
  }
  return std::accumulate(std::make_reverse_iterator(last + 1), parts.rend(), fs::path(),
                         std::divides<>());
}

std::vector<fs::path> list_probe_runs(const fs::path& directory) {
  std::set<fs::path> runs;
  for (const auto& entry : fs::directory_iterator(directory / kRunsDirectory)) {
    if (entry.is_symlink() || !entry.is_directory()) continue;
    require_regular_file(entry.path() / kRecordFile);
    read_json(entry.path() / kRecordFile, [](const Json& record) {
      require_schema(record, kProbeSchema);
      if (to_plain_text(record.at("status")) != "ok" || record.at("measurements").empty()) {
        throw InputError("has no measurements with the status \"ok\"");
      }
    });
    runs.insert(entry);
  }
  if (runs.empty()) throw InputError("holds no run of the probe");
  return {runs.begin(), runs.end()};
}

/// The subdirectories run-NNN, as `sweep` writes them, in numerical order.
std::vector<fs::path> list_numbered_runs(const fs::path& directory) {
  std::vector<fs::path> runs;
  for (const auto& entry : fs::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("run-") && name.find_last_not_of("0123456789") == 3 &&
        fs::is_directory(entry.symlink_status()))
      runs.push_back(entry);
  }
  std::ranges::sort(runs, {},
                    [](const fs::path& run) { return std::pair(run.native().size(), run); });
  return runs;
}

/// One section for each kind of result in `directory`, except those of `bench`. Appends to `runs`.
std::vector<Section> make_command_sections(const fs::path& directory, const std::string& name,
                                           std::vector<NamedRun>& runs) {
  std::vector<Section> sections;
  const auto add_if_exists = [&](const char* file, std::string_view schema,
                                 const std::function<Section(const Json&)>& make) {
    require_regular_file(directory / file);
    if (!fs::exists(directory / file)) return;
    sections.push_back(read_json(directory / file, [&](const Json& json) {
      require_schema(json, schema);
      return make(json);
    }));
  };
  add_if_exists(kRecordFile, kRunSchema, [&](const Json& record) {
    runs.push_back({name, read_record(record)});
    return make_run_section(runs.back().record, directory);
  });
  add_if_exists(kValidationFile, kValidationSchema, make_validation_section);
  add_if_exists(kComparisonFile, kComparisonSchema, make_comparison_section);
  add_if_exists(kMatrixFile, kMatrixSchema, make_matrix_section);
  add_if_exists(kMatrixRunFile, kMatrixRunSchema, make_matrix_run_section);
  if (fs::exists(directory / kProbeFile) &&
      fs::is_directory(fs::symlink_status(directory / kRunsDirectory))) {
    sections.push_back({"the probe's data arrived intact", with_json_context(directory, [&] {
                          return make_probe_table(list_probe_runs(directory));
                        })});
  }
  return sections;
}

Section make_submission_section(const Submission& submission) {
  const bench::Result& result = submission.result;
  Section section{bench::summarize(result), bench::to_document(result), get_warnings(result)};
  section.require(result.has_passed(), Status::Failed);
  if (result.has_passed()) add_curves({submission}, section.body);
  section.body.append(bench::make_disclosure_table(result));
  return section;
}

Section make_fleet_section(const fs::path& directory, double slow) {
  const bench::Fleet fleet = bench::verify_fleet(directory, slow, bench::verify);
  Section section{bench::summarize(fleet), bench::to_document(fleet), get_warnings(fleet)};
  section.require(fleet.findings.empty(), Status::Failed);
  return section;
}

/// The status is in the text too, because only HTML has colors.
void add_verdict(const std::string& name, const Section& section, Document& out) {
  const bool is_inconclusive = section.status == Status::Inconclusive;
  std::string line = name + ": ";
  if (!section.reason.empty()) {
    line += fmt::format("{}, {}: ", is_inconclusive ? "INCONCLUSIVE" : "FAILED", section.reason);
  }
  if (is_inconclusive) {
    out.add_warning(line + section.verdict);
  } else if (section.status == Status::Failed || !section.verdict.empty()) {
    out.add_verdict(section.status == Status::Passed, line + section.verdict);
  }
  for (const std::string& warning : section.warnings) {
    out.add_warning(fmt::format("{}: warning: {}", name, warning));
  }
}

}  // namespace

Report make_report(const std::vector<fs::path>& directories, double slow,
                   RunSummary::Format summary_format) {
  NamedSections sections;
  std::vector<Submission> submissions;
  std::vector<NamedRun> runs;
  bool has_numbered_runs = false;
  std::vector<Strings> paths;
  for (const fs::path& directory : directories) {
    if (!fs::is_directory(directory)) throw InputError(directory.string() + ": is no directory");
    paths.push_back(get_reversed_parts(directory));
  }
  for (std::size_t i = 0; i < directories.size(); ++i) {
    const fs::path& directory = directories[i];
    const std::size_t before = sections.size();
    const std::string name = get_unique_suffix(paths, paths[i]);
    if (fs::exists(fs::symlink_status(directory / bench::kBenchFile))) {
      const Submission submission{name, bench::verify(directory)};
      sections.emplace_back(name, make_submission_section(submission));
      if (submission.result.has_passed()) submissions.push_back(submission);
    }
    if (bench::is_fleet(directory))
      sections.emplace_back(name, make_fleet_section(directory, slow));
    for (Section& section : make_command_sections(directory, name, runs))
      sections.emplace_back(name, std::move(section));
    if (sections.size() > before) continue;
    for (const fs::path& run : list_numbered_runs(directory)) {
      has_numbered_runs = true;
      const std::string run_name = directories.size() > 1 ? name / run.filename() : run.filename();
      std::vector<Section> found = make_command_sections(run, run_name, runs);
      if (found.empty())
        found.push_back({.verdict = "it holds no results",
                         .status = Status::Inconclusive,
                         .reason = "it has not begun"});
      for (Section& section : found) sections.emplace_back(run_name, std::move(section));
    }
    if (sections.size() > before) continue;
    throw InputError(directory.string() +
                     ": holds no results of run, validate, matrix, compare, probe or bench");
  }
  const NamedSections rankings = make_ranking_sections(submissions);
  sections.insert(sections.begin(), rankings.begin(), rankings.end());

  Report report;
  report.summary = summarize_runs(runs);
  if (runs.size() > 1 || has_numbered_runs)
    report.document.add(report.summary.to_table(summary_format));
  for (const auto& [name, section] : sections) {
    add_verdict(name, section, report.document);
    report.status = std::max(report.status, section.status);
  }
  if (runs.size() > 1) {
    report.document.add_heading("Runs compared");
    report.document.add_line(
        "Each point is a row of the first table, with one standard error to either side.");
    report.document.append(make_summary_plots(report.summary));
  }
  for (const auto& [name, section] : sections) {
    report.document.add_heading(name);
    report.document.append(section.body);
  }
  return report;
}

}  // namespace mdmini::perf::report
