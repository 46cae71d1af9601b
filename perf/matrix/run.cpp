#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>

#include "perf/compare/executables.hpp"
#include "perf/matrix/matrix.hpp"
#include "record/json.hpp"
#include "util/file.hpp"
#include "util/json.hpp"

namespace mdmini::perf {
namespace {

namespace fs = std::filesystem;

void record_failure(CellRun& cell_run, const std::string& phase, const ProcessResult& exit) {
  using enum ProcessResult::Termination;
  cell_run.status = exit.termination == TimedOut  ? CellStatus::Hung
                    : exit.termination == Crashed ? CellStatus::Crashed
                                                  : CellStatus::Failed;
  cell_run.message = phase + ": " + exit.describe_failure();
}

class Runner {
 public:
  Runner(const RunOptions& options, const Progress& progress)
      : options_(options), progress_(progress) {}

  /// A run for each kind of code in `cell`, initially Passed if this machine can run it.
  [[nodiscard]] std::vector<CellRun> plan_runs(const BuiltCell& cell) const {
    CellRun cell_run{cell.config.name, "", cell.status, cell.message};
    if (cell.status != CellStatus::CompiledOnly) return {cell_run};
    if (cell.config.kernels_only) {
      cell_run.message = "only its kernels were built";
      return {cell_run};
    }
    if (options_.device == "cpu") return {{cell_run.cell, "cpu", CellStatus::Passed, ""}};

    const fs::path report = get_directory(cell_run) / "doctor.json";
    fs::create_directories(get_directory(cell_run));
    ProcessResult exit = execute({get_executable(cell_run), "doctor", "--no-launch", "--device",
                                  options_.device, "--json", report},
                                 {}, options_.timeout_seconds);
    if (exit.termination == ProcessResult::Termination::Exited && fs::exists(report)) {
      try {
        return read_json(report, [&](const auto& json) { return list_runs(cell.config, json); });
      } catch (const InputError& error) {
        exit.output = error.what();
      }
    }
    record_failure(cell_run, "doctor", exit);
    return {cell_run};
  }

  void validate_cell(CellRun& cell_run) const {
    Strings command{get_executable(cell_run), "validate", "--quiet", "--device", options_.device};
    command.insert(command.end(), {"--out", get_directory(cell_run) / "validation"});
    for (const auto& pattern : options_.checks) command.insert(command.end(), {"--only", pattern});
    if (cell_run.code == "jit") fs::create_directories(get_jit_cache(cell_run));
    const ProcessResult exit =
        execute(command, get_environment(cell_run), options_.timeout_seconds);
    if (exit.has_code(ExitCode::BadInput) && !options_.checks.empty()) {
      throw InputError(fmt::format("--checks {}: validate of {} ended with {}",
                                   fmt::join(options_.checks, ", "), cell_run.name(),
                                   exit.describe_failure()));
    }
    if (!exit.is_ok()) record_failure(cell_run, "validate", exit);
  }

  /// Reports progress from the fraction `from` to the fraction `to`.
  void time_workload(const WorkloadConfig& workload, const std::vector<CellRun*>& cell_runs,
                     double from, double to) const {
    const fs::path tuning_directory = options_.out / kRunsDirectory / "_tuning" / workload.name;
    fs::create_directories(tuning_directory);
    Job job{tuning_directory / (workload.name + ".yaml"), options_.overrides, options_.device,
            options_.timeout_seconds};
    write_text(job.config, workload.config);

    std::vector<BenchmarkTarget> targets;
    targets.reserve(cell_runs.size());
    std::vector<BenchmarkTarget*> order;
    std::optional<Sample> tuned;
    for (const CellRun* cell_run : cell_runs) {
      const fs::path records = get_directory(*cell_run) / workload.name;
      targets.push_back(
          {cell_run->name(), get_executable(*cell_run), get_environment(*cell_run), records, {}});
      order.push_back(&targets.back());
      if (!tuned) tuned = run_job(targets.back(), job, tuning_directory / cell_run->name());
      if (tuned) targets.back().tuning = tuned->tuning;
    }
    interleave(order, job, 1, options_.repeats, [&](const BenchmarkTarget& /*one*/, double done) {
      progress_(from + done * (to - from), "");
    });
    for (std::size_t i = 0; i < cell_runs.size(); ++i) {
      if (!targets[i].last.is_ok()) {
        record_failure(*cell_runs[i], workload.name, targets[i].last);
        continue;
      }
      WorkloadTimes& times = cell_runs[i]->workloads[workload.name];
      times.samples = read_samples(targets[i].directory);
      for (const Sample& sample : times.samples) {
        times.atom_steps_per_s.push_back(sample.particles / sample.timings[0].seconds);
      }
    }
  }

