// GSD's `hoomd` schema.
#include <algorithm>

#include "io/gsd/gsd.hpp"
#include "io/readers.hpp"
#include "util/format_error.hpp"

namespace mdmini::io {
namespace {

/// The chunks that define a frame: its own, else those of frame 0.
struct Chunks {
  const gsd::File& file;
  std::size_t frame;

  [[nodiscard]] std::optional<gsd::Entry> find(std::string_view name) const {
    const std::optional<gsd::Entry> own = file.find(frame, name);
    return own ? own : file.find(0, name);
  }

  [[nodiscard]] double read_scalar(std::string_view name, double default_value) const {
    const std::optional<gsd::Entry> entry = find(name);
    return entry ? file.read_values<double>(*entry, 1)[0] : default_value;
  }

  /// Empty if the frame has none. Falls back to frame 0 only if that has `count` particles.
  template <class T>
  [[nodiscard]] std::vector<T> read_array(std::string_view name, std::size_t count) const {
    const std::optional<gsd::Entry> entry = find(name);
    if (!entry || (entry->frame != frame && entry->rows != count)) return {};
    return file.read_values<T>(*entry, count);
  }
};

void check_schema(const gsd::Header& header) {
  std::string_view schema(header.schema.data(), header.schema.size());
  schema = schema.substr(0, schema.find('\0'));
  if (schema != "hoomd" || header.schema_version >= gsd::make_version(3, 0)) {
    throw_format_error("the schema is {} version {}; mdmini reads 'hoomd' versions 1 and 2",
                       quote(schema), header.schema_version >> 16);
  }
}

Box read_box(const Chunks& chunks) {
  const double dimensions = chunks.read_scalar("configuration/dimensions", 3);
  if (dimensions != 3) throw_format_error("configuration/dimensions is {}D, not 3D", dimensions);
  const std::optional<gsd::Entry> entry = chunks.find("configuration/box");
  if (!entry) throw_format_error("no box: there is no configuration/box");
  const std::vector<double> box = chunks.file.read_values<double>(*entry, 6);
  // Lx, Ly, Lz, then the tilt factors xy, xz, yz.
  const Vec3d length = get_orthorhombic_lengths(
      {box[0], 0, 0, box[3] * box[1], box[1], 0, box[4] * box[2], box[5] * box[2], box[2]});
  return {length * -0.5, length};
}

std::vector<std::string> read_type_names(const gsd::File& file, const gsd::Entry& entry) {
  const std::string_view text = file.get_data(entry);
  if (entry.rows == 0 || entry.rows > kMaxTypes) {
    throw_format_error("particles/types has {} types; mdmini takes 1 to {}", entry.rows, kMaxTypes);
  }
  std::vector<std::string> names;
  for (std::size_t type = 0; type < entry.rows; ++type) {
    const std::string_view padded = text.substr(type * entry.columns, entry.columns);
    names.emplace_back(padded.substr(0, padded.find('\0')));
  }
  return names;
}

/// The per-particle chunks that apply to the frame and that read_gsd does not use.
std::vector<std::string> list_unused_chunks(const Chunks& chunks, bool has_floppy_bodies) {
  constexpr std::array<std::string_view, 8> kUsed{"N",      "types",    "typeid",   "mass",
                                                  "charge", "position", "velocity", "image"};
  std::vector<std::string> names;
  for (const std::string_view name : chunks.file.get_names()) {
    const bool is_unused = name == "particles/body" ? has_floppy_bodies
                           : name.starts_with("particles/")
                               ? std::ranges::count(kUsed, name.substr(10)) == 0
                               : name.starts_with("log/particles/") && name != gsd::kForceChunk;
    if (is_unused && chunks.find(name)) names.emplace_back(name);
  }
  return names;
}

}  // namespace

Snapshot read_gsd(std::string_view bytes, std::int64_t frame, const ReadOptions& options) {
  const gsd::File file(bytes);
  check_schema(file.get_header());
  const std::size_t index = resolve_frame_index(frame, file.get_frame_count());
  const Chunks chunks{file, index};
  Snapshot result;
  Composition& composition = result.composition;
  composition.box = read_box(chunks);
  for (const char* kind : {"bonds", "angles", "dihedrals", "impropers", "constraints", "pairs"}) {
    const double count = chunks.read_scalar(std::string(kind) + "/N", 0);
    if (count != 0) throw_format_error("{0}/N is {1}: mdmini cannot simulate {0}", kind, count);
  }

  const double claimed = chunks.read_scalar("particles/N", 0);
  check_particle_count(claimed);
  const std::size_t count = to_integer(claimed, "particles/N");
  // Positions are read first: they bound `count` by the file size. Writers omit default values, so
  // a single particle at the origin has no chunk.
  result.frame.position = chunks.read_array<Vec3d>("particles/position", count);
  if (count == 1) result.frame.position.resize(1);
  if (result.frame.position.empty())
    throw_format_error("frame {} has no particles/position for its {} particles", index, count);
  result.frame.step = file.read_step(index);
  result.frame.velocity = chunks.read_array<Vec3d>("particles/velocity", count);
  result.frame.image =
      to_integer_vectors(chunks.read_array<Vec3d>("particles/image", count), "particles/image");
  if (file.find(index, gsd::kForceChunk))
    result.frame.force = chunks.read_array<Vec3d>(gsd::kForceChunk, count);
  const auto note_if_stale = [&](const auto& values, std::string_view name) {
    if (values.empty() || file.find(index, name)) return;
    result.notes.push_back(fmt::format("frame {} has no {}, so frame 0's is used", index, name));
  };
  note_if_stale(result.frame.velocity, "particles/velocity");
  note_if_stale(result.frame.image, "particles/image");
  require_neutral(chunks.read_array<double>("particles/charge", count), 0, "charge");
  // -1 is a free particle. Lower values group particles into floppy bodies, which move freely too.
  std::vector<double> bodies = chunks.read_array<double>("particles/body", count);
  const bool has_floppy_bodies = std::ranges::any_of(bodies, [](double body) { return body < -1; });
  for (double& body : bodies) body = std::max(body, -1.0);
  require_neutral(bodies, -1, "rigid body");
  report_unused(result, list_unused_chunks(chunks, has_floppy_bodies));

  const std::optional<gsd::Entry> names = chunks.find("particles/types");
  result.names_types = names.has_value();
  composition.type_names = names ? read_type_names(file, *names) : std::vector<std::string>{"A"};
  for (const double id : chunks.read_array<double>("particles/typeid", count)) {
    const std::size_t type = to_integer(id, "particles/typeid");
    if (type >= composition.type_names.size()) {
      throw_format_error("particle {} has typeid {}, which particles/types does not name",
                         composition.size(), id);
    }
    composition.type.push_back(type);
  }
  composition.type.resize(count);
  assign_masses(result, chunks.read_array<double>("particles/mass", count), options);
  return result;
}

}  // namespace mdmini::io
