// A sweep's output directory. sweep.json assigns each run-NNN to one combination, permanently.
#pragma once

#include "record/summary.hpp"
#include "sim/recorded_run.hpp"
#include "util/process.hpp"

namespace mdmini {

constexpr const char* kSweepFile = "sweep.json";
constexpr const char* kSummaryFile = "summary.csv";

/// Of one process. Times are wall times.
struct SweepPerformance {
  std::size_t concurrent_runs = 0;
  double atom_steps = 0;
  double seconds = 0;  ///< from the start of the first run to the end of the last
  double tuning_seconds = 0;
  std::optional<GpuState> gpu_state;
};

class SweepDirectory {
 public:
  /// Locks `path` if it exists, and changes nothing. Throws InputError if it holds a sweep and
  /// `policy` is Refuse, or holds results that belong to no sweep.
  SweepDirectory(const std::filesystem::path& path, ExistingResults policy);

  /// The index of each combination's run: its earlier one on Resume, or else the next free one.
  std::vector<std::size_t> assign_runs(const std::vector<Strings>& combinations);
  /// Throws InputError if `input` is a file that this sweep writes or removes.
  void require_not_a_result(const std::filesystem::path& input) const;

  /// Creates the directory, removes the earlier runs on Replace, and writes sweep.json.
  void begin();
  void end(const RunSummary& summary, const SweepPerformance& performance) const;

  [[nodiscard]] const std::filesystem::path& get_path() const { return directory_.path(); }
  [[nodiscard]] std::size_t get_run_count() const { return combinations_.size(); }
  [[nodiscard]] static std::string get_run_name(std::size_t index);
  /// Empty while a numbered directory has not been created.
  [[nodiscard]] std::filesystem::path get_run_path(std::size_t index) const;
  /// Empty if the run has no valid record.
  [[nodiscard]] std::optional<StoredRecord> read_run_record(std::size_t index) const;

 private:
  void require_unused(std::size_t index) const;
  [[nodiscard]] Json make_manifest() const;

  OutputDirectory directory_;
  bool replaces_;
  std::vector<Strings> combinations_;  ///< by run index
  std::size_t earlier_run_count_ = 0;
};

}  // namespace mdmini
