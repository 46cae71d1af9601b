#include <fnmatch.h>
#include <sched.h>

#include <algorithm>

#include "cli/report_directory.hpp"
#include "config/load.hpp"
#include "perf/matrix/matrix.hpp"
#include "util/file.hpp"

namespace mdmini::cli {
namespace {

/// Relative to the matrix's directory.
fs::path get_cell_executable(const perf::BuiltCell& cell) {
  return fs::path(perf::kCellsDirectory) / cell.config.name / "mdmini";
}

struct CellSelection {
  std::string input;
  Strings only;
  std::int64_t jobs = 1;

  void add_selection_options(const Command& command, const char* jobs_help) {
    command.add_option("--only", "PATTERN", only,
                       "Select the cells whose name contains this; * matches anything");
    command.add_number("--jobs", "N", jobs, 1, 4096, jobs_help);
  }

  template <class Cell>
  void select_cells(std::vector<Cell>& cells, const auto& get_name) const {
    if (cells.empty()) throw InputError(input + ": has no cells");
    const auto matches = [&](const std::string& pattern, const Cell& cell) {
      return fnmatch(("*" + pattern + "*").c_str(), get_name(cell).c_str(), 0) == 0;
    };
    const auto is_unselected = [&](const Cell& cell) {
      return std::ranges::none_of(only, [&](const auto& glob) { return matches(glob, cell); });
    };
    for (const std::string& pattern : only) {
      if (std::ranges::any_of(cells, std::bind_front(matches, pattern))) continue;
      throw InputError(fmt::format("{}: no cell is selected by --only {}; names are like {}", input,
                                   pattern, get_name(cells[0])));
    }
    if (!only.empty()) std::erase_if(cells, is_unselected);
  }
};

struct MatrixBuildOptions : CellSelection, OutputOptions {
  std::string source = ".";
  std::string work;
  std::string host_tree;
  std::string toolkits;
  std::string baseline;
  std::string new_baseline;
  perf::ToolkitSearch search;
  Strings cmake_options;
};

struct MatrixRunOptions : CellSelection, SimulationOptions {
  Strings checks;
  TimingOptions timing;
};

perf::Progress make_progress_callback(Console& console) {
  return [&console](double fraction, const std::string& line) {
    if (!line.empty()) console.print(line);
    console.show_progress(fraction, "");
  };
}

/// Prints a matrix or its run, and writes it as STEM.json, STEM.md and JUnit XML.
void report_matrix(const auto& result, const std::string& stem, const ReportDirectory& directory,
                   Console& console) {
  directory.write(stem + ".json", perf::to_json_text(result));
  directory.write(stem + ".md", perf::to_document(result, perf::Detail::EachKernel).to_markdown());
  directory.write(kJunitFile, perf::to_junit(result));
  console.end_progress();
  console.print('\n' + perf::to_document(result, perf::Detail::Summary).to_text());
  if (result.has_failed()) console.note_if_quiet(perf::summarize(result));
  console.print("results: " + directory.get_path().string());
}

[[noreturn]] void throw_coverage_error(const Strings& gaps) {
  throw MachineError(fmt::to_string(fmt::join(gaps, "\n")));
}

std::map<std::string, perf::Toolkit> find_tools(const MatrixBuildOptions& options,
                                                const MatrixConfig& config, Console& console) {
  if (!fs::exists(fs::path(options.source) / "kernels/CMakeLists.txt")) {
    throw InputError(options.source + ": is not mdmini's source; name that with --source");
  }
  if (!options.host_tree.empty() &&
      !fs::exists(fs::path(options.host_tree) / "host_layers.cmake")) {
    throw InputError("--host-tree " + options.host_tree + ": is not a build tree of mdmini");
  }
  std::set<std::string> toolkits;
  for (const CellConfig& cell : config.cells) toolkits.insert(cell.toolkit);
  for (const std::string name : {"cmake", "ninja"}) {
    if (!find_program(name))
      throw MachineError("found no " + name + "; install it, or put it on the PATH");
  }
  perf::ToolkitSearch search = options.search;
  search.directory = options.toolkits.empty() ? options.source + "/.tools/cuda" : options.toolkits;
  return perf::find_toolkits(toolkits, search, console.get_logger());
}

ExitCode execute_matrix_build(const MatrixBuildOptions& options, Console& console) {
  MatrixConfig config = load_matrix(options.input);
  options.select_cells(config.cells, [](const CellConfig& cell) { return cell.name; });
  std::optional<perf::Baseline> baseline;
  if (!options.baseline.empty()) baseline = perf::read_baseline(options.baseline);
  // Reading it first keeps the entries of unselected cells, and rejects a file of another format.
  perf::Baseline updated;
  if (fs::exists(options.new_baseline)) updated = perf::read_baseline(options.new_baseline);
  ReportDirectory directory(options, {perf::kMatrixFile, "matrix.md", kJunitFile},
                            perf::kCellsDirectory);
  for (const std::string& input : {options.input, options.source, options.work, options.host_tree,
                                   options.toolkits, options.baseline, options.new_baseline}) {
    directory.require_preserved(input);
  }
  for (const auto& workload : config.workloads) directory.require_preserved(workload.file);
  const auto toolkits = find_tools(options, config, console);
  for (const auto& [name, toolkit] : toolkits) directory.require_preserved(toolkit.nvcc);
  const perf::CompilerSearch project{
      options.source, options.host_tree.empty() ? "" : fs::canonical(options.host_tree),
      options.cmake_options, options.search.install};
  perf::Matrix matrix = perf::plan_matrix(config, toolkits, project);

  const fs::path work = options.work.empty() ? options.source + "/build-matrix" : options.work;
  OutputDirectory work_lock(work);
  work_lock.create();
  const fs::path out = directory.prepare();
  perf::build_matrix(matrix, toolkits,
                     {project, fs::canonical(work), out, std::size_t(options.jobs)},
                     make_progress_callback(console));

  const fs::path link = out / "mdmini";
  if (fs::is_symlink(link) && !fs::exists(link)) fs::remove(link);
  if (fs::is_regular_file(fs::symlink_status(link))) {
    console.note(link.string() + " is not of this build, and is left as it is");
  }
  for (const perf::BuiltCell& cell : matrix.cells) {
    const fs::path executable = get_cell_executable(cell);
    if (fs::exists(out / executable) && !fs::exists(link)) fs::create_symlink(executable, link);
    updated[cell.config.name] = cell;
  }
  if (!options.new_baseline.empty()) {
    matrix.has_failed() || !matrix.gaps.empty()
        ? console.note("a cell failed or a toolkit built none, so the baseline is not written")
        : write_text(options.new_baseline, perf::to_baseline_text(updated));
  }
  if (baseline) perf::check_baseline(*baseline, matrix);
  report_matrix(matrix, "matrix", directory, console);
  if (!matrix.gaps.empty()) throw_coverage_error(matrix.gaps);
  return matrix.has_failed() ? ExitCode::CheckFailed : ExitCode::Ok;
}

ExitCode execute_matrix_run(const MatrixRunOptions& options, Console& console) {
  options.check_device();
  perf::Matrix matrix = read_json(fs::path(options.input) / perf::kMatrixFile, perf::read_matrix);
  options.select_cells(matrix.cells, [](const perf::BuiltCell& cell) { return cell.config.name; });
  std::vector<Config> configs;
  configs.reserve(matrix.workloads.size());
  for (const WorkloadConfig& workload : matrix.workloads) {
    configs.push_back(parse_config(workload.config, workload.name, {}, options.overrides));
  }
  if (is_same_file(options.input, options.out)) {
    throw InputError("--out " + options.out + ": is the matrix's own directory; choose another");
  }
  ReportDirectory directory(options, {kMatrixRunFile, "results.md", kJunitFile},
                            perf::kRunsDirectory);
  const fs::path matrix_directory = options.input;
  directory.require_preserved(matrix_directory / perf::kMatrixFile);
  for (const perf::BuiltCell& cell : matrix.cells) {
    directory.require_preserved(matrix_directory / get_cell_executable(cell));
  }
  for (const Config& config : configs) directory.require_input_files_preserved(config);

  const fs::path out = directory.prepare();
  const perf::MatrixRun run = perf::run_matrix(
      matrix,
      {options.input, out, options.device == "auto" ? "gpu" : options.device, options.overrides,
       options.checks, int(options.timing.repeats), std::size_t(options.jobs),
       options.timing.timeout_seconds, options.timing.threshold_percent / 100},
      make_progress_callback(console));
  report_matrix(run, "results", directory, console);
  if (run.has_failed()) return ExitCode::CheckFailed;
  if (!run.gaps.empty()) throw_coverage_error(run.gaps);
  return ExitCode::Ok;
}

void add_matrix_build(const Command& matrix) {
  const auto [command, options] = matrix.add_command(
      "build", "Build each cell, and record its kernels' resources; needs no GPU",
      execute_matrix_build);
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) options.jobs = CPU_COUNT(&cores);
  command.add_required("matrix", "FILE", options.input,
                       "A YAML file, such as configs/matrix/toolkits.yaml");
  options.add_selection_options(command, "Parallel compilers; one per core by default");
  options.add_output_options(command);
  command.add_option("--source", "DIR", options.source, "mdmini's source (the working directory)");
  command.add_option("--work", "DIR", options.work, "Build trees (SOURCE/build-matrix)");
  command.add_option("--host-tree", "DIR", options.host_tree,
                     "A build of the same source, whose host code the cells then link");
  command.add_option("--toolkits", "DIR", options.toolkits, "CUDA toolkits (SOURCE/.tools/cuda)");
  command.add_option("--nvcc", "FILE", options.search.nvccs, "Another toolkit's nvcc");
  command.add_flag("--install", options.search.install,
                   "Get missing toolkits, and a host compiler for nvcc, from conda-forge");
  command.add_option("--cmake", "OPTION", options.cmake_options,
                     "For every cell, as in --cmake=-DMDMINI_WERROR=ON");
  command.add_option("--baseline", "FILE", options.baseline, "Fail if kernel resources differ");
  command.add_option("--write-baseline", "FILE", options.new_baseline, "Store the resources");
}

void add_matrix_run(const Command& matrix) {
  const auto [command, options] = matrix.add_command(
      "run", "Validate and time each built cell that this GPU can run", execute_matrix_run);
  command.add_required("matrix", "DIR", options.input, "The output of `matrix build`");
  options.add_selection_options(command, "Parallel validations; timed runs are sequential");
  options.device = "gpu";
  options.add_simulation_options(command, "Change a key of each workload");
  command.add_option("--checks", "PATTERN", options.checks, "Validate with these checks only");
  options.timing.add_options(command);
}

}  // namespace

void add_matrix(const Command& program) {
  const Command matrix = program.add_group(
      "matrix", "Build with many toolkits, targets and flags, and run them all",
      [](Console&) -> ExitCode {
        throw InputError("expected `mdmini matrix build FILE` or `mdmini matrix run DIR`");
      });
  add_matrix_build(matrix);
  add_matrix_run(matrix);
}

}  // namespace mdmini::cli
