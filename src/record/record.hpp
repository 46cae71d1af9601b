// What a run records about itself. record/json.hpp has the form in record.json.
#pragma once

#include <ctime>
#include <filesystem>
#include <map>

#include "record/gpu_monitor.hpp"

namespace mdmini {

/// The fields that RunRecord and StoredRecord share.
struct RecordFields {
  std::map<std::string, std::string> physics;  ///< as in a checkpoint
  std::size_t n_particles = 0;
  Precision precision = Precision::Fixed;  ///< the one that runs
  std::int64_t first_step = 0;
  Device device;
  std::size_t device_shared_by = 1;  ///< the most runs of a sweep that used it at a time
  std::optional<GpuState> gpu_state;
  std::vector<std::string> notes;
  double startup_seconds = 0;
  double wall_seconds = 0;
  std::string stopped_by;  ///< for RunStatus::Stopped
};

/// The record of a run of this process.
struct RunRecord : RecordFields {
  Config config;
  std::optional<CudaBuild> cuda;
  std::time_t started = 0;
  std::optional<RunResult> result;  ///< empty until the run ends
};

std::string dump_record(const RunRecord& record);

/// What --resume needs from the record in the output directory.
struct EarlierRun {
  std::string status;
  std::int64_t first_step = 0;
  std::int64_t last_step = 0;
  std::int64_t thermo_every = 1;   ///< in the segment that is resumed
  bool has_same_segments = false;  ///< whether `current` has its protocol, or only adds to it
  std::optional<std::string> differing_key;  ///< the first of `physics` that differs in `current`
};

/// Empty if the file is missing, malformed or of another schema.
std::optional<EarlierRun> read_earlier_run(const std::filesystem::path& file,
                                           const RunRecord& current, std::size_t segment_index);

}  // namespace mdmini
