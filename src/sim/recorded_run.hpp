// A simulation with an output directory: what may be resumed or replaced, and when files change.
#pragma once

#include <mutex>

#include "record/run_output.hpp"
#include "sim/device.hpp"
#include "util/stopwatch.hpp"

namespace mdmini {

/// What to do if the output directory already holds results.
enum class ExistingResults { Refuse, Resume, Replace };

struct RunRequest {
  std::string config_file;
  std::vector<std::string> overrides;
  std::string device;                      ///< for choose_device
  std::filesystem::path output_directory;  ///< empty for a new numbered one
  ExistingResults existing_results = ExistingResults::Refuse;
};

/// Shows a run to the user, and passes on the user's request to stop it.
class RunListener : public OutputObserver {
 public:
  virtual void on_begin(const std::filesystem::path& output_directory) = 0;
  virtual std::optional<std::string> get_stop_reason() = 0;
};

class RecordedRun : private OutputObserver {
 public:
  /// Reads and checks all input, and changes no file.
  RecordedRun(const RunRequest& request, LogCallback log);
  /// The same for a run of a sweep, which monitors the device itself.
  RecordedRun(const Config& config, std::filesystem::path output_directory, ExistingResults policy,
              const SharedDevice& shared, LogCallback log);

  /// Whether the directory already holds this run, finished. The record then has its final hash.
  [[nodiscard]] bool is_finished() const { return record_.result.has_value(); }
  /// Once a file has changed, every failure goes into the record before it is thrown.
  void execute(RunListener& listener);

  [[nodiscard]] const RunRecord& get_record() const { return record_; }
  [[nodiscard]] const std::filesystem::path& get_path() const { return directory_.path(); }
  [[nodiscard]] std::shared_ptr<const InitialState> get_start() const { return start_; }

 private:
  RecordedRun(std::filesystem::path output_directory, ExistingResults policy, LogCallback log);
  void read_inputs(const Config& config);
  InitialState load_start(const Config& config, bool has_checkpoint, const LogCallback& log) const;
  void widen_evaluation(const Config& config);
  void require_restartable() const;
  /// The first call opens the files.
  RunOutput& get_output();

  void on_segment(std::size_t index, std::int64_t max_last_step) override;
  void on_note(const std::string& line) override { log_(line); }
  void on_thermo(const Thermo& row) override;
  void on_frame(const Frame& frame) override { get_output().write_frame(frame); }
  void on_checkpoint(const Checkpoint& state) override { get_output().write_checkpoint(state); }
  void on_progress(std::int64_t step) override;
  bool should_stop() override;

  bool resumes_;
  RunRecord record_;
  LogCallback log_;
  OutputDirectory directory_;
  std::optional<GpuMonitor> monitor_;
  std::optional<SharedTuning> shared_tuning_;
  std::shared_ptr<const InitialState> start_;
  std::optional<EarlierRun> earlier_;
  RunOutput output_{directory_};
  std::mutex opening_;
  Stopwatch since_flush_;
  std::int64_t max_last_step_ = 0;
  bool has_opened_output_ = false;
  RunListener* listener_ = nullptr;
};

}  // namespace mdmini
