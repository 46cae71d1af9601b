// Files as people type, save, name and damage them.
#include <cstring>

#include "io/gsd/gsd.hpp"
#include "tests/io/support.hpp"

namespace mdmini::testing {
namespace {

const std::string kData = R"(two atoms

2 atoms
2 atom types
-1 9 xlo xhi
0 11 ylo yhi
0 12 zlo zhi

Masses

1 1.5
2 4

Atoms # atomic

70 2 4 5 6 0 -1 2
3 1 1 2 3 0 0 0

Velocities

3 0.5 0 0
70 0 -2 0
)";

const std::string kXyz = R"(2
Lattice="10 0 0 0 11 0 0 0 12" Origin="-1 0 0" Properties=id:I:1:species:S:1:pos:R:3:image:I:3:masses:R:1:momenta:R:3 pbc="T T T"
70 2 4 5 6 0 -1 2 4 0 -8 0
3 1 1 2 3 0 0 0 1.5 0.75 0 0
)";

const std::string kDump = R"(ITEM: TIMESTEP
5
ITEM: NUMBER OF ATOMS
2
ITEM: BOX BOUNDS pp pp pp
-1 9
0 11
0 12
ITEM: ATOMS vx vy vz id type mass x y z ix iy iz
0 -2 0 70 2 4 4 5 6 0 -1 2
0.5 0 0 3 1 1.5 1 2 3 0 0 0
)";

