// gzip input, and conversion between formats. python/test_dialects.py runs the files in dialects/.
#include <zlib.h>

#include "tests/io/support.hpp"

namespace mdmini::testing {
namespace {

void append_gzip_member(const std::filesystem::path& file, const std::string& bytes) {
  gzFile stream = gzopen(file.c_str(), "ab");
  gzwrite(stream, bytes.data(), bytes.size());
  gzclose(stream);
}

TEST(Gzip, ReadsConcatenatedMembersAndRejectsCorruption) {
  TemporaryDirectory directory;
  for (const std::string name : {"lammps_melt.data", "hoomd_double.gsd"}) {
    const std::string bytes = contents("tests/io/files/" + name);
    const auto file = directory / name;
    append_gzip_member(file, bytes.substr(0, 1000));
    append_gzip_member(file, bytes.substr(1000));
    EXPECT_EQ(io::read_snapshot(file, -1).frame.position,
              io::read_snapshot("tests/io/files/" + name, -1).frame.position);
    std::string compressed = contents(file);
    EXPECT_THAT(get_read_error(directory.write("a", compressed.substr(0, compressed.size() - 3))),
                HasSubstr("truncated or corrupt"));
    compressed[compressed.size() / 2] ^= 1;
    EXPECT_THAT(get_read_error(directory.write("a", compressed)),
                HasSubstr("truncated or corrupt"));
  }
}

TEST(Gzip, LimitsExpansion) {
  TemporaryDirectory directory;
  append_gzip_member(directory / "member", std::string(1 << 20, ' '));
  std::string members;
  for (int i = 0; i < 65; ++i) members += contents(directory / "member");
  EXPECT_THAT(get_read_error(directory.write("a", members)), HasSubstr("limit of 67108864 bytes"));
}

TEST(Convert, EveryFormatKeepsTheState) {
  TemporaryDirectory directory;
  // The types "solvent" and "B", and more rows than the text writers format at a time.
  Checkpoint checkpoint = make_checkpoint(70001, 1);
  checkpoint.composition.box = {{-2, -4, -8}, {4, 8, 16}};  // centered, so GSD does not shift it
  checkpoint.state.barostat.box_scale = 0.5;                // exact, as the expected values must be
  io::write_checkpoint(directory / "in", checkpoint);
  const Composition& expected = checkpoint.composition;
  const Frame frame = to_frame(checkpoint.state, expected.box, 0);
  for (const char* name : {"a.data", "a.xyz", "a.gsd", "a.h5md"}) {
    SCOPED_TRACE(name);
    io::convert_file(directory / "in", directory / name, {});
    const Snapshot read = io::read_snapshot(directory / name, 0);
    EXPECT_EQ(read.composition.box.lo, expected.box.lo);
    EXPECT_EQ(read.composition.box.length, expected.box.length);
    EXPECT_EQ(read.frame.position, frame.position);
    EXPECT_EQ(read.frame.image, frame.image);
    EXPECT_EQ(read.frame.velocity, frame.velocity);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const std::uint8_t type = read.composition.type.at(i);
      EXPECT_EQ(read.composition.type_names[type], expected.type_names[expected.type[i]]);
      EXPECT_EQ(read.composition.masses[type], expected.masses[expected.type[i]]);
    }
  }
}

}  // namespace
}  // namespace mdmini::testing
