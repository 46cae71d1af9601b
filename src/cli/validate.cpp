#include "cli/report_directory.hpp"
#include "config/load.hpp"
#include "cpu/backend.hpp"
#include "cuda/backend.hpp"
#include "util/file.hpp"
#include "validate/checks/hashes.hpp"
#include "validate/harness/report.hpp"
#include "validate/harness/saved_case.hpp"
#include "validate/harness/suite.hpp"

namespace mdmini::cli {
namespace {

constexpr const char* kCaseDirectory = "case";

struct ValidateOptions : SimulationOptions {
  std::string config;
  std::string replay;
  std::string hashes_file;
  validate::SuiteOptions suite;
  bool fail_fast = false;
};

validate::Backends open_backends(const std::string& request, const LogCallback& log) {
  const Device device = choose_device(request, log);
  // No logger: a fallback to another kernel set appears in a check's name, or as a skip.
  return {device, get_backend_factory(device), cpu::make_all_pairs_backend, cpu::make_backend};
}

/// The files in --out that the command replaces. A replay saves no case.
std::vector<fs::path> list_output_files(const ValidateOptions& options,
                                        const fs::path& output_directory) {
  std::vector<fs::path> files{output_directory / kValidationFile, output_directory / kJunitFile};
  if (!options.replay.empty()) return files;
  for (const char* name : validate::kCaseFiles)
    files.push_back(output_directory / kCaseDirectory / name);
  return files;
}

void require_not_output(const fs::path& input, const std::vector<fs::path>& output_files) {
  for (const fs::path& file : output_files) {
    if (!is_same_file(input, file) && !is_same_file(input, file.string() + ".tmp")) continue;
    throw InputError(input.string() +
                     ": validate reads this file, and would also replace it; choose another --out, "
                     "or copy the file elsewhere");
  }
}

validate::Plan make_plan(const ValidateOptions& options, const std::vector<fs::path>& output_files,
                         const LogCallback& log) {
  const validate::Backends backends = open_backends(options.device, log);
  if (!options.replay.empty()) {
    for (const char* name : validate::kCaseFiles)
      require_not_output(fs::path(options.replay) / name, output_files);
    return validate::make_replay_plan(
        validate::load_case(options.replay, backends, options.overrides, log), options.suite);
  }
  if (options.config.empty()) return validate::make_built_in_plan(backends, options.suite);

  const Config config = load_config(options.config, options.overrides, log);
  require_not_output(options.config, output_files);
  InputFiles files = read_input_files(
      config, false, [&](const fs::path& file) { require_not_output(file, output_files); });
  return validate::make_config_plan({backends, config, prepare(config, std::move(files), log)},
                                    options.suite);
}

/// Returns false if the default directory cannot be created. A failure with --out is an error.
bool open_directory(const ValidateOptions& options, OutputDirectory& directory, Console& console) {
  require_replaceable(directory, {kValidationFile, kJunitFile, kCaseDirectory}, options.force);
  try {
    directory.create();
    return true;
  } catch (const MachineError& error) {
    if (!options.out.empty()) throw;
    console.note(std::string(error.what()) + "; no files are written");
    return false;
  }
}

ExitCode execute_validate(const ValidateOptions& parsed, Console& console) {
  ValidateOptions options = parsed;
  const int mode_count = int(!options.config.empty()) + int(!options.replay.empty()) +
                         int(!options.suite.only.empty()) + int(!options.hashes_file.empty());
  if (mode_count > 1)
    throw InputError("give only one of CONFIG, --replay, --only and --write-hashes");
  const LogCallback note = console.get_logger();
  if (!options.hashes_file.empty()) {
    write_text(options.hashes_file, validate::make_hashes(open_backends("cpu", note)));
    return ExitCode::Ok;
  }

  std::optional<OutputDirectory> directory(std::in_place, options.out);
  const bool has_directory = open_directory(options, *directory, console);
  const fs::path path = directory->path();
  options.suite.overrides = options.overrides;
  if (has_directory && options.replay.empty()) options.suite.case_directory = path / kCaseDirectory;
  const auto output_files =
      has_directory ? list_output_files(options, path) : std::vector<fs::path>{};
  // Called after input validation and before the checks, so a killed run leaves no stale verdict.
  const auto remove_output_files = [&] {
    for (const fs::path& file : output_files) fs::remove(file);
  };

  const auto print_lines = [&](const Strings& lines) {
    for (const std::string& line : lines) console.print(line);
  };
  const auto report_progress = [&](const validate::Outcome& partial, std::size_t done_count) {
    print_lines(validate::format_table_rows(partial, done_count));
    console.show_progress(double(done_count) / double(partial.results.size()),
                          partial.results[done_count - 1].name);
  };
  validate::Outcome outcome;
  try {
    outcome = validate::run_checks(
        [&](const LogCallback& log) { return make_plan(options, output_files, log); },
        {options.fail_fast, note, report_progress, remove_output_files});
  } catch (const std::exception&) {
    directory.reset();
    if (has_directory && options.out.empty()) fs::remove(path);  // it is new, and still empty
    throw;
  }
  console.end_progress();

  print_lines(validate::format_details(outcome));
  for (const std::string& line : validate::format_verdict(outcome)) {
    console.print(line);
    if (outcome.get_exit_code() != ExitCode::Ok) console.note_if_quiet(line);
  }
  if (has_directory) {
    write_text(path / kValidationFile, validate::to_json_text(outcome, cuda::describe_build()));
    write_text(path / kJunitFile, validate::to_junit(outcome));
    console.print("results: " + path.string());
  }
  return outcome.get_exit_code();
}

}  // namespace

void add_validate(const Command& program) {
  const auto [command, options] =
      program.add_command("validate", "Check this build on this device", execute_validate);
  command.add_option("config", "CONFIG", options.config, "Replaces the built-in systems");
  options.add_simulation_options(command);
  command.add_flag("--full", options.suite.full, "Add the long runs and the physics");
  command.add_option("--only", "PATTERN", options.suite.only,
                     "Run the checks whose name contains this; * matches anything");
  command.add_flag("--fail-fast", options.fail_fast, "Skip the checks after the first failure");
  command.add_option("--replay", "DIR", options.replay, "Run a case that a failure saved");
  command.add_option("--write-hashes", "FILE", options.hashes_file,
                     "For developers: write the long runs' hashes, from the CPU's all-pairs run");
}

}  // namespace mdmini::cli
