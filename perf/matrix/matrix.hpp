// Many builds of mdmini, and their runs on one GPU. docs/matrix.md is the manual.
#pragma once

#include "config/matrix.hpp"
#include "cuda/device/compiled.hpp"
#include "perf/compare/compare.hpp"
#include "perf/matrix/toolchain.hpp"

namespace mdmini::perf {

constexpr const char* kMatrixFile = "matrix.json";
constexpr const char* kCellsDirectory = "cells";
constexpr const char* kRunsDirectory = "runs";

enum class CellStatus { CompiledOnly, Unsupported, Failed, Crashed, Hung, Passed };
constexpr EnumNames<6> get_enum_names(CellStatus /*any*/) {
  return {"compiled only", "unsupported", "failed", "crashed", "hung", "passed"};
}
constexpr bool is_failure(CellStatus status) {
  return status == CellStatus::Failed || status == CellStatus::Crashed ||
         status == CellStatus::Hung;
}

/// Reports the fraction done, and `line` unless it is empty. Called by one thread at a time.
using Progress = std::function<void(double done, const std::string& line)>;

struct BuiltCell {
  CellConfig config;
  std::string toolkit_version;
  HostCompilers compilers;
  CellStatus status = CellStatus::CompiledOnly;
  std::string message;
  std::map<std::string, cuda::CompiledKernel> kernels;  ///< none for PTX alone
  Strings changes;                                      ///< from the baseline; each fails the gate
  int recompiled = 0;          ///< kernels whose machine code differs from the baseline's
  int unknown_code_count = 0;  ///< kernels that lack a code hash, here or in the baseline
};

struct Matrix {
  std::vector<BuiltCell> cells;
  std::vector<WorkloadConfig> workloads;
  bool has_baseline = false;
  Strings gaps{};  ///< for each toolkit whose cells are all unsupported, the reason and the fix

  [[nodiscard]] bool has_failed() const;
  /// "ok", "failed" or "incomplete".
  [[nodiscard]] const char* get_status() const;
};

struct BuildOptions {
  CompilerSearch project;      ///< its absolute host_tree serves cells of the default C++ compiler
  std::filesystem::path work;  ///< absolute; keeps a CMake tree for each cell
  std::filesystem::path out;
  std::size_t jobs = 1;
};

/// Marks the cells whose target the toolkit lacks, and finds the compilers of the others. Throws
/// MachineError.
Matrix plan_matrix(const MatrixConfig& config, const std::map<std::string, Toolkit>& toolkits,
                   const CompilerSearch& search);
/// Leaves each cell's log, and its executable if it has one, in kCellsDirectory/NAME.
void build_matrix(Matrix& matrix, const std::map<std::string, Toolkit>& toolkits,
                  const BuildOptions& options, const Progress& progress);

/// The stored kernel resources of each cell.
using Baseline = std::map<std::string, BuiltCell>;
/// Migrates the kernel names of older versions. Throws InputError.
Baseline read_baseline(const std::filesystem::path& file);
std::string to_baseline_text(const Baseline& baseline);
/// Fills in each cell's `changes` and `recompiled`.
void check_baseline(const Baseline& baseline, Matrix& matrix);

struct WorkloadTimes {
  SampleSet samples;
  std::vector<double> atom_steps_per_s;  ///< of each sample
  std::vector<ComparedTime> changes;  ///< against the first cell that passed; kOverall comes first
};

/// A cell, run with one kind of code.
struct CellRun {
  std::string cell;
  std::string code;  ///< "sass", "jit" or "cpu"; empty if the cell did not run
  CellStatus status = CellStatus::CompiledOnly;
  std::string message;  ///< why it did not pass, or the evidence of which code ran
  std::map<std::string, WorkloadTimes> workloads{};
  bool hides_sass = false;  ///< for "jit": the cell's SASS would run unless JIT is forced

  [[nodiscard]] std::string name() const { return code.empty() ? cell : cell + "/" + code; }
};

struct MatrixRun {
  std::vector<CellRun> cell_runs;
  Strings workloads;
  /// For each workload in `fixed`, the cell runs that gave each hash.
  std::map<std::string, std::map<std::string, std::set<std::string>>> hashes;
  Strings gaps;  ///< for each toolkit with no runnable executable, the reason and the fix

  [[nodiscard]] bool hashes_agree() const;
  [[nodiscard]] std::size_t count(CellStatus status) const;
  [[nodiscard]] bool has_failed() const;
  /// "ok", "failed", "incomplete" or "nothing ran".
  [[nodiscard]] const char* get_status() const;
};

struct RunOptions {
  std::filesystem::path matrix;
  std::filesystem::path out;
  std::string device;
  Strings overrides;  ///< for each workload
  Strings checks;     ///< for validate's --only
  int repeats = 0;
  std::size_t jobs = 1;  ///< validations at a time
  double timeout_seconds = 0;
  double threshold = 0;
};

MatrixRun run_matrix(const Matrix& matrix, const RunOptions& options, const Progress& progress);

/// These read an unknown status of a cell as Failed. They throw InputError.
Matrix read_matrix(const Json& json);
MatrixRun read_matrix_run(const Json& json);
std::string to_json_text(const Matrix& matrix);
std::string to_json_text(const MatrixRun& run);

enum class Detail { Summary, EachKernel };
Document to_document(const Matrix& matrix, Detail detail);
Document to_document(const MatrixRun& run, Detail detail);
std::string summarize(const Matrix& matrix);
std::string summarize(const MatrixRun& run);
std::string to_junit(const Matrix& matrix);
std::string to_junit(const MatrixRun& run);

}  // namespace mdmini::perf
