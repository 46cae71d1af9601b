#include <algorithm>
#include <fstream>

#include "cli/report_directory.hpp"
#include "io/text/text.hpp"
#include "perf/report/report.hpp"
#include "util/file.hpp"

namespace mdmini::cli {
namespace {

struct ReportOptions : FleetOptions {
  Strings directories;
  std::string out = "report.html";
  std::string summary;
  bool force = false;
};

std::string format_report(const Document& document, const std::string& suffix) {
  if (suffix == ".md") return "# mdmini report\n\n" + document.to_markdown();
  return suffix == ".csv" ? document.to_csv() : document.to_html("mdmini report");
}

/// Whether `file` begins as an earlier output of `option` does. No other command writes HTML.
bool is_earlier_output(std::string_view option, const fs::path& file) {
  const std::string suffix = io::to_lower_case(file.extension().string());
  if (suffix == ".html" || suffix == ".htm") return !fs::is_symlink(file);
  if (suffix != ".md" && suffix != ".csv") return false;
  const std::string header = option == "--summary" ? "\"run\"," : format_report({}, suffix);
  std::string prefix(header.size(), '\0');
  std::ifstream(file, std::ios::binary).read(prefix.data(), std::streamsize(prefix.size()));
  return prefix == header;
}

/// Throws InputError if `out` is a file below `directory`, or a link to one, other than a report.
void require_not_input(const char* option, const fs::path& out, const fs::path& directory) {
  std::error_code ignored;
  // This also resolves "missing/../file", whose directory would be created before the write.
  const fs::path target = fs::weakly_canonical(fs::absolute(out), ignored);
  const auto is_input = [&](const fs::path& file) {
    return is_same_file(file, target) && !is_earlier_output(option, file);
  };
  const bool is_thermo_file =
      out.filename() == kThermoFile && is_same_file(target.parent_path(), directory);
  if (is_thermo_file ||
      (fs::is_regular_file(target, ignored) &&
       std::ranges::any_of(fs::recursive_directory_iterator(
                               directory, fs::directory_options::skip_permission_denied, ignored),
                           is_input))) {
    throw InputError(fmt::format("{0} {1}: is a file of the results in {2}; choose another {0}",
                                 option, out.string(), directory.string()));
  }
}

void require_writable(const char* option, const fs::path& out, const ReportOptions& options) {
  for (const std::string& directory : options.directories)
    require_not_input(option, out, directory);
  if (!options.force && fs::exists(fs::symlink_status(out))) {
    throw InputError(fmt::format("{}: exists; choose another {}, or replace it with --force",
                                 out.string(), option));
  }
}

void write_with_directories(const fs::path& out, const std::string& text) {
  if (out.has_parent_path()) fs::create_directories(out.parent_path());
  write_text(out, text);
}

ExitCode execute_report(const ReportOptions& options, Console& console) {
  const fs::path out = options.out;
  const std::string suffix = io::to_lower_case(out.extension().string());
  if (suffix != ".html" && suffix != ".htm" && suffix != ".md" && suffix != ".csv") {
    throw InputError("--out " + options.out + ": expected a file that ends in .html, .md or .csv");
  }
  require_writable("--out", out, options);
  const bool writes_summary = !options.summary.empty();
  if (writes_summary) {
    require_writable("--summary", options.summary, options);
    if (fs::weakly_canonical(fs::absolute(options.summary)) ==
        fs::weakly_canonical(fs::absolute(out)))
      throw InputError("--summary " + options.summary + ": is also --out; choose another file");
  }
  const auto [document, status, summary] = perf::report::make_report(
      {options.directories.begin(), options.directories.end()}, options.slow_percent / 100,
      suffix == ".csv" ? RunSummary::Format::Data : RunSummary::Format::Display);
  if (writes_summary && summary.rows.empty())
    throw InputError("--summary: no directory holds a run");
  write_with_directories(out, format_report(document, suffix));
  if (writes_summary)
    write_with_directories(options.summary,
                           format_csv_table(summary.to_table(RunSummary::Format::Data)));
  console.print(document.get_verdicts().to_text() + "\nreport: " + options.out);
  using perf::report::Status;
  if (status == Status::Passed) return ExitCode::Ok;
  console.note_if_quiet(document.get_verdicts().to_text());
  return status == Status::Failed ? ExitCode::CheckFailed : ExitCode::Inconclusive;
}

}  // namespace

void add_report(const Command& program) {
  const auto [command, options] = program.add_command(
      "report", "Make one page from directories of results; needs no GPU", execute_report);
  command.add_required("directories", "DIR", options.directories, "Results of any other command");
  command.add_option("--out", "FILE", options.out, "A .html, .md or .csv file (report.html)");
  command.add_option("--summary", "FILE", options.summary,
                     "Also write a CSV file with a row for each run");
  options.add_fleet_options(command);
  command.add_flag("--force", options.force, "Replace those files");
}

}  // namespace mdmini::cli
