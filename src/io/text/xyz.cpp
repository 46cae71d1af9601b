// Plain and extended XYZ. Each frame is a count, a comment line that may hold key=value pairs, and
// a row for each particle.
#include <algorithm>
#include <map>
#include <optional>

#include "io/readers.hpp"
#include "io/text/text.hpp"

namespace mdmini::io {
namespace {

/// By lower-case key, without the value's quotes or brackets.
using Keys = std::map<std::string, std::string>;

/// Removes a key or a value from the front of `text`. Commas and inner brackets become blanks.
std::string take_token(std::string_view& text, bool is_key) {
  std::string token;
  char open_quote = 0;
  int depth = 0;
  for (; !text.empty(); text.remove_prefix(1)) {
    const char c = text.front();
    if (open_quote == 0 && depth <= 0 && (is_blank(c) || (is_key && c == '='))) break;
    if (c == '\\' && text.size() > 1) {
      text.remove_prefix(1);
      token += text.front();
    } else if (c == open_quote) {
      open_quote = 0;
    } else if (open_quote == 0 && (c == '"' || (c == '\'' && token.empty()))) {
      open_quote = c;
    } else if (c == '[' || c == '{' || c == ']' || c == '}' || c == ',') {
      if (open_quote == 0 && c != ',') depth += c == '[' || c == '{' ? 1 : -1;
      token += ' ';
    } else {
      token += c;
    }
  }
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return token;
}

Keys read_keys(const LineReader& lines) {
  Keys keys;
  std::string_view text = lines.get_line();
  while (text.starts_with('#')) text.remove_prefix(1);
  while (!text.empty()) {
    const std::string key = to_lower_case(take_token(text, true));
    if (text.empty() || text.front() != '=') continue;  // free text
    text.remove_prefix(1);
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    const bool repeated = !keys.emplace(key, take_token(text, false)).second;
    if (repeated && (key == "lattice" || key == "origin" || key == "pbc" || key == "properties")) {
      lines.fail("{} is given twice", key);
    }
  }
  return keys;
}

Box read_box(const Keys& keys, const LineReader& lines, const ReadOptions& options,
             std::vector<std::string>& notes) {
  Tokens tokens;
  const auto split_value = [&](const std::string& key) {
    split_tokens(keys.contains(key) ? std::string_view(keys.at(key)) : "", tokens);
    return keys.contains(key);
  };
  Box box;
  if (split_value("origin")) {  // also a common key for the provenance of a structure
    if (tokens.size() == 3 && try_parse_real(tokens[0])) {
      box.lo = lines.parse_vector(tokens, 0);
    } else {
      notes.push_back("origin is not three numbers, and is not used: " + quote(keys.at("origin")));
    }
  }
  if (!split_value("lattice")) {
    if (!options.box) {
      lines.fail(
          "no box: the comment line has no Lattice=\"Lx 0 0 0 Ly 0 0 0 Lz\"; give system.box: [Lx, "
          "Ly, Lz], or --box to convert");
    }
    box.length = *options.box;
    return box;
  }
  std::array<double, 9> edges{};
  if (tokens.size() != edges.size()) lines.fail("lattice has {} values, not 9", tokens.size());
  for (std::size_t i = 0; i < edges.size(); ++i) edges[i] = lines.parse_real(tokens[i]);
  if (split_value("pbc") && tokens.size() != 1 && tokens.size() != 3)
    lines.fail("pbc has {} values, not 1 or 3", tokens.size());
  for (const std::string_view token : tokens) {
    if (!is_one_of(to_lower_case(token), "t true 1"))
      lines.fail("the box is not periodic: pbc is {}", quote(keys.at("pbc")));
  }
  try {
    box.length = get_orthorhombic_lengths(edges);
  } catch (const FormatError& error) {
    lines.fail("{}", error.what());
  }
  return box;
}

/// The Properties key has name:kind:width for each group of columns.
ColumnMap read_properties(const Keys& keys, const LineReader& lines) {
  std::string text = keys.contains("properties") ? keys.at("properties") : "species:S:1:pos:R:3";
  std::ranges::replace(text, ':', ' ');
  Tokens tokens;
  split_tokens(text, tokens);
  if (tokens.size() % 3 != 0) lines.fail("Properties is not a list of name:kind:width");
  ColumnMap columns(lines);
  for (std::size_t i = 0; i < tokens.size(); i += 3) {
    columns.add_group(tokens[i],
                      lines.parse_integer(tokens[i + 2], "a width in Properties", 1, 1'000'000));
  }
  return columns;
}

/// Moves from the count to the comment line. That is the next line, even if it is blank or starts
/// with `#`, unless such lines are followed by one that cannot be a particle row.
bool advance_to_comment(LineReader& lines) {
  LineReader content = lines;
  if (!content.advance()) return false;
  Tokens tokens;
  split_tokens(content.get_content(), tokens);
  const auto is_number = [](std::string_view token) { return try_parse_real(token).has_value(); };
  const bool is_row =
      !content.get_content().contains('=') && std::ranges::count_if(tokens, is_number) >= 3;
  lines.advance_raw();
  for (LineReader next = lines; next.get_number() < content.get_number(); next.advance_raw()) {
    if (next.get_line().contains('=') && !lines.get_line().contains('=')) lines = next;
  }
  if (!is_row) lines = content;
  return true;
}

/// The comment line and the particle count of a complete frame.
std::pair<LineReader, std::size_t> find_xyz_frame(std::string_view bytes, std::int64_t frame) {
  std::vector<std::pair<LineReader, std::size_t>> starts;
  LineReader lines(bytes);
  while ((frame < 0 || starts.size() <= static_cast<std::size_t>(frame)) && lines.advance()) {
    Tokens tokens;
    split_tokens(lines.get_content(), tokens);
    const std::size_t count =
        lines.parse_integer(tokens.size() == 1 ? tokens[0] : lines.get_content(),
                            "the count of particles that starts a frame", 1, kMaxParticles);
    if (!advance_to_comment(lines))
      lines.fail("truncated: frame {} ends after its count", starts.size());
    starts.emplace_back(lines, count);
    for (std::size_t row = 0; row < count; ++row) {
      if (!lines.advance())
        lines.fail("truncated: frame {} ends after {} of {} rows", starts.size() - 1, row, count);
    }
  }
  return starts[resolve_frame_index(frame, starts.size())];
}

}  // namespace

Snapshot read_xyz(std::string_view bytes, std::int64_t frame, const ReadOptions& options) {
  auto [lines, count] = find_xyz_frame(bytes, frame);
  const Keys keys = read_keys(lines);
  Snapshot result;
  Composition& composition = result.composition;
  composition.box = read_box(keys, lines, options, result.notes);

  ColumnMap columns = read_properties(keys, lines);
  const auto name = columns.take_column({"species", "element", "type", "z"});
  const auto species = name ? name : columns.take_column({"numbers", "symbols"});
  const auto position = columns.take_column({"pos", "position", "positions"}, 3);
  const auto velocity = columns.take_column({"vel", "velo", "velocity", "velocities"}, 3);
  const auto motion = velocity ? velocity : columns.take_column({"momenta", "momentum"}, 3);
  const auto image = columns.take_column({"image", "images"}, 3);
  const auto mass = columns.take_column({"masses", "mass"});
  const auto id = columns.take_column({"id"});
  if (!position) lines.fail("Properties has no pos:R:3");
  report_unused(result, columns.list_unused());

  std::vector<double> masses;
  std::vector<std::int64_t> ids;
  Tokens tokens;
  const std::size_t declared_count = columns.get_column_count();
  std::size_t max_column_count = declared_count;
  result.frame.position.reserve(count);
  if (motion) result.frame.velocity.reserve(count);
  if (image) result.frame.image.reserve(count);
  if (mass) masses.reserve(count);
  for (std::size_t row = 0; row < count; ++row) {
    lines.advance();
    split_tokens(lines.get_content(), tokens);
    if (tokens.size() < declared_count)
      lines.require_columns(tokens, declared_count, "see Properties");
    max_column_count = std::max(max_column_count, tokens.size());
    composition.type.push_back(
        intern_type(species ? tokens[*species] : "A", composition.type_names, lines));
    result.frame.position.push_back(lines.parse_vector(tokens, *position));
    if (motion) result.frame.velocity.push_back(lines.parse_vector(tokens, *motion));
    if (image) result.frame.image.push_back(lines.parse_image(tokens, *image));
    if (mass) masses.push_back(lines.parse_real(tokens[*mass]));
    if (id) ids.push_back(lines.parse_integer(tokens[*id], "an id", 0));
  }
  if (max_column_count > declared_count) {
    result.notes.push_back(
        fmt::format("columns {} to {} are not declared in Properties, and are not used",
                    declared_count + 1, max_column_count));
  }
  // A `numbers` column with one value fits a config with one type of any name.
  result.names_types = name || composition.type_names.size() > 1;
  result.holds_momenta = motion && !velocity;
  assign_masses(result, masses, options);
  if (id) reorder(result, sort_rows_by_id(ids));
  return result;
}

}  // namespace mdmini::io