  /// No CUDA API distinguishes JIT-compiled code from SASS. But a run that succeeds with JIT
  /// disabled used SASS, and only JIT compilation fills an empty cache.
  void verify_code_path(CellRun& cell_run) const {
    if (cell_run.code == "sass") cell_run.message = "ran with JIT disabled";
    if (cell_run.code != "jit") return;
    std::uintmax_t bytes = 0;
    std::error_code ignored;
    for (const auto& entry : fs::recursive_directory_iterator(get_jit_cache(cell_run), ignored)) {
      if (entry.is_regular_file() && entry.path().filename() != "index") bytes += entry.file_size();
    }
    cell_run.message = fmt::format("the driver compiled {} KiB into an empty cache", bytes / 1024);
    if (bytes > 0) return;
    cell_run.status = CellStatus::Failed;
    cell_run.message = "the driver's cache stayed empty, so nothing proves that it ran by JIT";
  }

  [[nodiscard]] fs::path get_jit_cache(const CellRun& cell_run) const {
    return get_directory(cell_run) / "jit-cache";
  }

 private:
  static std::vector<CellRun> list_runs(const CellConfig& cell, const Json& doctor) {
    require_schema(doctor, kDoctorSchema);
    const Json& gpus = doctor.at("gpus");
    if (gpus.empty()) return {{cell.name, "", CellStatus::CompiledOnly, doctor.at("message")}};
    std::vector<CellRun> cell_runs;
    for (const std::string code : {"sass", "jit"}) {
      if (!(code == "sass" ? cell.sass : cell.ptx)) continue;
      const std::string reason = gpus.at(0).at("why_not_" + code);
      const CellStatus status = reason.empty() ? CellStatus::Passed : CellStatus::CompiledOnly;
      cell_runs.push_back({cell.name, code, status, reason});
      cell_runs.back().hides_sass = gpus.at(0).at("why_not_sass").get<std::string>().empty();
    }
    return cell_runs;
  }

  [[nodiscard]] fs::path get_executable(const CellRun& cell_run) const {
    return options_.matrix / kCellsDirectory / cell_run.cell / "mdmini";
  }
  [[nodiscard]] fs::path get_directory(const CellRun& cell_run) const {
    return options_.out / kRunsDirectory / cell_run.name();
  }
  [[nodiscard]] Strings get_environment(const CellRun& cell_run) const {
    if (cell_run.code != "jit") return get_native_environment();
    Strings variables = get_jit_environment(get_jit_cache(cell_run));
    // When forced, the driver compiles anew in every process.
    if (cell_run.hides_sass) variables.emplace_back("CUDA_FORCE_PTX_JIT=1");
    return variables;
  }

