#include "io/readers.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "util/format_error.hpp"

namespace mdmini::io {
namespace {

void check_finite(const std::vector<Vec3d>& values, std::string_view what) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Vec3d v = values[i];
    if (!std::isfinite(v.x) || !std::isfinite(v.y) || !std::isfinite(v.z)) {
      throw_format_error("particle {}: the {} ({}, {}, {}) is not finite", i, what, v.x, v.y, v.z);
    }
  }
}

}  // namespace

std::size_t resolve_frame_index(std::int64_t frame, std::size_t count) {
  const auto frames = static_cast<std::int64_t>(count);
  if (frames == 0) throw_format_error("the file holds no frames");
  if (frame >= frames || frame < -frames) {
    throw_format_error("there is no frame {}: the file holds {} frame{}, counted from 0", frame,
                       frames, frames == 1 ? "" : "s");
  }
  return frame < 0 ? frame + frames : frame;
}

void check_particle_count(double count) {
  if (!(count >= 1)) throw_format_error("the file holds no particles");
  if (count > kMaxParticles)
    throw_format_error("{} particles are over the limit of {}", count, kMaxParticles);
}

Vec3d get_orthorhombic_lengths(const std::array<double, 9>& edges) {
  const Vec3d sides{edges[0], edges[4], edges[8]};
  for (int edge = 0; edge < 3; ++edge) {
    for (int axis = 0; axis < 3; ++axis) {
      const double tilt = edges[3 * edge + axis];
      if (axis == edge || std::abs(tilt) <= kMaxRelativeTilt * std::abs(sides[edge])) continue;
      throw_format_error("the box is triclinic (edge {} has {} = {}); it must be orthorhombic",
                         "abc"[edge], "xyz"[axis], tilt);
    }
  }
  return sides;
}

int to_integer(double value, std::string_view what) {
  if (!(std::abs(value) <= std::numeric_limits<int>::max()) || static_cast<int>(value) != value) {
    throw_format_error("{}: {} is not a whole number of 32 bits", what, value);
  }
  return static_cast<int>(value);
}

std::vector<Vec3i> to_integer_vectors(const std::vector<Vec3d>& values, std::string_view what) {
  std::vector<Vec3i> result(values.size());
  std::ranges::transform(values, result.begin(), [&](Vec3d v) {
    return Vec3i{to_integer(v.x, what), to_integer(v.y, what), to_integer(v.z, what)};
  });
  return result;
}

void require_neutral(const std::vector<double>& values, double neutral, std::string_view what) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] == neutral) continue;
    throw_format_error("particle {} has {} {}, which mdmini cannot simulate", i, what, values[i]);
  }
}

void assign_masses(Snapshot& snapshot, const std::vector<double>& masses,
                   const ReadOptions& options) {
  Composition& composition = snapshot.composition;
  composition.masses.assign(composition.type_names.size(), 0);
  std::vector<double> replacements(composition.masses.size());  // of the types with invalid masses
  for (std::size_t i = 0; i < masses.size(); ++i) {
    const std::uint8_t type = composition.type[i];
    double& type_mass = composition.masses[type];
    const bool is_positive = masses[i] > 0 && std::isfinite(masses[i]);
    if (is_positive && type_mass == 0 && replacements[type] == 0) type_mass = masses[i];
    if (replacements[type] == 0 && (!is_positive || type_mass != masses[i])) {
      const std::string& name = composition.type_names[type];
      const std::string cause =
          is_positive ? fmt::format("masses differ within type {} ({} and {})", quote(name),
                                    type_mass, masses[i])
                      : fmt::format("the mass {} is not a positive number", masses[i]);
      const auto given = snapshot.names_types ? options.masses.find(name) : options.masses.begin();
      if (given == options.masses.end())
        throw_format_error("particle {}: {}; system.masses or --mass can replace them", i, cause);
      snapshot.notes.push_back(fmt::format("{}; using {} for the type", cause, given->second));
      replacements[type] = given->second;
      type_mass = 0;
    }
    for (int axis = 0; snapshot.holds_momenta && axis < 3; ++axis) {
      snapshot.frame.velocity[i][axis] /= is_positive ? masses[i] : replacements[type];
    }
  }
  if (!masses.empty()) snapshot.holds_momenta = false;
}

