// H5MD 1.0 and 1.1, from any writer.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "io/h5md/hdf5.hpp"
#include "io/h5md/isolation.hpp"
#include "io/readers.hpp"
#include "util/format_error.hpp"

namespace mdmini::io {
namespace {

using h5::Handle;
using h5::Slab;

/// The groups under /particles to read: `all` if it exists, otherwise each one with positions.
std::vector<std::string> select_groups(hid_t particles) {
  if (h5::exists(particles, "all")) return {"all"};
  std::vector<std::string> names = h5::list_children(particles);
  std::erase_if(names, [&](const std::string& name) {
    const Handle child = h5::open(particles, name);
    return h5::is_dataset(child) || !h5::exists(child, "position");
  });
  if (names.empty() || names.size() > kMaxTypes) {
    throw_format_error("/particles has {} groups with a position; mdmini reads 1 to {}",
                       names.size(), kMaxTypes);
  }
  return names;
}

/// ESPResSo writes /connectivity even without bonds: its lists are empty or hold the fill value.
bool has_bonds(Handle object) {
  if (!h5::is_dataset(object)) {
    if (h5::exists(object, "value")) return has_bonds(h5::open(object, "value"));
    return std::ranges::any_of(h5::list_children(object), [&](const std::string& name) {
      return has_bonds(h5::open(object, name));
    });
  }
  const h5::Shape shape = h5::get_shape(object);
  if (std::ranges::count(shape, 0U) > 0) return false;
  const std::optional<double> fill_value = h5::read_fill_value(object);
  return !fill_value || std::ranges::any_of(Slab(std::move(object)).read<double>(shape),
                                            [&](double index) { return index != *fill_value; });
}

hsize_t count_rows(hid_t element) {
  const h5::Shape shape = h5::get_shape(h5::open(element, "value"));
  return shape.empty() ? 0 : shape[0];
}

/// The step of each row of a time-dependent element.
std::vector<std::int64_t> read_steps(hid_t element) {
  const Slab step(h5::open(element, "step"));
  if (!step.get_shape().empty()) return step.read<std::int64_t>({step.get_shape()[0]});
  // A scalar is a fixed interval.
  constexpr hsize_t kMaxRows = 1 << 24;
  if (count_rows(element) > kMaxRows)
    throw_format_error("{} has over {} frames", h5::get_path(element), kMaxRows);
  const std::vector<double> offset = h5::read_number_attribute(step.get_dataset(), "offset");
  const double interval = step.read<double>({})[0];
  std::vector<std::int64_t> steps(count_rows(element));
  for (std::size_t row = 0; row < steps.size(); ++row) {
    steps[row] = std::llround((offset.empty() ? 0 : offset[0]) + double(row) * interval);
  }
  return steps;
}

/// The elements of a group of particles, at the step of one frame of its positions.
struct Elements {
  /// Species, masses and ids take their latest sample; other elements need one at the step.
  enum class Sample { AtStep, Latest };

  Elements(Handle particle_group, std::int64_t frame) : group(std::move(particle_group)) {
    const Handle position = h5::open(group, "position");
    const bool constant = h5::is_dataset(position);
    frame_row = resolve_frame_index(frame, constant ? 1 : count_rows(position));
    if (constant) return;
    const std::vector<std::int64_t> steps = read_steps(position);
    if (frame_row >= steps.size())
      throw_format_error("truncated: position/step has no row {}", frame_row);
    step = steps[frame_row];
  }

  [[nodiscard]] std::optional<Slab> find(const std::string& name, Sample sample) {
    if (!h5::exists(group, name)) return std::nullopt;
    used_names.insert(name);
    Handle element = h5::open(group, name);
    if (h5::is_dataset(element)) return Slab(std::move(element));
    const std::vector<std::int64_t> steps = read_steps(element);
    hsize_t row = frame_row;  // tried first, because some writers give every frame the same step
    if (row >= steps.size() || steps[row] != step) {
      row = std::ranges::upper_bound(steps, step) - steps.begin();
      if (row == 0 || (sample == Sample::AtStep && steps[row - 1] != step)) {
        throw_format_error("{} has no sample at step {} of frame {}; choose another frame", name,
                           step, frame_row);
      }
      --row;
    }
    return Slab(h5::open(element, "value"), row);
  }

