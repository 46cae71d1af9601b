// LAMMPS data and extended XYZ, with the shortest decimals that parse back to the same doubles.
#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "io/text/text.hpp"
#include "io/writers.hpp"
#include "util/file.hpp"

namespace mdmini::io {
namespace {

constexpr std::string_view kElementSymbols =
    "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se "
    "Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb "
    "Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am Cm "
    "Bk Cf Es Fm Md No Lr Rf Db Sg Bh Hs Mt Ds Rg Cn Nh Fl Mc Lv Ts Og";
constexpr int kElementCount = 118;

/// Rows of blank-separated values. Aligned so that threads share no cache line.
class alignas(64) RowBuffer {
 public:
  void add_values(const auto&... values) { (add_value(values), ...); }
  void write_row(const auto&... values) {
    add_values(values...);
    buffer_[buffer_.size() - 1] = '\n';
  }
  /// Writes the rows at `offset`, which it advances, and clears them.
  void flush(OutputFile& file, std::uint64_t& offset) {
    file.write(offset, {buffer_.data(), buffer_.size()});
    offset += buffer_.size();
    buffer_.clear();
  }

 private:
  template <class T>
  void add_value(const Vec3<T>& v) {
    add_values(v.x, v.y, v.z);
  }
  template <class T>
  void add_value(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      buffer_.reserve(buffer_.size() + 32);  // a double has at most 24 characters
      buffer_.resize(fmt::format_to(buffer_.end(), FMT_COMPILE("{}"), value) - buffer_.begin());
    } else {
      buffer_.append(std::string_view(value));
    }
    buffer_.push_back(' ');
  }

  fmt::memory_buffer buffer_;
};

class TableWriter : public RowBuffer {
 public:
  explicit TableWriter(const std::filesystem::path& file) : file_(file, OutputFile::Mode::New) {}

  /// Calls `format_row(buffer, i)` for each i below `row_count`, in parallel chunks.
  void write_rows(std::size_t row_count, const auto& format_row) {
    constexpr std::size_t kChunkRows = 4096;
    constexpr std::size_t kChunkCount = 16;
    flush(file_, offset_);
    std::array<RowBuffer, kChunkCount> chunks;
    for (std::size_t first = 0; first < row_count; first += kChunkCount * kChunkRows) {
#pragma omp parallel for schedule(dynamic) if (row_count > kChunkRows)
      for (std::size_t chunk = 0; chunk < kChunkCount; ++chunk) {
        const std::size_t begin = first + chunk * kChunkRows;
        for (std::size_t i = begin; i < std::min(begin + kChunkRows, row_count); ++i)
          format_row(chunks[chunk], i);
      }
      for (RowBuffer& chunk : chunks) chunk.flush(file_, offset_);
    }
  }
  void publish() {
    flush(file_, offset_);
    file_.publish();
  }

 private:
  OutputFile file_;
  std::uint64_t offset_ = 0;
};

/// The LAMMPS number of each type: its name if all names are such numbers, else its index + 1.
std::vector<int> number_types(const std::vector<std::string>& names) {
  std::vector<int> numbers(names.size());
  for (std::size_t type = 0; type < names.size(); ++type) {
    int& number = numbers[type];
    std::from_chars(names[type].data(), names[type].data() + names[type].size(), number);
    if (number < 1 || number > kMaxTypes || std::to_string(number) != names[type]) {
      std::iota(numbers.begin(), numbers.end(), 1);
      break;
    }
  }
  return numbers;
}

bool is_single_token(const std::string& name) {
  return !name.contains('#') && std::ranges::none_of(name, is_blank);
}

}  // namespace

