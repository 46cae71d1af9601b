#include "perf/bench/verify.hpp"
#include "cli/options.hpp"
#include "perf/bench/describe.hpp"

namespace mdmini::cli {
namespace {

namespace bench = perf::bench;

struct VerifyOptions : FleetOptions {
  std::string directory;
};

ExitCode execute_verify(const VerifyOptions& options, Console& console) {
  const fs::path directory = options.directory;
  if (!fs::is_directory(directory)) {
    throw InputError(options.directory +
                     ": is no directory; give the one that `mdmini bench` wrote");
  }
  const bool has_ranks = bench::is_fleet(directory);
  ExitCode code = ExitCode::Ok;
  const auto print_verdict = [&](Document document, bool passed, const std::string& summary) {
    document.add_verdict(passed, summary);
    console.print(document.to_text());
    if (passed) return;
    console.note_if_quiet(summary);
    code = ExitCode::CheckFailed;
  };
  if (!has_ranks || exists(symlink_status(directory / bench::kBenchFile))) {
    const bench::Result result = bench::verify(directory);
    Document document = make_disclosure_table(result);
    document.append(to_document(result));
    print_verdict(document, result.has_passed(), summarize(result));
  }
  if (has_ranks) {
    const bench::Fleet fleet =
        bench::verify_fleet(directory, options.slow_percent / 100, bench::verify);
    print_verdict(to_document(fleet), fleet.findings.empty(), summarize(fleet));
  }
  return code;
}

}  // namespace

void add_verify(const Command& program) {
  const auto [command, options] = program.add_command(
      "verify", "Check a result of bench, and recompute its score; needs no GPU", execute_verify);
  command.add_required("directory", "DIR", options.directory, "One device's result, or a fleet's");
  options.add_fleet_options(command);
}

}  // namespace mdmini::cli
