// A checkpoint is an HDF5 file whose user block holds the format's version and a checksum of all
// that follows. Both are checked before HDF5, which does not validate it, opens the file.
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "io/files.hpp"
#include "io/h5md/isolation.hpp"
#include "io/h5md/ordered_file.hpp"
#include "io/readers.hpp"
#include "util/format_error.hpp"

namespace mdmini::io {
namespace {

using h5::Handle;

constexpr int kFormatVersion = 3;
constexpr std::size_t kUserBlockBytes = 512;

/// The user block for `file`, whose first kUserBlockBytes are excluded from the checksum.
std::string make_user_block(std::string_view file, int version) {
  const std::string_view body = file.substr(std::min(kUserBlockBytes, file.size()));
  std::string block = fmt::format("{} {}\nxxh3 {:016x}\n", kCheckpointSignature, version,
                                  XXH3_64bits(body.data(), body.size()));
  block.resize(kUserBlockBytes);
  return block;
}

Handle open_verified(const std::filesystem::path& path) {
  const MappedFile mapped(path);
  const std::string_view file = mapped.bytes();
  if (!file.starts_with(kCheckpointSignature))
    throw_format_error("not an mdmini checkpoint, or damaged at its start");
  const std::string_view rest = file.substr(std::min(kCheckpointSignature.size() + 1, file.size()));
  int version = 0;
  std::from_chars(rest.data(), rest.data() + rest.size(), version);
  if (version > kFormatVersion) {
    throw_format_error("checkpoint version {} is newer than {}; use the mdmini that wrote it",
                       version, kFormatVersion);
  }
  if (version < 1 || file.substr(0, kUserBlockBytes) != make_user_block(file, version)) {
    throw_format_error("the checkpoint is damaged or truncated: its checksum does not match");
  }
  return h5::open_file(path);
}

/// Visits each scalar and each array with its dataset name. The reader and the writer share it.
void visit_datasets(auto& checkpoint, const auto& visit_scalar, const auto& visit_array) {
  visit_scalar("box_lo", checkpoint.composition.box.lo);
  visit_scalar("box_length", checkpoint.composition.box.length);
  visit_array("masses", checkpoint.composition.masses);
  visit_array("type", checkpoint.composition.type);
  auto& state = checkpoint.state;
  visit_scalar("step", state.step);
  visit_array("position", state.position);
  visit_array("image", state.image);
  visit_array("velocity", state.velocity);
  visit_scalar("velocity_unit", state.velocity_unit);
  visit_scalar("thermostat_xi", state.thermostat.xi);
  visit_scalar("thermostat_eta", state.thermostat.eta);
  visit_scalar("thermostat_work", state.thermostat.work);
  visit_scalar("thermostat_heat_high", state.thermostat.heat_high);
  visit_scalar("thermostat_heat_low", state.thermostat.heat_low);
  static_assert(sizeof(ThermostatState) == 5 * sizeof(double), "a new member must be stored too");
}

/// The scalars that version 3 added.
void visit_protocol_scalars(auto& state, const auto& visit_scalar) {
  auto& [box_scale, work] = state.barostat;
  visit_scalar("barostat_box_scale", box_scale);
  visit_scalar("barostat_work", work);
  auto& [time_step, mixing, max_force, downhill_steps, is_converged] = state.minimizer;
  visit_scalar("minimizer_time_step", time_step);
  visit_scalar("minimizer_mixing", mixing);
  visit_scalar("minimizer_max_force", max_force);
  visit_scalar("minimizer_downhill_steps", downhill_steps);
  visit_scalar("minimizer_is_converged", is_converged);
}

constexpr const char* kFinishedSegments = "finished_segments";
constexpr hsize_t kSegmentColumns = 2;
static_assert(sizeof(FinishedSegment) == kSegmentColumns * sizeof(std::int64_t));

void write_datasets(hid_t root, const Checkpoint& checkpoint) {
  const std::vector<std::string>& names = checkpoint.composition.type_names;
  h5::write_attribute(root, "number_format", H5T_NATIVE_INT, {}, &kNumberFormatVersion);
  h5::write_texts(root, "type_names", names, {names.size()});
  const auto write_array = [&](auto name, const auto& values) {
    h5::write_dataset(root, name, values);
  };
  const auto write_scalar = [&](auto name, auto value) { write_array(name, std::vector{value}); };
  visit_datasets(checkpoint, write_scalar, write_array);
  visit_protocol_scalars(checkpoint.state, write_scalar);
  if (const auto& segments = checkpoint.state.finished_segments; !segments.empty()) {
    h5::write_dataset(root, kFinishedSegments, H5T_NATIVE_INT64, {segments.size(), kSegmentColumns},
                      segments.data());
  }
  write_scalar("start_key", checkpoint.start_key);
  if (checkpoint.precision)
    h5::write_texts(root, "precision", {std::string(to_string(*checkpoint.precision))});
  // A dataset, because 256 types have more settings than an attribute can hold.
  std::string physics;
  for (const auto& [key, value] : checkpoint.physics) physics += key + '\0' + value + '\0';
  if (!physics.empty())
    h5::write_dataset(root, "physics", H5T_NATIVE_UINT8, {physics.size()}, physics.data());
}

Checkpoint read_datasets(hid_t root) {
  Checkpoint checkpoint;
  Composition& composition = checkpoint.composition;
  composition.type_names = h5::read_text_attribute(root, "type_names");
  const auto load_scalar = [&]<class T>(const char* name, T& value) {
    value = h5::Slab(h5::open(root, name)).read<T>({1})[0];
  };
  const auto load_array = [&]<class T>(const char* name, std::vector<T>& values) {
    const h5::Slab slab(h5::open(root, name));
    values = slab.read<T>({slab.get_shape().empty() ? 1 : slab.get_shape()[0]});
  };
  visit_datasets(checkpoint, load_scalar, load_array);
  if (h5::exists(root, "start_key")) load_scalar("start_key", checkpoint.start_key);  // version 2
  if (h5::exists(root, "barostat_box_scale")) visit_protocol_scalars(checkpoint.state, load_scalar);
  if (h5::exists(root, kFinishedSegments)) {
    const h5::Slab slab(h5::open(root, kFinishedSegments));
    const auto values = slab.read<std::int64_t>({slab.get_shape().at(0), kSegmentColumns});
    for (std::size_t i = 0; i < values.size(); i += kSegmentColumns)
      checkpoint.state.finished_segments.push_back({values[i], values[i + 1]});
  }
  const std::vector<std::string> stored = h5::read_text_attribute(root, "precision");
  for (const Precision precision : {Precision::Fixed, Precision::Single, Precision::Double}) {
    if (stored.size() == 1 && stored[0] == to_string(precision)) checkpoint.precision = precision;
  }
  std::vector<std::uint8_t> physics;
  if (h5::exists(root, "physics")) load_array("physics", physics);
  std::istringstream settings(std::string(physics.begin(), physics.end()));
  for (std::string key; std::getline(settings, key, '\0');) {
    std::getline(settings, checkpoint.physics[key], '\0');
  }

  const State& state = checkpoint.state;
  const std::size_t count = composition.size();
  const std::size_t types = composition.type_names.size();
  if (state.position.size() != count || state.image.size() != count ||
      state.velocity.size() != count || composition.masses.size() != types ||
      std::ranges::max(composition.type) >= types) {
    throw_format_error("the checkpoint's arrays have inconsistent sizes");
  }
  return checkpoint;
}

}  // namespace

Checkpoint read_checkpoint(const std::filesystem::path& file) {
  return with_file_context<InputError>(file, [&] {
    const std::lock_guard lock(hdf5_mutex);
    const Handle root = open_verified(file);
    const std::vector<double> format = h5::read_number_attribute(root, "number_format");
    if (format != std::vector<double>{kNumberFormatVersion}) {
      throw_format_error(
          "the checkpoint has number format {} and this mdmini has {}, so the run would not "
          "continue exactly; start a new run from it with system.file",
          format.empty() ? 0 : format[0], kNumberFormatVersion);
    }
    return read_datasets(root);
  });
}

Snapshot read_checkpoint_frame(const std::filesystem::path& file, std::int64_t frame) {
  resolve_frame_index(frame, 1);
  const std::lock_guard lock(hdf5_mutex);
  Checkpoint checkpoint = read_datasets(open_verified(file));
  Snapshot result;
  result.frame = to_frame(checkpoint.state, checkpoint.composition.box, 0);
  result.composition = std::move(checkpoint.composition);
  Box& box = result.composition.box;
  box = box.scale_by(std::exchange(result.frame.box_scale, 1));
  return result;
}

void write_checkpoint(const std::filesystem::path& file, const Checkpoint& checkpoint) {
  with_file_context<MachineError>(file, [&] {
    h5::OrderedFile output(file, OutputFile::Mode::New);
    {
      const std::lock_guard lock(hdf5_mutex);
      const Handle properties = h5::make_untimed_properties(H5P_FILE_CREATE);
      h5::check(H5Pset_userblock(properties, kUserBlockBytes));
      write_datasets(output.create(properties), checkpoint);
    }
    output.commit();
    output.get_disk_file().write(
        0, make_user_block(MappedFile(output.get_disk_file().path()).bytes(), kFormatVersion));
    output.get_disk_file().publish();
  });
}

}  // namespace mdmini::io
