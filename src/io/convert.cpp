// Writes one frame of any input file in another format.
#include <algorithm>
#include <cmath>

#include "io/text/text.hpp"
#include "io/writers.hpp"
#include "util/errors.hpp"

namespace mdmini::io {
namespace {

FileFormat get_output_format(const std::filesystem::path& file) {
  if (const auto format = find_format_by_suffix(file)) return *format;
  throw InputError(file.string() +
                   ": the suffix must be .data, .lmp or .lammps (LAMMPS data), .xyz or .extxyz, "
                   ".gsd, or .h5md, .h5 or .hdf5 (H5MD)");
}

/// Applies the user's masses, and converts momenta to velocities.
void apply_masses(Snapshot& snapshot, const std::map<std::string, double>& masses) {
  Composition& composition = snapshot.composition;
  std::vector<std::string>& names = composition.type_names;
  if (!snapshot.names_types && masses.size() == 1) names = {masses.begin()->first};
  for (const auto& [name, mass] : masses) {
    const std::size_t type = std::ranges::find(names, name) - names.begin();
    if (type == names.size()) throw_format_error("--mass: the file has no type {}", quote(name));
    composition.masses[type] = mass;
  }
  for (std::size_t i = 0; snapshot.holds_momenta && i < composition.size(); ++i) {
    const std::uint8_t type = composition.type[i];
    if (composition.masses[type] == 0)
      throw_format_error("the file holds momenta and no masses; give --mass {}=MASS", names[type]);
    snapshot.frame.velocity[i] = snapshot.frame.velocity[i] * (1 / composition.masses[type]);
  }
  snapshot.holds_momenta = false;
}

/// GSD and H5MD output is wrapped into the box, with 32-bit images.
void check_image_range(const Snapshot& snapshot) {
  const Box& box = snapshot.composition.box;
  const Frame& frame = snapshot.frame;
  for (std::size_t i = 0; i < frame.position.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      const double shift = std::abs(frame.position[i][axis] - box.lo[axis]) / box.length[axis];
      if (shift + (frame.image.empty() ? 0 : std::abs(frame.image[i][axis])) > 0x1p30)
        throw_format_error("particle {} is more than 2^30 box lengths from the box", i);
    }
  }
}

}  // namespace

std::optional<FileFormat> find_format_by_suffix(const std::filesystem::path& file) {
  const std::string suffix = to_lower_case(file.extension().string());
  if (is_one_of(suffix, ".data .lmp .lammps")) return FileFormat::LammpsData;
  if (is_one_of(suffix, ".xyz .extxyz")) return FileFormat::Xyz;
  if (is_one_of(suffix, ".h5md .h5 .hdf5")) return FileFormat::H5md;
  return suffix == ".gsd" ? std::optional(FileFormat::Gsd) : std::nullopt;
}

void write_snapshot(const std::filesystem::path& file, Snapshot& snapshot, bool is_float32) {
  const FileFormat format = get_output_format(file);
  const bool is_gsd = format == FileFormat::Gsd;
  const bool is_text = !is_gsd && format != FileFormat::H5md;
  if (is_text && is_float32) throw InputError("--float32 applies only to GSD and H5MD output");
  Composition& composition = snapshot.composition;
  if (!is_text || std::ranges::max(composition.masses) > 0) {  // text can omit all masses
    for (std::size_t type = 0; type < composition.masses.size(); ++type) {
      if (composition.masses[type] > 0) continue;
      composition.masses[type] = 1;
      if (std::ranges::count(composition.type, type) == 0) continue;
      snapshot.notes.push_back(fmt::format("type {} has no mass: writing 1 (--mass sets it)",
                                           quote(composition.type_names[type])));
    }
  }
  with_file_context<InputError>(file, [&] {
    if (is_text) return (format == FileFormat::Xyz ? write_xyz : write_lammps_data)(file, snapshot);
    check_image_range(snapshot);
  });
  if (is_text) return;
  snapshot.frame.step = std::max<std::int64_t>(snapshot.frame.step, 0);  // unsigned in GSD
  const FrameFormat fields{.box = composition.box,
                           .particle_count = composition.size(),
                           .has_velocity = !snapshot.frame.velocity.empty(),
                           .is_float64 = !is_float32,
                           .is_centered = is_gsd};
  with_file_context<MachineError>(file, [&] {
    (is_gsd ? start_gsd : start_h5md)({file, composition, fields})->append(snapshot.frame);
  });
  if (is_gsd && !(composition.box.lo == composition.box.length * -0.5))
    snapshot.notes.emplace_back(
        "a GSD box is centered on the origin, so all positions are shifted");
}

std::vector<std::string> convert_file(const std::filesystem::path& input,
                                      const std::filesystem::path& output,
                                      const ConvertOptions& options) {
  get_output_format(output);  // fails before a large input is read
  std::error_code ignored;
  if (is_directory(output, ignored)) throw InputError(output.string() + ": is a directory");
  for (const std::string& path : {output.string(), output.string() + ".tmp"}) {
    if (!options.overwrites && exists(std::filesystem::symlink_status(path, ignored)))
      throw InputError(path + ": exists; --force overwrites it");
  }
  Snapshot snapshot = read_snapshot(input, options.frame, options.read);
  with_file_context<InputError>(input, [&] { apply_masses(snapshot, options.read.masses); });
  write_snapshot(output, snapshot, options.is_float32);
  return snapshot.notes;
}

}  // namespace mdmini::io
