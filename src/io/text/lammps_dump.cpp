// LAMMPS text dumps of the styles atom and custom. Each frame is a series of `ITEM:` sections.
#include <algorithm>
#include <cmath>

#include "io/readers.hpp"
#include "io/text/text.hpp"

namespace mdmini::io {
namespace {

/// The ITEM lines of a complete frame.
struct DumpFrame {
  std::int64_t step = 0;
  std::optional<std::size_t> count;
  std::optional<LineReader> box_item;
  std::optional<LineReader> atoms_item;
  std::string units;
};

DumpFrame find_dump_frame(std::string_view bytes, std::int64_t frame) {
  std::vector<DumpFrame> frames;
  DumpFrame next;
  LineReader lines(bytes);
  Tokens tokens;
  const auto skip_rows = [&](std::size_t count) {
    for (std::size_t row = 0; row < count; ++row) {
      if (!lines.advance() || lines.get_line().starts_with("ITEM:"))
        lines.fail("truncated: a section of frame {} has {} of {} rows", frames.size(), row, count);
    }
  };
  const auto read_value = [&] {
    skip_rows(1);
    split_tokens(lines.get_content(), tokens);
    return tokens[0];
  };
  bool is_inside_frame = false;
  while ((frame < 0 || frames.size() <= static_cast<std::size_t>(frame)) && lines.advance()) {
    split_tokens(lines.get_content(), tokens);
    const std::string_view item = tokens.size() > 1 && tokens[0] == "ITEM:" ? tokens[1] : "";
    is_inside_frame = item != "ATOMS";
    if (item == "UNITS") {  // only before the first frame
      next.units = read_value();
    } else if (item == "TIME") {
      skip_rows(1);
    } else if (item == "TIMESTEP") {
      next.step = lines.parse_integer(read_value(), "the timestep", 0);
    } else if (item == "NUMBER" && tokens.back() == "ATOMS") {
      next.count = lines.parse_integer(read_value(), "the number of atoms", 0, kMaxParticles);
    } else if (item == "BOX") {
      next.box_item = lines;
      skip_rows(3);
    } else if (item == "ATOMS") {
      if (!next.count) lines.fail("no ITEM: NUMBER OF ATOMS comes before the atoms");
      if (!next.box_item) lines.fail("no box: no ITEM: BOX BOUNDS comes before the atoms");
      next.atoms_item = lines;
      skip_rows(*next.count);
      frames.push_back(next);
      next.count.reset();
    } else {
      lines.fail("expected an ITEM of a dump of atoms, not {}", quote(lines.get_line()));
    }
  }
  if (is_inside_frame) lines.fail("truncated: frame {} has no ITEM: ATOMS", frames.size());
  return frames[resolve_frame_index(frame, frames.size())];
}

/// Each row is "lo hi", "lo hi tilt" under `xy xz yz`, or "x y z origin" under `abc origin`.
Box read_dump_box(LineReader lines) {
  Tokens tokens;
  split_tokens(lines.get_content(), tokens);
  std::size_t column_count = 2;
  for (const std::string_view token : tokens) {
    if (token == "xy") column_count = 3;
    if (token == "abc") column_count = 4;
    if (token.size() == 2 && token.find_first_of("fsm") != token.npos)
      lines.fail("the box is not periodic: a boundary is {}", quote(token));
  }
  Box box;
  std::array<double, 9> edges{};
  constexpr std::array<int, 3> kTiltIndices{3, 6, 7};  // xy, xz and yz in `edges`
  for (int axis = 0; axis < 3; ++axis) {
    lines.advance();
    split_tokens(lines.get_content(), tokens);
    lines.require_columns(tokens, column_count, "see ITEM: BOX BOUNDS");
    box.lo[axis] = lines.parse_real(tokens[column_count == 4 ? 3 : 0]);
    if (column_count == 4) {
      for (int i = 0; i < 3; ++i) edges[3 * axis + i] = lines.parse_real(tokens[i]);
    } else {
      edges[4 * std::size_t(axis)] = lines.parse_real(tokens[1]) - box.lo[axis];
      if (column_count == 3) edges[kTiltIndices[axis]] = lines.parse_real(tokens[2]);
    }
  }
  box.length = get_orthorhombic_lengths(edges);
  return box;
}

/// A position column, whose values may be fractions of the box.
struct CoordinateColumn {
  std::optional<std::size_t> index;
  double offset = 0;
  double scale = 1;
};

/// Numbered types come out in numeric order, whatever the order of the rows.
void sort_types(Composition& composition) {
  std::vector<std::string> sorted = composition.type_names;
  std::ranges::sort(sorted, {}, [](std::string_view name) { return std::pair(name.size(), name); });
  std::vector<std::uint8_t> new_index;
  new_index.reserve(sorted.size());
  for (const std::string& name : composition.type_names)
    new_index.push_back(std::ranges::find(sorted, name) - sorted.begin());
  for (std::uint8_t& type : composition.type) type = new_index[type];
  composition.type_names = sorted;
}

}  // namespace

Snapshot read_lammps_dump(std::string_view bytes, std::int64_t frame, const ReadOptions& options) {
  const DumpFrame found = find_dump_frame(bytes, frame);
  const std::size_t count = found.count.value();
  check_particle_count(double(count));
  Snapshot result;
  Composition& composition = result.composition;
  const Box& box = composition.box = read_dump_box(found.box_item.value());
  result.frame.step = found.step;

  LineReader lines = found.atoms_item.value();
  Tokens tokens;
  split_tokens(lines.get_content(), tokens);
  if (tokens.size() == 2) tokens = {"", "", "id", "type", "xs", "ys", "zs"};  // before column names
  ColumnMap columns(lines);
  for (std::size_t i = 2; i < tokens.size(); ++i) columns.add_group(tokens[i], 1);
  const auto id = columns.take_column({"id"});
  const auto type = columns.take_column({"type", "typelabel", "element"});
  const auto mass = columns.take_column({"mass"});
  const auto charge = columns.take_column({"q"});
  std::array<CoordinateColumn, 3> wrapped, unwrapped;
  std::array<std::optional<std::size_t>, 3> image, velocity;
  for (int axis = 0; axis < 3; ++axis) {
    const std::string x(1, "xyz"[axis]);
    const auto take_coordinate = [&](const char* suffix) -> CoordinateColumn {
      if (const auto plain = columns.take_column({x + suffix})) return {plain};
      return {columns.take_column({x + "s" + suffix}), box.lo[axis], box.length[axis]};
    };
    wrapped[axis] = take_coordinate("");
    unwrapped[axis] = take_coordinate("u");
    if (!wrapped[axis].index && !unwrapped[axis].index)
      lines.fail("there is no column {0}, {0}s, {0}u or {0}su", x);
    image[axis] = columns.take_column({"i" + x});
    velocity[axis] = columns.take_column({"v" + x});
    if (velocity[axis].has_value() != velocity[0].has_value())
      lines.fail("the columns vx, vy and vz must be present together");
  }
  report_unused(result, columns.list_unused());

  const auto parse_coordinate = [&](const CoordinateColumn& column) {
    return column.offset + column.scale * lines.parse_real(tokens[*column.index]);
  };
  std::vector<double> masses;
  std::vector<std::int64_t> ids;
  result.frame.position.resize(count);
  result.frame.image.resize(count);
  result.frame.velocity.resize(velocity[0] ? count : 0);
  for (std::size_t row = 0; row < count; ++row) {
    lines.advance();
    split_tokens(lines.get_content(), tokens);
    lines.require_columns(tokens, columns.get_column_count(), "see ITEM: ATOMS");
    if (id) ids.push_back(lines.parse_integer(tokens[*id], "an atom id", 0));
    composition.type.push_back(
        intern_type(type ? tokens[*type] : "A", composition.type_names, lines));
    if (mass) masses.push_back(lines.parse_real(tokens[*mass]));
    if (charge && lines.parse_real(tokens[*charge]) != 0)
      lines.fail("the atom has charge {}, which mdmini cannot simulate", quote(tokens[*charge]));
    for (int axis = 0; axis < 3; ++axis) {
      // Wrapped coordinates are preferred: they have more decimals at the same number of digits.
      const double x = parse_coordinate(wrapped[axis].index ? wrapped[axis] : unwrapped[axis]);
      result.frame.position[row][axis] = x;
      int& flag = result.frame.image[row][axis];
      if (wrapped[axis].index && image[axis]) {
        flag =
            int(lines.parse_integer(tokens[*image[axis]], "an image flag", -INT32_MAX, INT32_MAX));
      } else if (wrapped[axis].index && unwrapped[axis].index) {
        flag = to_integer(std::round((parse_coordinate(unwrapped[axis]) - x) / box.length[axis]),
                          "an image");
      }
      if (velocity[axis])
        result.frame.velocity[row][axis] = lines.parse_real(tokens[*velocity[axis]]);
    }
  }
  result.names_types = type.has_value();
  sort_types(composition);
  assign_masses(result, masses, options);
  if (id) reorder(result, sort_rows_by_id(ids));
  convert_lammps_velocities(result, found.units);
  if (found.units.empty() && velocity[0])
    result.notes.emplace_back(
        "the dump has no ITEM: UNITS; its velocities are taken as in units lj");
  return result;
}

}  // namespace mdmini::io