void convert_lammps_velocities(Snapshot& snapshot, std::string_view units) {
  struct UnitStyle {
    std::string_view name, energy_unit, time_unit;
    double scale;  ///< the square root of LAMMPS's constant mvv2e, which is 1 in all other styles
  };
  for (const UnitStyle& style : {UnitStyle{"real", "kcal/mol", "fs", 48.88821291},
                                 UnitStyle{"metal", "eV", "ps", std::sqrt(1.0364269e-4)},
                                 UnitStyle{"electron", "Hartree", "fs", std::sqrt(1.06657236)}}) {
    if (style.name != units) continue;
    for (Vec3d& velocity : snapshot.frame.velocity) velocity = velocity * style.scale;
    snapshot.notes.push_back(
        fmt::format("units {0}: velocities are multiplied by {1:.7g}, so energies and kT are in "
                    "{2} and the time unit (of dt and tau) is {1:.7g} {3}",
                    units, style.scale, style.energy_unit, style.time_unit));
  }
}

void report_unused(Snapshot& snapshot, const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + quote(name);
  if (!list.empty()) snapshot.notes.push_back("per-particle data that is not used: " + list);
}

std::vector<std::uint32_t> sort_rows_by_id(const std::vector<std::int64_t>& ids) {
  if (ids.empty()) return {};
  // Most ids are a permutation of a range, which is inverted without a sort.
  const auto [min_id, max_id] = std::ranges::minmax(ids);
  if (std::uint64_t(max_id) - std::uint64_t(min_id) == ids.size() - 1) {
    std::vector<std::uint32_t> inverse(ids.size(), UINT32_MAX);
    for (std::uint32_t i = 0; i < ids.size(); ++i) inverse[ids[i] - min_id] = i;
    if (!std::ranges::contains(inverse, UINT32_MAX)) return inverse;
  }
  std::vector<std::pair<std::int64_t, std::uint32_t>> rows(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) rows[i] = {ids[i], static_cast<std::uint32_t>(i)};
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(rows);
  const bool has_ids = min_id != 0 || max_id != 0;
  std::vector<std::uint32_t> order(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (has_ids && i > 0 && rows[i].first == rows[i - 1].first) {
      throw_format_error("id {} appears twice, in rows {} and {} of its table", rows[i].first,
                         rows[i - 1].second + 1, rows[i].second + 1);
    }
    order[i] = rows[i].second;
  }
  return order;
}

void reorder(Snapshot& snapshot, const std::vector<std::uint32_t>& order) {
  Frame& frame = snapshot.frame;
  reorder(snapshot.composition.type, order);
  reorder(frame.image, order);
  for (auto* values : {&frame.position, &frame.velocity, &frame.force}) reorder(*values, order);
}

void check_snapshot(const Snapshot& snapshot) {
  const Box& box = snapshot.composition.box;
  if (box.length.z == 0 && box.length.x > 0)
    throw_format_error("the box is 2D (Lz = 0); mdmini simulates in 3D");
  for (int axis = 0; axis < 3; ++axis) {
    const double hi = box.lo[axis] + box.length[axis];
    if (!std::isfinite(hi) || !(hi > box.lo[axis])) {
      throw_format_error("no box: along {} it starts at {} and has length {}", "xyz"[axis],
                         box.lo[axis], box.length[axis]);
    }
  }
  std::set<std::string_view> seen;
  for (const std::string& name : snapshot.composition.type_names) {
    if (name.empty()) throw_format_error("type {} has an empty name", seen.size());
    if (name.contains('\0')) throw_format_error("the type name {} holds a NUL byte", quote(name));
    if (!seen.insert(name).second) throw_format_error("two types are named {}", quote(name));
  }
  check_finite(snapshot.frame.position, "position");
  check_finite(snapshot.frame.velocity, "velocity");
  check_finite(snapshot.frame.force, "force");
}

}  // namespace mdmini::io