void write_lammps_data(const std::filesystem::path& file, Snapshot& snapshot) {
  const auto& [box, names, masses, types] = snapshot.composition;
  const Frame& frame = snapshot.frame;
  const std::vector<int> numbers = number_types(names);
  // LAMMPS needs a mass for unused type numbers too.
  std::vector<double> numbered_masses(std::ranges::max(numbers), 1);
  std::string renumbered;
  for (std::size_t type = 0; type < names.size(); ++type) {
    numbered_masses[numbers[type] - 1] = masses[type];
    if (names[type] != std::to_string(numbers[type]))
      renumbered += fmt::format(", {} is {}", quote(names[type]), numbers[type]);
  }
  if (!renumbered.empty()) snapshot.notes.push_back("LAMMPS types are numbers" + renumbered);

  TableWriter table(file);
  table.write_row("LAMMPS data file via mdmini " MDMINI_VERSION ", timestep =", frame.step);
  table.write_row(fmt::format("\n{} atoms\n{} atom types\n", types.size(), numbered_masses.size()));
  for (int axis = 0; axis < 3; ++axis) {
    table.write_row(box.lo[axis], box.lo[axis] + box.length[axis],
                    fmt::format("{0}lo {0}hi", "xyz"[axis]));
  }
  const auto is_label = [](const std::string& name) {
    return is_single_token(name) && std::isalpha(std::uint8_t(name[0])) != 0;
  };
  if (std::ranges::all_of(names, is_label)) {
    table.write_row("\nAtom Type Labels\n");
    for (std::size_t type = 0; type < names.size(); ++type) table.write_row(type + 1, names[type]);
  }
  if (masses[0] > 0) {
    table.write_row("\nMasses\n");
    for (std::size_t i = 0; i < numbered_masses.size(); ++i)
      table.write_row(i + 1, numbered_masses[i]);
  }
  table.write_row("\nAtoms # atomic\n");
  table.write_rows(types.size(), [&](RowBuffer& rows, std::size_t i) {
    rows.write_row(i + 1, numbers[types[i]], frame.position[i],
                   frame.image.empty() ? Vec3i{} : frame.image[i]);
  });
  if (!frame.velocity.empty()) table.write_row("\nVelocities\n");
  table.write_rows(frame.velocity.size(), [&](RowBuffer& rows, std::size_t i) {
    rows.write_row(i + 1, frame.velocity[i]);
  });
  table.publish();
  const auto overflows = [](Vec3i v) {
    return std::min({v.x, v.y, v.z}) < -512 || std::max({v.x, v.y, v.z}) > 511;
  };
  if (std::ranges::any_of(frame.image, overflows))
    snapshot.notes.emplace_back(
        "image flags outside -512 to 511 need a LAMMPS built with LAMMPS_BIGBIG");
}

// ASE accepts only element symbols as `species`, so other names go in `type`, next to a nominal
// atomic number `Z`. It takes velocities only from `momenta`, and `vel` keeps them exact.
void write_xyz(const std::filesystem::path& file, Snapshot& snapshot) {
  const auto& [box, names, masses, types] = snapshot.composition;
  const Frame& frame = snapshot.frame;
  const bool has_elements = std::ranges::all_of(
      names, [](const std::string& name) { return is_one_of(name, kElementSymbols); });
  const bool has_masses = masses[0] > 0;
  const bool has_momenta = has_masses && !frame.velocity.empty();
  const std::vector<int> numbers = number_types(names);
  std::vector<std::string> type_columns = names, mass_columns;
  for (std::size_t type = 0; type < names.size(); ++type) {
    if (!is_single_token(names[type]))
      throw_format_error("XYZ cannot store the type name {}: it has a blank or #",
                         quote(names[type]));
    if (!has_elements)
      type_columns[type] += fmt::format(" {}", numbers[type] <= kElementCount ? numbers[type] : 0);
    mass_columns.push_back(fmt::format("{}", masses[type]));
  }

  TableWriter table(file);
  table.write_row(types.size());
  table.write_row(fmt::format(
      R"(Lattice="{} 0 0 0 {} 0 0 0 {}" Origin="{} {} {}" pbc="T T T" step={} Properties={}:pos:R:3{}{}{}{})",
      box.length.x, box.length.y, box.length.z, box.lo.x, box.lo.y, box.lo.z, frame.step,
      has_elements ? "species:S:1" : "type:S:1:Z:I:1", frame.image.empty() ? "" : ":image:I:3",
      has_masses ? ":masses:R:1" : "", frame.velocity.empty() ? "" : ":vel:R:3",
      has_momenta ? ":momenta:R:3" : ""));
  table.write_rows(types.size(), [&](RowBuffer& rows, std::size_t i) {
    rows.add_values(type_columns[types[i]], frame.position[i]);
    if (!frame.image.empty()) rows.add_values(frame.image[i]);
    if (has_masses) rows.add_values(mass_columns[types[i]]);
    if (!frame.velocity.empty()) rows.add_values(frame.velocity[i]);
    if (has_momenta) rows.add_values(frame.velocity[i] * masses[types[i]]);
    rows.write_row();
  });
  table.publish();
}

}  // namespace mdmini::io