  const RunOptions& options_;
  const Progress& progress_;
};

std::vector<CellRun*> list_passing(MatrixRun& run) {
  std::vector<CellRun*> cell_runs;
  for (CellRun& cell_run : run.cell_runs) {
    if (cell_run.status == CellStatus::Passed) cell_runs.push_back(&cell_run);
  }
  return cell_runs;
}

void compare_cells(MatrixRun& run, double threshold) {
  const std::vector<CellRun*> cell_runs = list_passing(run);
  const int families = int(run.workloads.size()) * (int(cell_runs.size()) - 1);
  for (CellRun* cell_run : cell_runs) {
    try {
      for (auto& [workload, times] : cell_run->workloads) {
        if (cell_run == cell_runs[0]) break;
        const SampleSet& first = cell_runs[0]->workloads.at(workload).samples;
        times.changes = compare(first, times.samples, threshold, families).workloads[0].times;
      }
    } catch (const InputError& error) {
      cell_run->status = CellStatus::Failed;
      cell_run->message = error.what();
    }
  }
}

/// `plans` has the runs of each cell, with their initial status: Passed if this machine can run it.
Strings find_untested_toolkits(const Matrix& matrix,
                               const std::vector<std::vector<CellRun>>& plans) {
  std::map<std::string, std::string> reasons;
  std::set<std::string> tested;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const BuiltCell& cell = matrix.cells[i];
    if (cell.config.kernels_only) continue;
    for (const CellRun& cell_run : plans[i]) {
      reasons.try_emplace(cell.toolkit_version, cell_run.name() + ": " + cell_run.message);
      if (cell_run.status == CellStatus::Passed) tested.insert(cell.toolkit_version);
    }
  }
  if (tested.empty()) return {"no cell can run here; results.md says why for each"};
  Strings gaps;
  for (const auto& [toolkit, reason] : reasons) {
    if (tested.contains(toolkit)) continue;
    gaps.push_back(fmt::format(
        "no cell of CUDA {} can run here ({}). Build one for this GPU and driver, or select other "
        "cells with --only",
        toolkit, reason));
  }
  return gaps;
}

}  // namespace

bool MatrixRun::hashes_agree() const {
  return std::ranges::all_of(hashes, [](const auto& one) { return one.second.size() == 1; });
}

std::size_t MatrixRun::count(CellStatus status) const {
  return std::ranges::count(cell_runs, status, &CellRun::status);
}

bool MatrixRun::has_failed() const {
  return !hashes_agree() || std::ranges::any_of(cell_runs, is_failure, &CellRun::status);
}

const char* MatrixRun::get_status() const {
  if (has_failed()) return "failed";
  return gaps.empty() ? "ok" : count(CellStatus::Passed) > 0 ? "incomplete" : "nothing ran";
}

MatrixRun run_matrix(const Matrix& matrix, const RunOptions& options, const Progress& progress) {
  const Runner runner(options, progress);
  std::vector<std::vector<CellRun>> plans(matrix.cells.size());
  run_in_parallel(plans.size(), options.jobs,
                  [&](std::size_t i) { plans[i] = runner.plan_runs(matrix.cells[i]); });
  MatrixRun run;
  for (const auto& plan : plans) std::ranges::copy(plan, std::back_inserter(run.cell_runs));

  const double phase_fraction = 1 / (1 + double(matrix.workloads.size()));
  const std::vector<CellRun*> runnable = list_passing(run);
  if (!runnable.empty() && matrix.workloads.empty()) {
    throw InputError((options.matrix / kMatrixFile).string() + ": has no workloads to time");
  }
  std::mutex progress_mutex;
  double validated = 0;
  run_in_parallel(runnable.size(), options.jobs, [&](std::size_t i) {
    runner.validate_cell(*runnable[i]);
    const std::lock_guard lock(progress_mutex);
    progress(phase_fraction * ++validated / double(runnable.size()),
             fmt::format("{}: validation {}", runnable[i]->name(), to_string(runnable[i]->status)));
  });

  for (const WorkloadConfig& workload : matrix.workloads) {
    run.workloads.push_back(workload.name);
    const double from = phase_fraction * double(run.workloads.size());
    runner.time_workload(workload, list_passing(run), from, from + phase_fraction);
  }
  for (CellRun* cell_run : runnable) {
    if (cell_run->status == CellStatus::Passed) runner.verify_code_path(*cell_run);
    fs::remove_all(runner.get_jit_cache(*cell_run));
    for (const auto& [workload, times] : cell_run->workloads) {
      for (const Sample& sample : times.samples) {
        if (!sample.fixed_hash.empty())
          run.hashes[workload][sample.fixed_hash].insert(cell_run->name());
      }
    }
  }
  compare_cells(run, options.threshold);
  if (!run.has_failed()) run.gaps = find_untested_toolkits(matrix, plans);
  return run;
}

}  // namespace mdmini::perf
