// One reader for each format, and the rules that they share. All throw FormatError.
#pragma once

#include <array>
#include <filesystem>
#include <string_view>

#include "io/files.hpp"

namespace mdmini::io {

constexpr std::string_view kCheckpointSignature = "mdmini checkpoint";
/// The H5MD module that declares mdmini's extension: the lower corner in frame 0, as `box`
/// attribute `origin`.
constexpr const char* kH5mdModule = "h5md/modules/mdmini";
constexpr int kH5mdModuleVersion = 1;

constexpr std::string_view kPlaceholderNote = "rows that hold the fill value are not particles";

Snapshot read_lammps_data(std::string_view bytes, std::int64_t frame, const ReadOptions& options);
Snapshot read_lammps_dump(std::string_view bytes, std::int64_t frame, const ReadOptions& options);
Snapshot read_xyz(std::string_view bytes, std::int64_t frame, const ReadOptions& options);
Snapshot read_gsd(std::string_view bytes, std::int64_t frame, const ReadOptions& options);
Snapshot read_h5md(const std::filesystem::path& file, std::int64_t frame,
                   const ReadOptions& options);
Snapshot read_checkpoint_frame(const std::filesystem::path& file, std::int64_t frame);

/// The index of `frame`, which counts from the end if negative, among `count` frames.
std::size_t resolve_frame_index(std::int64_t frame, std::size_t count);

void check_particle_count(double count);

/// The largest tilt, relative to the length of its edge, that counts as rounding error. Tools that
/// build a box from its angles store cos(90 degrees), which is 4.4e-8 in float32.
constexpr double kMaxRelativeTilt = 0x1p-24;

/// The lengths of a box given as three edge vectors, which must be axis-aligned.
Vec3d get_orthorhombic_lengths(const std::array<double, 9>& edges);

/// For binary formats, which may store integers in any type. `what` names the value in errors.
int to_integer(double value, std::string_view what);
std::vector<Vec3i> to_integer_vectors(const std::vector<Vec3d>& values, std::string_view what);

/// Refuses a per-particle property, such as charge, unless all particles have its `neutral` value.
void require_neutral(const std::vector<double>& values, double neutral, std::string_view what);

/// Sets the mass of each type from the per-particle `masses`, or to 0 if that is empty. If
/// `snapshot.holds_momenta` and there are masses, it converts the momenta to velocities.
void assign_masses(Snapshot& snapshot, const std::vector<double>& masses,
                   const ReadOptions& options);

/// Scales velocities in the LAMMPS unit style `units` so that m v^2 / 2 is in its energy unit.
void convert_lammps_velocities(Snapshot& snapshot, std::string_view units);

/// Adds a note that lists `names`, if there are any.
void report_unused(Snapshot& snapshot, const std::vector<std::string>& names);

/// The rows in order of increasing id. No id may appear twice, unless all are 0: LAMMPS writes
/// that for `atom_modify id no`, and the rows then keep their order.
std::vector<std::uint32_t> sort_rows_by_id(const std::vector<std::int64_t>& ids);

/// Gathers `values[order[i]]`. An empty array, which the file does not have, stays empty.
template <class T>
void reorder(std::vector<T>& values, const std::vector<std::uint32_t>& order) {
  if (values.empty()) return;
  std::vector<T> ordered(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) ordered[i] = values[order[i]];
  values.swap(ordered);
}
void reorder(Snapshot& snapshot, const std::vector<std::uint32_t>& order);

/// Format-independent invariants: positive box lengths, distinct type names, finite numbers.
void check_snapshot(const Snapshot& snapshot);

}  // namespace mdmini::io
