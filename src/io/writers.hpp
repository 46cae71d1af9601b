// One writer for each format, and what they share.
#pragma once

#include <string>
#include <string_view>

#include "io/files.hpp"

namespace mdmini::io {

enum class FileFormat { LammpsData, Xyz, Gsd, H5md };
std::optional<FileFormat> find_format_by_suffix(const std::filesystem::path& file);

/// These replace `file` atomically, and append to `snapshot.notes`. They write masses only if the
/// first type has one.
void write_lammps_data(const std::filesystem::path& file, Snapshot& snapshot);
void write_xyz(const std::filesystem::path& file, Snapshot& snapshot);

/// The fields of every frame of a trajectory, and their encoding.
struct FrameFormat {
  Box box;  ///< before Frame::box_scale is applied
  std::size_t particle_count = 0;
  bool has_velocity = false;
  bool has_force = false;
  bool is_float64 = false;
  bool is_centered = false;  ///< positions are relative to the center of the box
};

struct TrajectorySpec {
  const std::filesystem::path& file;
  const Composition& composition;
  FrameFormat format;
};

/// A frame's arrays as the bytes that are stored.
struct PackedFrame {
  Box box;
  std::string position;
  std::vector<Vec3i> image;
  std::string velocity;
  std::string force;
};

/// Wraps positions, and clamps them so that they are still inside the box after rounding. It reuses
/// the memory of `packed`.
void pack(const Frame& frame, const FrameFormat& format, PackedFrame& packed);
std::string pack(const std::vector<double>& values, const FrameFormat& format);

std::vector<double> get_particle_masses(const Composition& composition);

[[noreturn]] void throw_cannot_continue(std::string_view cause);

/// Throws FormatError unless the existing file, whose frame 0 is `first_frame`, matches `spec`.
void require_continuable(const Snapshot& first_frame, bool is_float64, const TrajectorySpec& spec);

using WriterPointer = std::unique_ptr<TrajectoryWriter>;
WriterPointer start_h5md(const TrajectorySpec& spec);
WriterPointer start_gsd(const TrajectorySpec& spec);
/// These return null, and leave the file unchanged, if `count_kept_frames` returns 0.
WriterPointer continue_h5md(const TrajectorySpec& spec, const CountKeptFrames& count_kept_frames);
WriterPointer continue_gsd(const TrajectorySpec& spec, const CountKeptFrames& count_kept_frames);

}  // namespace mdmini::io
