// Files that other tools wrote, against the values that those tools give (files/expected.csv).
#include <algorithm>
#include <iterator>
#include <map>

#include "tests/io/support.hpp"

namespace mdmini::testing {
namespace {

const std::filesystem::path kDirectory = "tests/io/files";
using Row = std::map<std::string, std::string>;

/// Only the last two columns, which are remarks, have quoted commas.
std::vector<Row> select_rows(const std::string& expect) {
  std::istringstream table(contents(kDirectory / "expected.csv"));
  std::string header;
  std::getline(table, header);
  std::vector<Row> rows;
  for (std::string line; std::getline(table, line);) {
    std::istringstream names(header);
    std::istringstream cells(line);
    Row row;
    for (std::string name; std::getline(names, name, ',');) std::getline(cells, row[name], ',');
    if (row["expect"] == expect) rows.push_back(row);
  }
  return rows;
}

template <class T>
std::vector<T> parse_list(const std::string& cell) {
  std::istringstream words(cell);
  return {std::istream_iterator<T>(words), {}};
}

void check_types(const Snapshot& snapshot, const Row& row) {
  const Composition& composition = snapshot.composition;
  ASSERT_EQ(composition.type_names, parse_list<std::string>(row.at("types")));
  const auto counts = parse_list<std::ptrdiff_t>(row.at("type_counts"));
  const auto masses = parse_list<double>(row.at("masses"));
  for (std::size_t type = 0; type < counts.size(); ++type) {
    EXPECT_EQ(std::count(composition.type.begin(), composition.type.end(), type), counts[type]);
    // A mass that the file lacks is 1 by default, or the user's where momenta depend on it.
    if (composition.masses[type] != 0 || !snapshot.holds_momenta) {
      EXPECT_EQ(composition.masses[type] == 0 ? 1 : composition.masses[type], masses[type]);
    }
  }
}

double compute_kinetic_energy(const Snapshot& snapshot, const std::vector<double>& masses) {
  double sum = 0;
  for (std::size_t i = 0; i < snapshot.frame.velocity.size(); ++i) {
    const Vec3d v = snapshot.frame.velocity[i];
    const double mass = masses[snapshot.composition.type[i]];
    sum += (v.x * v.x + v.y * v.y + v.z * v.z) * (snapshot.holds_momenta ? 1 / mass : mass) / 2;
  }
  return sum;
}

TEST(ReferenceFiles, MatchExpectedValues) {
  const std::vector<Row> rows = select_rows("read");
  ASSERT_EQ(rows.size(), 23U);
  for (const Row& row : rows) {
    SCOPED_TRACE(row.at("file") + ", frame " + row.at("frame"));
    const std::filesystem::path file = kDirectory / row.at("file");
    const std::int64_t index = std::stoi(row.at("frame"));
    const std::int64_t frames = std::stoi(row.at("frames"));
    const Snapshot snapshot = io::read_snapshot(file, index);
    const Frame& frame = snapshot.frame;
    EXPECT_EQ(io::read_snapshot(file, index - frames).frame.position, frame.position);
    EXPECT_THAT(get_read_error(file, frames), HasSubstr("holds " + row.at("frames") + " frame"));
    EXPECT_THAT(get_read_error(file, -frames - 1), HasSubstr("no frame"));

    ASSERT_EQ(frame.position.size(), std::stoul(row.at("N")));
    EXPECT_EQ(frame.step, row.at("step").empty() ? 0 : std::stoi(row.at("step")));
    check_types(snapshot, row);
    const double kinetic = std::stod(row.at("kinetic_energy"));
    EXPECT_NEAR(compute_kinetic_energy(snapshot, parse_list<double>(row.at("masses"))), kinetic,
                1e-10 * kinetic);
    const Box& box = snapshot.composition.box;
    for (int axis = 0; axis < 3; ++axis) {
      EXPECT_EQ(box.lo[axis], parse_list<double>(row.at("box_lo"))[axis]);
      EXPECT_DOUBLE_EQ(box.length[axis], parse_list<double>(row.at("box_L"))[axis]);
      const int image = frame.image.empty() ? 0 : frame.image[0][axis];
      EXPECT_NEAR(frame.position[0][axis] + image * box.length[axis],
                  parse_list<double>(row.at("first_unwrapped"))[axis],
                  1e-10);  // the table has 12 digits
    }
  }
}

TEST(ReferenceFiles, RefusalsNameFileAndCause) {
  const std::vector<Row> rows = select_rows("refuse");
  ASSERT_EQ(rows.size(), 16U);
  for (const Row& row : rows) {
    // This format cannot say that it is 2D. The run refuses the thin box: see python/.
    if (row.at("file") == "refuse_2d.data") continue;
    const std::string prefix = (kDirectory / row.at("file")).string() + ": ";
    const std::string message = get_read_error(kDirectory / row.at("file"));
    ASSERT_THAT(message, ::testing::StartsWith(prefix));
    EXPECT_THAT(message.substr(prefix.size()), HasSubstr(row.at("cause")));
  }
}

TEST(ReferenceFiles, ReportMissingTypesAndMasses) {
  EXPECT_FALSE(io::read_snapshot(kDirectory / "mdanalysis.h5md", 0).names_types);
  EXPECT_TRUE(io::read_snapshot(kDirectory / "ase_element_mass.extxyz", 0).holds_momenta);
  for (const char* name :
       {"hoomd_images_log.gsd", "ase_no_masses.data", "ase_element_mass.extxyz"}) {
    EXPECT_THAT(io::read_snapshot(kDirectory / name, 0).composition.masses, ElementsAre(0)) << name;
  }
}

TEST(ReferenceFiles, NotesListUnusedAndInheritedData) {
  const auto notes = [](const std::string& name, std::int64_t frame) {
    return io::read_snapshot(kDirectory / name, frame).notes;
  };
  EXPECT_THAT(notes("hoomd_trajectory.gsd", 0), ElementsAre());
  EXPECT_THAT(notes("hoomd_trajectory.gsd", 3),
              ElementsAre(HasSubstr("no particles/velocity"), HasSubstr("no particles/image")));
  EXPECT_THAT(notes("lammps_melt.data", 0), ElementsAre(HasSubstr("Pair Coeffs")));
  EXPECT_THAT(notes("ase_md_frames.extxyz", 0), ElementsAre(HasSubstr("'stresses'")));
}

}  // namespace
}  // namespace mdmini::testing
