// The particle, field and checkpoint files. Readers throw InputError, naming the file, the location
// and the cause; writers throw MachineError. docs/formats.md describes each format.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "model/config.hpp"
#include "model/snapshot.hpp"
#include "model/state.hpp"

namespace mdmini::io {

/// What the user supplies in addition to a file.
struct ReadOptions {
  std::optional<Vec3d> box{};  ///< for an XYZ file without Lattice; any other box must equal it
  std::map<std::string, double> masses{};  ///< by type; the file's masses of these may be invalid
  /// Whether `Atom Type Labels` in LAMMPS data name the types. By default, only if mdmini wrote it.
  std::optional<bool> uses_type_labels{};
};

/// Reads one frame of a GSD, H5MD, checkpoint, LAMMPS data, LAMMPS dump or XYZ file. A negative
/// `frame` counts from the end. Every number in the result is finite, and it has particles.
Snapshot read_snapshot(const std::filesystem::path& file, std::int64_t frame,
                       const ReadOptions& options = {});

/// Whether read_snapshot dropped H5MD rows that hold fill values instead of a particle.
bool has_placeholder_rows(const Snapshot& snapshot);

struct ConvertOptions {
  std::int64_t frame = -1;
  ReadOptions read{};
  bool is_float32 = false;  ///< for GSD and H5MD output
  bool overwrites = false;
};

/// Writes one frame of `input` in the format of the suffix of `output`. Returns notes for the user.
std::vector<std::string> convert_file(const std::filesystem::path& input,
                                      const std::filesystem::path& output,
                                      const ConvertOptions& options);

/// Replaces `file` atomically, in the format of its suffix. Appends to `snapshot.notes`.
void write_snapshot(const std::filesystem::path& file, Snapshot& snapshot, bool is_float32 = false);

FieldGrid read_field(const std::filesystem::path& file);

Checkpoint read_checkpoint(const std::filesystem::path& file);

/// Replaces `file` atomically, and returns once the new one is on disk.
void write_checkpoint(const std::filesystem::path& file, const Checkpoint& checkpoint);

/// Crash-consistent: after a kill or a full disk, the frames appended earlier remain readable.
class TrajectoryWriter {
 public:
  TrajectoryWriter() = default;
  TrajectoryWriter(const TrajectoryWriter&) = delete;
  TrajectoryWriter& operator=(const TrajectoryWriter&) = delete;
  virtual ~TrajectoryWriter() = default;

  virtual void append(const Frame& frame) = 0;
  /// Returns once the appended frames are on disk.
  virtual void sync() = 0;
};

/// Given the steps of a trajectory's frames, returns how many leading frames to keep.
using CountKeptFrames = std::function<std::size_t(const std::vector<std::int64_t>& steps)>;

/// Starts a trajectory, in float64 for Precision::Double (and for H5MD in a box far from the
/// origin) and float32 otherwise. A new file appears with its first frame. With
/// `count_kept_frames`, an existing file is continued; one whose particles or fields differ is an
/// InputError. Without it, an existing file is replaced.
std::unique_ptr<TrajectoryWriter> open_trajectory(const std::filesystem::path& file,
                                                  const TrajectoryConfig& config,
                                                  const Composition& composition,
                                                  Precision precision,
                                                  const CountKeptFrames& count_kept_frames);

}  // namespace mdmini::io