std::string replace_all(std::string text, const std::string& from, const std::string& to) {
  EXPECT_THAT(text, HasSubstr(from));
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

class Readers : public ::testing::Test {
 protected:
  /// The contents of kData, kXyz and kDump.
  void expect_the_two_atoms(const std::string& name, const std::string& text) {
    SCOPED_TRACE(name + ":\n" + text);
    const Snapshot snapshot = io::read_snapshot(directory.write(name, text), -1);
    const Composition& composition = snapshot.composition;
    EXPECT_EQ(composition.box.lo, (Vec3d{-1, 0, 0}));
    EXPECT_EQ(composition.box.length, (Vec3d{10, 11, 12}));
    ASSERT_EQ(composition.size(), 2U);
    EXPECT_EQ(composition.type_names.at(composition.type[0]), "1");
    EXPECT_EQ(composition.masses.at(composition.type[0]), 1.5);
    EXPECT_EQ(composition.masses.at(composition.type[1]), 4);
    EXPECT_EQ(snapshot.frame.position, (std::vector<Vec3d>{{1, 2, 3}, {4, 5, 6}}));
    EXPECT_EQ(snapshot.frame.image, (std::vector<Vec3i>{{0, 0, 0}, {0, -1, 2}}));
    EXPECT_EQ(snapshot.frame.velocity, (std::vector<Vec3d>{{0.5, 0, 0}, {0, -2, 0}}));
  }

  struct Mutation {
    std::string from, to, cause;
  };
  void expect_errors(const std::string& name, const std::string& text,
                     const std::vector<Mutation>& cases) {
    for (const Mutation& mutation : cases) {
      EXPECT_THAT(
          get_read_error(directory.write(name, replace_all(text, mutation.from, mutation.to))),
          HasSubstr(mutation.cause));
    }
  }

  TemporaryDirectory directory;
};

TEST_F(Readers, EncodingAndWhitespaceAreIgnored) {
  for (const std::string& text : {kData, kXyz, kDump}) {
    for (const std::string& saved :
         {text, "\xef\xbb\xbf" + text, "\n\n" + text + "\n \n", "# made by hand\n" + text,
          text.substr(0, text.size() - 1), replace_all(text, "\n", "\r\n"),
          replace_all(text, "\n", "\r"), replace_all(text, "\n", "\n\n"),
          replace_all(text, "\n", " \t\n  "), replace_all(text, " ", "\t"),
          replace_all(text, "\n", " # remark\n# remark\n"),
          replace_all(text, " 5 ", " +0.5E+01 ")}) {
      expect_the_two_atoms("start", saved);
    }
  }
}

TEST_F(Readers, ContentDeterminesFormat) {
  for (const char* name :
       {"data.lj", "a.lmp", "a.lammps", "A.DATA", "a.xyz", "a.gsd", "a.h5", "d\u00e9but 1.txt"}) {
    expect_the_two_atoms(name, kData);
  }
  expect_the_two_atoms("numeric title", replace_all(kData, "two atoms", "2"));
  for (const char* name :
       {"data.xyz", "A.XYZ", "a.extxyz", "a.data", "a.gsd", "d\u00e9but 1.txt"}) {
    expect_the_two_atoms(name, kXyz);
  }
  for (const char* name : {"hoomd_double.gsd", "lammps_dump.h5"}) {
    const std::filesystem::path file = std::filesystem::path("tests/io/files") / name;
    EXPECT_EQ(
        io::read_snapshot(directory.write("\u00e9 t\u00e9.BIN", contents(file)), 1).frame.position,
        io::read_snapshot(file, 1).frame.position);
  }
}

TEST_F(Readers, LammpsTypeLabelsAndEmptyTopology) {
  std::string text = replace_all(kData, "Masses", "Atom Type Labels\n\n1 Ni\n2 P\n\nMasses");
  text = replace_all(replace_all(text, "70 2 4", "70 P 4"), "1 1.5", "Ni 1.5");
  expect_the_two_atoms("labels.data", text);
  expect_the_two_atoms(
      "a.data", replace_all(kData, "2 atoms", "2 atoms\n0 bonds\n1 bond types") + "\nBonds\n");
  expect_the_two_atoms("a.data", replace_all(kData, "# atomic", "# id type x y z"));
}

TEST_F(Readers, LammpsAtomStylesWithAndWithoutComment) {
  struct Style {
    std::string name, first_row, second_row;
  };
  for (const Style& style : std::vector<Style>{{"charge", "70 2 0", "3 1 -0.0"},
                                               {"bond", "70 0 2", "3 0 1"},
                                               {"angle", "70 1 2", "3 1 1"},
                                               {"molecular", "70 9 2", "3 8 1"},
                                               {"full/kk", "70 9 2 0", "3 8 1 0e0"}}) {
    const std::string text = replace_all(replace_all(kData, "70 2 4", style.first_row + " 4"),
                                         "3 1 1 2", style.second_row + " 1 2");
    expect_the_two_atoms("a.data", replace_all(text, "atomic", style.name));
    expect_the_two_atoms("a.data", replace_all(text, "# atomic", ""));
  }
  expect_errors("a.data", replace_all(kData, "# atomic", ""),
                {{"70 2 4", "70 2 -1 4", "atom style charge, the atom has charge '-1'"},
                 {"70 2 4", "70 1 2 0.5 4", "atom style full, the atom has charge '0.5'"}});
}

TEST_F(Readers, LammpsRotatedBoxIsAligned) {
  // kData rotated by 90 degrees about the z axis through (-1, 0, 0).
  std::string text = replace_all(kData, "-1 9 xlo xhi\n0 11 ylo yhi\n0 12 zlo zhi",
                                 "0 10 0 avec\n-11 0 0 bvec\n0 0 12 cvec\n-1 0 0 abc origin");
  text = replace_all(replace_all(text, "2 4 5 6", "2 -6 5 6"), "1 1 2 3", "1 -3 2 3");
  text = replace_all(replace_all(text, "3 0.5 0 0", "3 0 0.5 0"), "70 0 -2 0", "70 2 0 0");
  expect_the_two_atoms("a.data", text);
  expect_errors("a.data", text, {{"-11 0 0", "-11 0.001 0", "triclinic"}});
}

TEST_F(Readers, DumpVariants) {
  const std::string other_frame = replace_all(kDump, "4 5 6", "7 7 7");
  expect_the_two_atoms("a", "ITEM: UNITS\nlj\nITEM: TIME\n0.5\n" + other_frame + kDump);
  const auto truncated =
      directory.write("a", kDump + other_frame.substr(0, other_frame.rfind("0.5")));
  EXPECT_EQ(io::read_snapshot(truncated, 0).frame.position[1], (Vec3d{4, 5, 6}));
  EXPECT_THAT(get_read_error(truncated), HasSubstr("truncated"));
  const std::string box = "pp pp pp\n-1 9\n0 11\n0 12";
  expect_the_two_atoms("a",
                       replace_all(kDump, box, "xy xz yz pp pp pp\n-1 9 0\n0 11 1e-16\n0 12 0"));
  expect_the_two_atoms(
      "a", replace_all(kDump, box, "abc origin pp pp pp\n10 0 0 -1\n0 11 0 0\n0 0 12 0"));
  const std::string unwrapped =
      replace_all(replace_all(kDump, "0 -1 2", "4 -6 30"), "3 0 0 0", "3 1 2 3");
  expect_the_two_atoms("a", replace_all(unwrapped, "ix iy iz", "xu yu zu"));
  EXPECT_EQ(
      io::read_snapshot(directory.write("a", "ITEM: UNITS\nreal\n" + kDump), 0).frame.velocity[0].x,
      0.5 * 48.88821291);
  expect_errors("a", kDump,
                {{"pp pp pp", "pp pp fs", "line 5: the box is not periodic"},
                 {box, "xy xz yz pp pp pp\n-1 9 0.5\n0 11 0\n0 12 0", "triclinic"},
                 {" mass ", " q ", "line 10: the atom has charge '4'"},
                 {" z ", " c_z ", "line 9: there is no column z"},
                 {"vy", "fy", "vx, vy and vz"},
                 {"\n2\n", "\n2000000000\n", "truncated"}});
}

TEST_F(Readers, PlainXyzTakesTheGivenBox) {
  for (const std::string comment :
       {"", "# remark", "2 atoms", "1 2 3", "i = 1, E = -2", "pbc=\"F F F\"", "\ntext"}) {
    SCOPED_TRACE(comment);
    const std::string header = "2\n" + comment + "\n";
    const auto file =
        directory.write("a", header + "B 0 0 0\nB 1 1 1\n" + header + "B 1 2 3\nC 4 5 6 7\n");
    EXPECT_THAT(get_read_error(file), HasSubstr("system.box"));
    const Snapshot snapshot = io::read_snapshot(file, 1, {.box = Vec3d{7, 8, 9}});
    EXPECT_EQ(snapshot.composition.box.length, (Vec3d{7, 8, 9}));
    EXPECT_THAT(snapshot.frame.position, ElementsAre(Vec3d{1, 2, 3}, Vec3d{4, 5, 6}));
    EXPECT_THAT(snapshot.notes, ElementsAre(HasSubstr("columns 5 to 5")));
  }
  EXPECT_THAT(catch_error([&] {
                io::read_snapshot(directory.write("a", kXyz), 0, {.box = Vec3d{10, 11, 13}});
              }),
              HasSubstr("its own box"));
}

TEST_F(Readers, XyzKeysInEverySpelling) {
  const std::string lattice = "Lattice=\"10 0 0 0 11 0 0 0 12\"";
  for (const char* spelling :
       {"lattice = '10 0 0 0 11 0 0 0 12'", "Lattice=[[10, 0, 0], [0, 11, 0], [0, 0, 12]]",
        "Lattice={10 0 0 6e-16 11 0 0 0 12}",
        R"(Bob's note="a \" pbc=F" Lattice="10 0 0 0 11 0 0 0 12")"}) {
    expect_the_two_atoms("a.xyz", replace_all(kXyz, lattice, spelling));
  }
  expect_the_two_atoms("a.xyz", replace_all(kXyz, "\"T T T\"", "[True, true, T]"));
}

TEST_F(Readers, XyzFramesBeforeTruncationAreReadable) {
  const auto file = directory.write("a.xyz", kXyz + kXyz.substr(0, kXyz.rfind("3 1 1")));
  EXPECT_EQ(io::read_snapshot(file, 0).composition.size(), 2U);
  EXPECT_THAT(get_read_error(file), HasSubstr("truncated: frame 1 ends after 1 of 2 rows"));
}

TEST_F(Readers, LammpsRefusalsNameLineAndCause) {
  expect_errors("a.data", kData,
                {{"2 atoms", "2000000000 atoms", "truncated: the header claims 2000000000 atoms"},
                 {"2 atoms", "3 atoms", "line 19: truncated: Atoms ends after 2 of 3 rows"},
                 {"2 atoms", "1 atoms", "line 17: Atoms has more than"},
                 {"2 atom types", "257 atom types", "line 4: the number of atom types"},
                 {"two atoms\n\n", "", "line 1 is only a title"},
                 {"0 12 zlo zhi\n", "", "2D"},
                 {"0 11 ylo", "11 0 ylo", "no box: along y"},
                 {"zhi\n", "zhi\n0 0 0.1 xy xz yz\n", "line 8: the box is triclinic"},
                 {"2 4\n", "2 -4\n", "line 12: the mass -4 is not positive"},
                 {"2 4\n", "1 4\n", "line 12: type '1' has a mass already"},
                 {"70 2 4", "70 3 4", "line 16: an atom type must be"},
                 {"70 2 4", "3 2 4", "id 3 appears twice"},
                 {"4 5 6", "4,5 5 6", "line 16: '4,5' is not a finite number"},
                 {"4 5 6", "4 nan 6", "line 16: 'nan' is not a finite number"},
                 {"-1 2", "-1.5 2", "line 16: an image flag"},
                 {"3 0 0 0", "3", "line 17: found 5 columns, expected 8"},
                 {"6 0 -1 2", "6 7", "line 16: found 6 columns, expected 5: atom style atomic"},
                 {"70 0 -2", "71 0 -2", "no row for atom id 70"},
                 {"Velocities", "Ellipsoids", "cannot simulate the section 'Ellipsoids'"},
                 {"Velocities", "Atoms", "line 19: a second 'atoms' section"}});
}

TEST_F(Readers, XyzRefusalsNameLineAndCause) {
  expect_errors("a.xyz", kXyz,
                {{"2\nL", "2000000000\nL", "truncated: frame 0 ends after 2 of 2000000000 rows"},
                 {"2\nL", "1\nL", "line 4: the count of particles"},
                 {"0 0 12", "0 12", "line 2: lattice has 8 values"},
                 {"0 0 12", "0 0 0", "2D"},
                 {"pbc=", "Lattice=1 pbc=", "line 2: lattice is given twice"},
                 {":pos:", ":place:", "line 2: Properties has no pos"},
                 {"momenta:R:3", "momenta:R:2", "line 2: momenta must have 3 columns"},
                 {"4 0 -8 0", "4 0 -8", "line 3: found 11 columns"},
                 {"70 2", "70 1", "masses differ within type '1' (4 and 1.5)"},
                 {" 1.5 ", " 0 ", "the mass 0 is not a positive number"},
                 {"-8", "\u22128", R"(line 3: '\xe2\x88\x928' is not a finite number)"}});
}

TEST_F(Readers, UnsupportedFilesAreIdentified) {
  EXPECT_THAT(get_read_error(directory / "none.gsd"),
              HasSubstr("none.gsd: cannot read: No such file"));
  EXPECT_THAT(get_read_error(directory.path()), HasSubstr("Is a directory"));
  EXPECT_THAT(get_read_error(directory.write("a.data", "")), HasSubstr("empty"));
  EXPECT_THAT(get_read_error(directory.write("a.data", "\x1f\x8b\x08")), HasSubstr("gzip"));
  EXPECT_THAT(get_read_error(directory.write("a.xyz", {'\xff', '\xfe', '2', '\0'})),
              HasSubstr("UTF-16"));
  EXPECT_THAT(get_read_error(directory.write("a.dump", "ITEM: TIMESTEP\n0\n")),
              HasSubstr("frame 0 has no ITEM: ATOMS"));
  EXPECT_THAT(get_read_error(directory.write("a.GSD", "text")), HasSubstr("not a GSD file"));
  EXPECT_THAT(get_read_error(directory.write("a.h5md", "text")), HasSubstr("not an HDF5 file"));
}

// Layer 1 differs only in giving each name 64 bytes, and today's tools no longer write it.
TEST_F(Readers, GsdFileLayerOne) {
  const std::filesystem::path original = "tests/io/files/hoomd_trajectory.gsd";
  const std::string bytes = contents(original);
  const io::gsd::File file(bytes);
  io::gsd::Header header = file.get_header();
  header.layer_version = io::gsd::make_version(1, 0);
  header.names_location = bytes.size();
  header.name_blocks = file.get_names().size();
  std::string old = bytes;
  for (const std::string_view name : file.get_names())
    old.append(name).append(64 - name.size(), '\0');
  std::memcpy(old.data(), &header, sizeof header);
  EXPECT_EQ(io::read_snapshot(directory.write("old.gsd", old), 2).frame.position,
            io::read_snapshot(original, 2).frame.position);

  header.layer_version = io::gsd::make_version(3, 0);
  std::memcpy(old.data(), &header, sizeof header);
  EXPECT_THAT(get_read_error(directory.write("new.gsd", old)), HasSubstr("file layer version 3"));
}

}  // namespace
}  // namespace mdmini::testing
