#pragma once

#include "io/files.hpp"
#include "model/backend.hpp"
#include "record/output_directory.hpp"
#include "record/record.hpp"
#include "record/thermo_log.hpp"

namespace mdmini {

/// A run's files, written in a crash-consistent order, so that --resume works after any kill.
/// write_thermo and flush may run on one thread, and write_frame and write_checkpoint on another.
class RunOutput {
 public:
  explicit RunOutput(OutputDirectory& directory) : directory_(directory) {}

  /// Removes earlier results, and writes `record` with the status "running".
  void begin(const RunRecord& record, const System& system);
  /// Continues the files from `record.first_step`, and drops no frame that will not be written
  /// again. An InputError leaves the files unchanged.
  void resume(const RunRecord& record, const System& system, const State& state,
              const std::optional<EarlierRun>& earlier, const LogCallback& log);
  [[nodiscard]] bool has_begun() const { return thermo_.has_value(); }

  void write_thermo(const Thermo& row) { thermo_->append(row); }
  void flush() { thermo_->flush(); }
  void write_frame(const Frame& frame) {
    if (frame.step > last_kept_frame_step_) trajectory_->append(frame);
  }
  void write_checkpoint(const Checkpoint& checkpoint);

  /// Returns once the rows and frames so far are on disk.
  void sync();
  /// Replaces record.json with the final record.
  void end(const RunRecord& record);

 private:
  void open_trajectory(const Config& config, const System& system,
                       const io::CountKeptFrames& count_kept);
  std::size_t count_kept_frames(const std::vector<std::int64_t>& steps, const RunRecord& record,
                                const std::function<bool(std::int64_t)>& is_rewritten,
                                const LogCallback& log);
  void mark_running(const RunRecord& record);

  OutputDirectory& directory_;
  std::optional<ThermoLog> thermo_;
  std::unique_ptr<io::TrajectoryWriter> trajectory_;
  std::int64_t last_kept_frame_step_ = -1;
};

}  // namespace mdmini
