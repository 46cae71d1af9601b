// LAMMPS data files: a title, header lines, then named sections.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>

#include "io/readers.hpp"
#include "io/text/text.hpp"

namespace mdmini::io {
namespace {

constexpr std::string_view kTopologyKeys =
    "bonds angles dihedrals impropers crossterms ellipsoids lines triangles bodies";
constexpr std::size_t kShortestAtomRow = sizeof "1 1 0 0 0" - 1;

bool is_name(std::string_view token) { return std::isalpha(std::uint8_t(token[0])) != 0; }

/// The columns of Atoms: id, molecule if any, type, charge if any, x y z, optional image flags.
struct AtomStyle {
  std::string_view name;
  bool has_molecule, has_charge;
};
constexpr AtomStyle kAtomic{"atomic", false, false}, kCharge{"charge", false, true},
    kMolecular{"molecular", true, false}, kFull{"full", true, true};

/// The unit style in a title such as write_data's, which ends with "units = real".
std::string find_unit_style(std::string_view title) {
  std::string text = to_lower_case(title);
  std::ranges::replace_if(text, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  Tokens tokens;
  split_tokens(text, tokens);
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    if (tokens[i - 1] == "units" &&
        is_one_of(tokens[i], "lj real metal si cgs electron micro nano"))
      return std::string(tokens[i]);
  }
  return "";
}

double compute_dot_product(Vec3d a, Vec3d b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

class DataReader {
 public:
  explicit DataReader(std::string_view bytes) : bytes_(bytes), lines_(bytes) {}

  Snapshot read(const ReadOptions& options) {
    read_line();
    const bool header_line = !tokens_.empty() && !is_name(tokens_[0]) && is_name(tokens_.back());
    if (lines_.get_number() == 1 || !header_line) read_line();  // the title
    const std::string_view title = bytes_.substr(0, lines_.get_line().data() - bytes_.data());
    uses_labels_ = options.uses_type_labels.value_or(title.contains("via mdmini"));
    for (; is_at_row(); read_line()) read_header_line();
    check_header();
    while (!tokens_.empty()) read_section();
    if (ids_.empty()) lines_.fail("truncated: the file ends with no Atoms section");
    sort_by_id();
    align_box();
    convert_lammps_velocities(result_, find_unit_style(title));
    return std::move(result_);
  }

 private:
  void read_line() {
    lines_.advance();
    split_tokens(lines_.get_content(), tokens_);
  }

  /// Every line but a section's name has a number at one end.
  [[nodiscard]] bool is_at_row() const {
    return !tokens_.empty() && !(is_name(tokens_.front()) && is_name(tokens_.back()));
  }

  /// The tokens from `first` on, in lower case with single spaces.
  [[nodiscard]] std::string join_tokens(std::size_t first) const {
    std::string text;
    for (std::size_t i = first; i < tokens_.size(); ++i) {
      text.append(i > first ? " " : "").append(tokens_[i]);
    }
    return to_lower_case(text);
  }

  void read_header_line() {
    const std::size_t numbers = std::ranges::find_if(tokens_, is_name) - tokens_.begin();
    const std::string key = join_tokens(numbers);
    const std::string last = to_lower_case(tokens_.back());
    if (!key.empty() && !seen_.insert(key).second) lines_.fail("a second {} line", quote(key));
    if (numbers == 1 && key == "atoms") {
      atom_count_ = lines_.parse_integer(tokens_[0], "the number of atoms", 1, kMaxParticles);
    } else if (numbers == 1 && key == "atom types") {
      type_count_ = lines_.parse_integer(tokens_[0], "the number of atom types", 1, kMaxTypes);
    } else if (numbers == 1 && is_one_of(key, kTopologyKeys)) {
      if (lines_.parse_integer(tokens_[0], key, 0) > 0)
        lines_.fail("the file has {} {}, which mdmini cannot simulate", tokens_[0], key);
    } else if (numbers == 1 && (last == "types" || key.starts_with("extra "))) {
      // Topology type counts and reserved capacity have no effect without topology.
    } else if (numbers == 2 && (key == "xlo xhi" || key == "ylo yhi" || key == "zlo zhi")) {
      const int axis = key[0] - 'x';
      origin_[axis] = lines_.parse_real(tokens_[0]);
      edges_[axis][axis] = lines_.parse_real(tokens_[1]) - origin_[axis];
    } else if (numbers == 3 && key == "xy xz yz") {
      const Vec3d tilt = lines_.parse_vector(tokens_, 0);
      std::tie(edges_[1].x, edges_[2].x, edges_[2].y) = std::tie(tilt.x, tilt.y, tilt.z);
      tilt_line_ = lines_;
    } else if (numbers == 3 && is_one_of(key, "avec bvec cvec")) {
      edges_[key[0] - 'a'] = lines_.parse_vector(tokens_, 0);
      seen_.insert(fmt::format("{0}lo {0}hi", "xyz"[key[0] - 'a']));
      tilt_line_ = lines_;
    } else if (numbers == 3 && key == "abc origin") {
      origin_ = lines_.parse_vector(tokens_, 0);
    } else {
      lines_.fail("{} is not a header line of a LAMMPS data file", quote(lines_.get_content()));
    }
  }

  void check_header() {
    for (const std::string_view key : {"atoms", "atom types", "xlo xhi", "ylo yhi", "zlo zhi"}) {
      if (seen_.contains(key)) continue;
      const char* cause = tokens_.empty()    ? "truncated, or not a LAMMPS data file"
                          : key[0] == 'a'    ? "not a whole LAMMPS header (line 1 is only a title)"
                          : key == "zlo zhi" ? "no box along z, as in a 2D file"
                                             : "no box";
      lines_.fail("{}: no '{}' line comes before {}", cause, key,
                  tokens_.empty() ? "the end" : quote(lines_.get_content()));
    }
    for (int axis = 0; tilt_line_ && axis < 3; ++axis) {
      const Vec3d a = edges_[axis], b = edges_[(axis + 1) % 3];
      const double cosine =
          compute_dot_product(a, b) / std::hypot(a.x, a.y, a.z) / std::hypot(b.x, b.y, b.z);
      if (std::abs(cosine) > kMaxRelativeTilt)
        tilt_line_->fail(
            "the box is triclinic (two edges have the cosine {:.3g}); it must be orthorhombic",
            cosine);
    }
    if (atom_count_ > lines_.count_unread_bytes() / kShortestAtomRow) {
      lines_.fail("truncated: the header claims {} atoms, but only {} bytes follow", atom_count_,
                  lines_.count_unread_bytes());
    }
    for (std::size_t type = 1; type <= type_count_; ++type) {
      result_.composition.type_names.push_back(std::to_string(type));
    }
    result_.composition.masses.resize(type_count_);
  }

  /// Sets the box. Like LAMMPS, rotates the system about the origin if avec, bvec and cvec are
  /// orthogonal but not along x, y and z.
  void align_box() {
    Box& box = result_.composition.box = {origin_, {edges_[0].x, edges_[1].y, edges_[2].z}};
    Vec3d lengths{};
    bool is_aligned = true;
    for (int axis = 0; axis < 3; ++axis) {
      const Vec3d edge = edges_[axis];
      lengths[axis] = std::hypot(edge.x, edge.y, edge.z);
      is_aligned &= std::hypot(edge[(axis + 1) % 3], edge[(axis + 2) % 3]) <=
                    2 * kMaxRelativeTilt * edge[axis];
    }
    if (is_aligned || !seen_.contains("avec")) return;
    box.length = lengths;
    const auto rotate = [&](Vec3d v) {
      Vec3d rotated{};
      for (int axis = 0; axis < 3; ++axis)
        rotated[axis] = compute_dot_product(v, edges_[axis]) / lengths[axis];
      return rotated;
    };
    for (Vec3d& position : result_.frame.position) position = origin_ + rotate(position - origin_);
    for (Vec3d& velocity : result_.frame.velocity) velocity = rotate(velocity);
    result_.notes.emplace_back(
        "the system is rotated so that avec, bvec and cvec lie along x, y and z");
  }

  void read_section() {
    const std::string name = join_tokens(0);
    if (!seen_.insert("section " + name).second) lines_.fail("a second {} section", quote(name));
    if (name == "atoms") {
      read_atoms();
    } else if (name == "velocities") {
      read_velocities();
    } else if (name == "masses") {
      read_masses();
    } else if (name == "atom type labels") {
      read_labels();
    } else {
      const std::string section = quote(lines_.get_content());
      const bool is_ignorable = is_one_of(to_lower_case(tokens_.back()), "coeffs labels");
      read_line();
      if (!is_ignorable && is_at_row())
        lines_.fail("mdmini cannot simulate the section {}", section);
      if (is_at_row()) result_.notes.push_back("the section " + section + " is not used");
      while (is_at_row()) read_line();
    }
  }

  /// Calls `read_row` on each row of the section that starts here, which must have `count` of them.
  void read_rows(std::string_view section, std::size_t count, const auto& read_row) {
    std::size_t rows = 0;
    for (read_line(); is_at_row(); read_line()) {
      if (++rows > count) lines_.fail("{} has more than the header's {} rows", section, count);
      read_row();
    }
    if (rows < count) lines_.fail("truncated: {} ends after {} of {} rows", section, rows, count);
  }

  [[nodiscard]] std::uint8_t parse_type(std::string_view token) const {
    const auto label = labels_.find(token);
    if (label != labels_.end()) return label->second;
    return lines_.parse_integer(token, "an atom type", 1, static_cast<std::int64_t>(type_count_)) -
           1;
  }

  void read_labels() {
    read_rows("Atom Type Labels", type_count_, [&] {
      lines_.require_columns(tokens_, 2, "type label");
      if (!is_name(tokens_[1]) || !labels_.emplace(tokens_[1], parse_type(tokens_[0])).second) {
        lines_.fail("the label {} is repeated or starts with no letter", quote(tokens_[1]));
      }
    });
    if (!uses_labels_) result_.notes.emplace_back("types are named by number, not by label");
    for (const auto& [label, type] : labels_) {
      if (uses_labels_) result_.composition.type_names[type] = label;
    }
  }

  void read_masses() {
    read_rows("Masses", type_count_, [&] {
      lines_.require_columns(tokens_, 2, "type mass");
      double& mass = result_.composition.masses[parse_type(tokens_[0])];
      if (mass != 0) lines_.fail("type {} has a mass already", quote(tokens_[0]));
      mass = lines_.parse_real(tokens_[1]);
      if (mass <= 0) lines_.fail("the mass {} is not positive", mass);
    });
  }

  /// The style that the comment of the Atoms line names, as LAMMPS writes it.
  [[nodiscard]] std::optional<AtomStyle> find_declared_style() const {
    const std::string_view line = lines_.get_line();
    Tokens hint;
    split_tokens(line.substr(std::min(lines_.get_content().size() + 1, line.size())), hint);
    const std::string name =
        hint.empty() ? "" : to_lower_case(hint[0].substr(0, hint[0].find('/')));
    if (name == "bond" || name == "angle") return kMolecular;
    for (const AtomStyle& style : {kAtomic, kCharge, kMolecular, kFull}) {
      if (name == style.name) return style;
    }
    if (is_one_of(name,
                  "amoeba body bpm dielectric dipole dpd edpd electron ellipsoid hybrid line mdpd "
                  "meso oxdna peri rheo smd sph sphere spin tdpd template tri wavepacket")) {
      lines_.fail(
          "the atom style is {}; mdmini reads atomic, charge, bond, angle, molecular and full",
          name);
    }
    return std::nullopt;
  }

  /// From the first row. With 6 columns, the third is a type in `molecular`, and 0 in `charge`.
  AtomStyle infer_style() {
    const std::size_t count = tokens_.size() >= 8 ? tokens_.size() - 3 : tokens_.size();
    if (count != 6 && count != 7) return kAtomic;
    const bool is_type = labels_.contains(tokens_[2]) ||
                         (tokens_[2].find_first_not_of("0123456789") == std::string_view::npos &&
                          try_parse_real(tokens_[2]) != 0.0);
    const AtomStyle style = count == 7 ? kFull : is_type ? kMolecular : kCharge;
    result_.notes.push_back(
        fmt::format("Atoms names no style; its {} columns are read as atom style {}",
                    tokens_.size(), style.name));
    return style;
  }

  void read_atoms() {
    const std::optional<AtomStyle> declared_style = find_declared_style();
    AtomStyle style = kAtomic;
    std::string layout;
    std::size_t x_column = 0;
    bool has_images = false;
    Frame& frame = result_.frame;
    frame.position.reserve(atom_count_);
    frame.image.reserve(atom_count_);
    ids_.reserve(atom_count_);
    read_rows("Atoms", atom_count_, [&] {
      if (ids_.empty()) {
        style = declared_style ? *declared_style : infer_style();
        x_column = 2 + style.has_molecule + style.has_charge;
        has_images = tokens_.size() == x_column + 6;
        layout = fmt::format(
            "atom style {} has id {}type {}x y z, then image flags in all rows or none", style.name,
            style.has_molecule ? "molecule " : "", style.has_charge ? "charge " : "");
      }
      lines_.require_columns(tokens_, x_column + (has_images ? 6 : 3), layout);
      if (style.has_charge && lines_.parse_real(tokens_[x_column - 1]) != 0) {
        lines_.fail("in atom style {}, the atom has charge {}, which mdmini cannot simulate",
                    style.name, quote(tokens_[x_column - 1]));
      }
      ids_.push_back(lines_.parse_integer(tokens_[0], "an atom id", 0));
      result_.composition.type.push_back(parse_type(tokens_[1 + style.has_molecule]));
      frame.position.push_back(lines_.parse_vector(tokens_, x_column));
      if (has_images) frame.image.push_back(lines_.parse_image(tokens_, x_column + 3));
    });
    if (style.has_molecule) report_unused(result_, {"molecule"});
  }

  void read_velocities() {
    result_.frame.velocity.reserve(atom_count_);
    velocity_ids_.reserve(atom_count_);
    read_rows("Velocities", atom_count_, [&] {
      lines_.require_columns(tokens_, 4, "id vx vy vz");
      velocity_ids_.push_back(lines_.parse_integer(tokens_[0], "an atom id", 0));
      result_.frame.velocity.push_back(lines_.parse_vector(tokens_, 1));
    });
  }

  void sort_by_id() {
    const bool is_ordered = std::ranges::adjacent_find(ids_, std::greater_equal()) == ids_.end();
    if (is_ordered && (velocity_ids_.empty() || velocity_ids_ == ids_)) return;
    const std::vector<std::uint32_t> order = sort_rows_by_id(ids_);
    if (!velocity_ids_.empty() && velocity_ids_ != ids_) {
      const std::vector<std::uint32_t> velocity_order = sort_rows_by_id(velocity_ids_);
      std::vector<std::uint32_t> row_of_atom(atom_count_);
      for (std::size_t i = 0; i < atom_count_; ++i) {
        const std::int64_t atom = ids_[order[i]];
        const std::int64_t velocity = velocity_ids_[velocity_order[i]];
        if (atom < velocity) throw_format_error("Velocities has no row for atom id {}", atom);
        if (velocity < atom)
          throw_format_error("Velocities has id {}, which Atoms lacks", velocity);
        row_of_atom[order[i]] = velocity_order[i];
      }
      reorder(result_.frame.velocity, row_of_atom);
    }
    reorder(result_, order);
  }

  std::string_view bytes_;
  LineReader lines_;
  std::optional<LineReader> tilt_line_;  ///< the last header line that can tilt the box
  bool uses_labels_ = false;
  Vec3d origin_{};
  std::array<Vec3d, 3> edges_{};
  Tokens tokens_;  ///< of the current line; none at the end of the file
  std::set<std::string, std::less<>> seen_;
  std::size_t atom_count_ = 0;
  std::size_t type_count_ = 0;
  std::map<std::string_view, std::uint8_t> labels_;
  std::vector<std::int64_t> ids_;
  std::vector<std::int64_t> velocity_ids_;
  Snapshot result_;
};

}  // namespace

Snapshot read_lammps_data(std::string_view bytes, std::int64_t frame, const ReadOptions& options) {
  resolve_frame_index(frame, 1);
  return DataReader(bytes).read(options);
}

}  // namespace mdmini::io
