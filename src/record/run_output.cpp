#include "record/run_output.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/output_schedule.hpp"

namespace mdmini {
namespace {

namespace fs = std::filesystem;

const char* get_trajectory_file(TrajectoryFormat format) {
  return format == TrajectoryFormat::Gsd ? kGsdFile : kH5mdFile;
}

void write_record(const OutputDirectory& directory, const RunRecord& record) {
  OutputFile file(directory / kRecordFile, OutputFile::Mode::New);
  file.write(0, dump_record(record));
  file.publish();
}

/// Whether the run that continues from `state` is certain to write a frame at `step`.
bool will_write_frame(const std::vector<Segment>& segments, const State& state, std::int64_t step) {
  OutputSchedule schedule = OutputSchedule::make(segments, state);
  for (std::size_t index = state.get_segment_index(); step >= schedule.first_step;) {
    if (segments[index].minimize && state.minimizer.is_converged == 0) return false;
    if (step <= schedule.last_step && schedule.has_frame(step)) return true;
    ++index;
    if (index == segments.size() || segments[index].minimize) return false;
    schedule = {segments[index].output, schedule.last_step,
                schedule.last_step + segments[index].steps};
  }
  return false;
}

}  // namespace

void RunOutput::begin(const RunRecord& record, const System& system) {
  directory_.remove_results();
  mark_running(record);
  thermo_.emplace(directory_ / kThermoFile, 0);
  open_trajectory(record.config, system, nullptr);
}

std::size_t RunOutput::count_kept_frames(const std::vector<std::int64_t>& steps,
                                         const RunRecord& record,
                                         const std::function<bool(std::int64_t)>& is_rewritten,
                                         const LogCallback& log) {
  const Config& config = record.config;
  auto kept_end = std::ranges::upper_bound(steps, record.first_step);
  if (const auto lost = std::find_if_not(kept_end, steps.end(), is_rewritten);
      lost != steps.end()) {
    const std::string cause = fmt::format(
        "{} has a frame at step {}, which this run would not write again",
        (directory_ / get_trajectory_file(config.find_trajectory()->format)).string(), *lost);
    // Only in `fixed` does the resumed run reproduce the states in those frames.
    if (record.precision != Precision::Fixed) {
      throw config.make_error(!config.protocol.empty()         ? "protocol"
                              : *lost > config.integrate.steps ? "integrate.steps"
                                                               : "output.trajectory.every",
                              cause + "; keep the earlier value, or move the file away");
    }
    log(fmt::format("{}, so all its frames stay, and new ones follow step {}", cause,
                    steps.back()));
    kept_end = steps.end();
  }
  if (kept_end != steps.begin()) last_kept_frame_step_ = kept_end[-1];
  return kept_end - steps.begin();
}

void RunOutput::resume(const RunRecord& record, const System& system, const State& state,
                       const std::optional<EarlierRun>& earlier, const LogCallback& log) {
  const Config& config = record.config;
  for (const TrajectoryFormat found : {TrajectoryFormat::H5md, TrajectoryFormat::Gsd}) {
    const auto requested = config.find_trajectory();
    if (!directory_.has(get_trajectory_file(found)) || (requested && requested->format == found))
      continue;
    throw config.make_error(
        requested ? "output.trajectory.format" : "output.trajectory",
        fmt::format("the run so far is in {}; {}, or move the file away",
                    (directory_ / get_trajectory_file(found)).string(),
                    requested ? "keep that format" : "keep this setting, to leave no gap in it"));
  }
  // The row at the first step stays, unless it is written again or was only an earlier run's last.
  const std::int64_t step = record.first_step;
  const OutputSchedule schedule = OutputSchedule::make(system.segments, state);
  const bool was_last_row =
      (earlier && earlier->last_step == step && !schedule.is_due(step, earlier->thermo_every)) ||
      system.segments[state.get_segment_index()].minimize;
  const bool drops_first_row =
      schedule.has_row(step) || (was_last_row && step > schedule.first_step);
  const std::uint64_t thermo_bytes =
      ThermoLog::count_bytes_before(directory_ / kThermoFile, drops_first_row ? step : step + 1);

  // The old record must not describe a truncated trajectory, so it is renamed first, and restored
  // if the trajectory is rejected. Writing the new record removes the backup.
  const fs::path old_record = directory_ / kRecordFile;
  const fs::path backup = old_record.string() + ".tmp";
  // With no checkpoint, only the record shows that the files may be resumed, so it stays.
  const bool has_record = directory_.has(kRecordFile) && directory_.has(kCheckpointFile);
  if (has_record) fs::rename(old_record, backup);
  try {
    open_trajectory(config, system, [&](const std::vector<std::int64_t>& steps) {
      return count_kept_frames(
          steps, record,
          [&](std::int64_t frame_step) {
            return (earlier && earlier->has_same_segments) ||
                   will_write_frame(system.segments, state, frame_step);
          },
          log);
    });
  } catch (const InputError&) {
    if (has_record) fs::rename(backup, old_record);
    throw;
  }
  mark_running(record);
  thermo_.emplace(directory_ / kThermoFile, thermo_bytes, system.composition.box.length.product());
}

void RunOutput::open_trajectory(const Config& config, const System& system,
                                const io::CountKeptFrames& count_kept) {
  if (const auto requested = config.find_trajectory()) {
    trajectory_ = io::open_trajectory(directory_ / get_trajectory_file(requested->format),
                                      *requested, system.composition, system.precision, count_kept);
  }
}

void RunOutput::mark_running(const RunRecord& record) {
  write_record(directory_, record);
  directory_.reserve_disk_space();
}

void RunOutput::write_checkpoint(const Checkpoint& checkpoint) {
  sync();
  io::write_checkpoint(directory_ / kCheckpointFile, checkpoint);
}

void RunOutput::sync() {
  if (thermo_) thermo_->sync();
  if (trajectory_) trajectory_->sync();
}

void RunOutput::end(const RunRecord& record) {
  directory_.release_disk_space();
  write_record(directory_, record);
}

}  // namespace mdmini