  /// Empty if there is no such element.
  template <class T>
  [[nodiscard]] std::vector<T> read(const std::string& name, Sample sample, hsize_t count) {
    const std::optional<Slab> slab = find(name, sample);
    return slab ? slab->read<T>({count}) : std::vector<T>();
  }

  Handle group;
  hsize_t frame_row = 0;
  std::int64_t step = 0;
  std::set<std::string> used_names{"box"};
};
using Sample = Elements::Sample;

std::string read_unit(const Slab& slab) {
  const std::vector<std::string> unit = h5::read_text_attribute(slab.get_dataset(), "unit");
  return unit.empty() ? "" : unit[0];
}

Box read_box(Elements& elements, const std::string& position_unit, bool is_from_mdmini) {
  if (!h5::exists(elements.group, "box"))
    throw_format_error("no box in {}", h5::get_path(elements.group));
  const Handle group = h5::open(elements.group, "box");
  for (const double dimension : h5::read_number_attribute(group, "dimension")) {
    if (dimension != 3) throw_format_error("box/dimension is {}D, not 3D", dimension);
  }
  const std::optional<Slab> edges = elements.find("box/edges", Sample::AtStep);
  if (!edges) throw_format_error("no box: {} has no edges", h5::get_path(group));
  for (const std::string& boundary : h5::read_text_attribute(group, "boundary")) {
    if (boundary != "periodic") throw_format_error("the box is not periodic: {}", quote(boundary));
  }
  const std::string unit = read_unit(*edges);
  if (!unit.empty() && !position_unit.empty() && unit != position_unit) {
    throw_format_error("the box is in {} but the positions are in {}", quote(unit),
                       quote(position_unit));
  }

  Box box;
  if (edges->get_shape().size() == 2) {
    std::array<double, 9> matrix{};
    std::copy_n(edges->read<double>({3, 3}).begin(), matrix.size(), matrix.begin());
    box.length = get_orthorhombic_lengths(matrix);
  } else {
    box.length = edges->read<Vec3d>({})[0];
  }
  const std::vector<double> origin = h5::read_number_attribute(group, "origin");
  if (origin.size() == 3) box.lo = {origin[0], origin[1], origin[2]};
  if (is_from_mdmini && h5::exists(group, "edges/value")) {
    // `origin` belongs to frame 0, and scales with the edges.
    const double first_edge =
        Slab(h5::open(group, "edges/value"), 0).read<double>(edges->get_shape())[0];
    box.lo = box.lo * (box.length.x / first_edge);
  }
  return box;
}

/// The members of an enumeration by value; none for any other type.
std::map<int, std::string> read_enumerators(hid_t dataset) {
  const Handle type(H5Dget_type(dataset));
  std::map<int, std::string> names;
  if (H5Tget_class(type) != H5T_ENUM || H5Tget_size(type) > sizeof(double)) return names;
  const Handle base(H5Tget_super(type));
  for (int member = h5::check(H5Tget_nmembers(type)) - 1; member >= 0; --member) {
    double value = 0;
    h5::check(H5Tget_member_value(type, member, &value));
    h5::check(H5Tconvert(base, H5T_NATIVE_DOUBLE, 1, &value, nullptr, H5P_DEFAULT));
    const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(type, member),
                                                        H5free_memory);
    names[to_integer(value, "species")] = name ? name.get() : "";
  }
  return names;
}

/// Types are in order of their values, and named by the enumeration or else by the value.
void read_types(const Slab& species, const std::vector<double>& values, Composition& composition) {
  std::map<int, std::string> names = read_enumerators(species.get_dataset());
  for (const double value : values) {
    const auto [entry, is_new] = names.try_emplace(to_integer(value, "species"));
    if (is_new) entry->second = std::to_string(entry->first);
    if (names.size() > kMaxTypes) throw_format_error("species has over {} types", kMaxTypes);
  }
  std::vector<double> known;
  for (const auto& [value, name] : names) {
    known.push_back(value);
    composition.type_names.push_back(name);
  }
  for (const double value : values)
    composition.type.push_back(std::ranges::lower_bound(known, value) - known.begin());
}

void check_version(hid_t root, const char* group, int newest) {
  if (!h5::exists(root, group)) return;
  const std::vector<double> version = h5::read_number_attribute(h5::open(root, group), "version");
  if (!version.empty() && version[0] > newest) {
    throw_format_error("{} has version {}, which is newer than this mdmini reads ({})", group,
                       version[0], newest);
  }
}

/// The rows that hold a particle, by increasing id. In H5MD, a row whose id is the fill value is a
/// placeholder. ZnH5MD writes no ids, and pads positions with their fill value, NaN.
std::vector<std::uint32_t> select_rows(Elements& elements, const Slab& position,
                                       const std::vector<Vec3d>& positions) {
  const std::optional<Slab> id = elements.find("id", Sample::Latest);
  auto ids = id ? id->read<std::int64_t>({positions.size()}) : std::vector<std::int64_t>();
  const std::optional<double> id_fill = id ? h5::read_fill_value(id->get_dataset()) : std::nullopt;
  const bool is_nan_padded = std::isnan(h5::read_fill_value(position.get_dataset()).value_or(0));
  std::vector<std::uint32_t> rows(positions.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::erase_if(rows, [&](std::uint32_t row) {
    const auto [x, y, z] = positions[row];
    return (id_fill && double(ids[row]) == *id_fill) ||
           (is_nan_padded && std::isnan(x) && std::isnan(y) && std::isnan(z));
  });
  check_particle_count(double(rows.size()));
  reorder(ids, rows);
  if (id) reorder(rows, sort_rows_by_id(ids));
  return rows;
}

/// Reads one group under /particles. If `type_name` is not empty, the group is that type.
Snapshot read_group(Elements elements, const std::string& type_name, bool is_from_mdmini,
                    const ReadOptions& options) {
  const Slab position = elements.find("position", Sample::AtStep).value();
  const hsize_t count = position.get_shape().empty() ? 0 : position.get_shape()[0];
  check_particle_count(static_cast<double>(count));

  Snapshot result;
  Composition& composition = result.composition;
  Frame& frame = result.frame;
  composition.box = read_box(elements, read_unit(position), is_from_mdmini);
  frame.step = elements.step;
  frame.position = position.read<Vec3d>({count});
  const std::vector<std::uint32_t> rows = select_rows(elements, position, frame.position);
  if (rows.size() < count)
    result.notes.push_back(
        fmt::format("{}: {} of {}", kPlaceholderNote, count - rows.size(), count));
  const bool is_identity = rows.size() == count && std::ranges::is_sorted(rows);
  const auto read_rows = [&]<class T>(std::vector<T>& values, const char* name, Sample sample) {
    if (!values.empty()) return;
    values = elements.read<T>(name, sample, count);
    if (!is_identity) reorder(values, rows);
  };
  if (!is_identity) reorder(frame.position, rows);
  std::vector<Vec3d> images;
  read_rows(images, "image", Sample::AtStep);
  frame.image = to_integer_vectors(std::exchange(images, {}), "image");
  for (const char* name : {"velocity", "velocities"})
    read_rows(frame.velocity, name, Sample::AtStep);
  const bool has_velocity = !frame.velocity.empty();
  for (const char* name : {"momentum", "momenta"}) read_rows(frame.velocity, name, Sample::AtStep);
  result.holds_momenta = !has_velocity && !frame.velocity.empty();
  if (is_from_mdmini) {  // other writers may sample these at other steps
    read_rows(frame.force, "force", Sample::AtStep);
    frame.time =
        Slab(h5::open(elements.group, "position/time"), elements.frame_row).read<double>({})[0];
  } else if (const std::string unit = read_unit(position); !unit.empty()) {
    result.notes.push_back("lengths are in " + quote(unit) + "; no unit is converted");
  }

  std::vector<double> charges, species, masses;
  read_rows(charges, "charge", Sample::Latest);
  require_neutral(charges, 0, "charge");
  read_rows(species, "species", Sample::Latest);
  result.names_types = !species.empty() || !type_name.empty();
  if (type_name.empty() && !species.empty()) {
    read_types(*elements.find("species", Sample::Latest), species, composition);
  } else if (std::ranges::adjacent_find(species, std::not_equal_to()) != species.end()) {
    throw_format_error(
        "/particles has several groups and none named 'all', so each must be one type, but {} has "
        "several species",
        quote(type_name));
  } else {
    composition.type_names = {type_name.empty() ? "A" : type_name};
    composition.type.resize(rows.size());
  }
  for (const char* name : {"mass", "masses"}) read_rows(masses, name, Sample::Latest);
  assign_masses(result, masses, options);
  std::vector<std::string> unused = h5::list_children(elements.group);
  std::erase_if(unused,
                [&](const std::string& name) { return elements.used_names.contains(name); });
  report_unused(result, unused);
  return result;
}

/// Appends the particles of `group`, which has one type, as a new type.
void append_group(Snapshot& result, const Snapshot& group) {
  Composition& composition = result.composition;
  const auto require_equal = [&](bool is_equal, const char* what) {
    if (is_equal) return;
    throw_format_error("the groups {} and {} differ in {}", quote(composition.type_names[0]),
                       quote(group.composition.type_names[0]), what);
  };
  require_equal(composition.box.length == group.composition.box.length, "their boxes");
  require_equal(result.frame.step == group.frame.step, "the step of this frame");
  require_equal(result.holds_momenta == group.holds_momenta, "having momenta without masses");
  const auto append = [&](auto& values, const auto& more) {  // an absent array counts as zeros
    if (values.empty() && more.empty()) return;
    values.resize(composition.size() + group.composition.size());
    std::ranges::copy(more, values.begin() + std::ptrdiff_t(composition.size()));
  };
  append(result.frame.position, group.frame.position);
  append(result.frame.image, group.frame.image);
  append(result.frame.velocity, group.frame.velocity);
  result.frame.force.clear();
  composition.type.resize(result.frame.position.size(), composition.type_names.size());
  composition.type_names.push_back(group.composition.type_names[0]);
  composition.masses.push_back(group.composition.masses[0]);
  for (const std::string& note : group.notes) {
    if (std::ranges::count(result.notes, note) == 0) result.notes.push_back(note);
  }
}

Snapshot read_frame(const std::filesystem::path& file, std::int64_t frame,
                    const ReadOptions& options) {
  const Handle root = h5::open_file(file);
  check_version(root, "h5md", 1);
  check_version(root, kH5mdModule, kH5mdModuleVersion);
  if (h5::exists(root, "connectivity") && has_bonds(h5::open(root, "connectivity")))
    throw_format_error("/connectivity: the file has bonds, which mdmini cannot simulate");
  if (!h5::exists(root, "particles")) throw_format_error("not H5MD: there is no /particles");
  const Handle particles = h5::open(root, "particles");
  const std::vector<std::string> names = select_groups(particles);
  const auto read_named_group = [&](const std::string& name) {
    return read_group(Elements(h5::open(particles, name), frame), names.size() > 1 ? name : "",
                      h5::exists(root, kH5mdModule), options);
  };
  Snapshot result = read_named_group(names[0]);
  for (std::size_t i = 1; i < names.size(); ++i) append_group(result, read_named_group(names[i]));
  std::vector<std::string> unused;
  for (const std::string& name : h5::list_children(particles)) {
    if (std::ranges::count(names, name) == 0) unused.push_back("/particles/" + name);
  }
  report_unused(result, unused);
  return result;
}

}  // namespace

Snapshot read_h5md(const std::filesystem::path& file, std::int64_t frame,
                   const ReadOptions& options) {
  Snapshot result;
  const auto transfer = [&](Channel& channel) {
    // Structured bindings, so that a member added later does not compile until it is listed.
    auto& [composition, particles, names_types, holds_momenta, notes] = result;
    auto& [box, type_names, masses, types] = composition;
    auto& [step, time, position, image, velocity, force, box_scale] = particles;
    channel.transfer(box, type_names, masses, types, step, time, position, image, velocity, force,
                     box_scale, names_types, holds_momenta, notes);
  };
  read_in_child_process(file, [&] { result = read_frame(file, frame, options); }, transfer);
  return result;
}

}  // namespace mdmini::io
