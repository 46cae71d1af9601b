#include <tuple>

#include "tests/io/support.hpp"
#include "util/file.hpp"

namespace mdmini::testing {
namespace {

auto tie_members(const Checkpoint& checkpoint) {
  const auto& [box, names, masses, types] = checkpoint.composition;
  const auto& [step, position, image, velocity, unit, thermostat, barostat, minimizer, segments] =
      checkpoint.state;
  return std::tuple_cat(
      std::tie(box.lo, box.length, names, masses, types, step, position, image, velocity, unit,
               checkpoint.physics, checkpoint.start_key, checkpoint.precision),
      std::tuple(view_bytes(thermostat), view_bytes(barostat), view_bytes(minimizer),
                 view_bytes(segments)));
}

class Checkpoints : public ::testing::Test {
 protected:
  std::string get_checkpoint_error(const std::string& bytes) {
    return catch_error([&] { io::read_checkpoint(directory.write("changed.h5", bytes)); });
  }

  TemporaryDirectory directory;
  std::filesystem::path file = directory / "checkpoint.h5";
};

TEST_F(Checkpoints, AnyStateReadsBackExactly) {
  directory.write("checkpoint.h5.tmp", "left by a killed run");
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Checkpoint written = make_checkpoint(1 + seed * seed * 7, seed);
    io::write_checkpoint(file, written);
    EXPECT_TRUE(tie_members(io::read_checkpoint(file)) == tie_members(written)) << seed;
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(directory.path()), {}), 1);
}

TEST_F(Checkpoints, StartsARunInTheUsersUnits) {
  Checkpoint checkpoint = make_checkpoint(1, 0);
  checkpoint.composition.box = {{1, 2, 3}, {4, 8, 16}};
  checkpoint.state.position = {{0, std::uint64_t{1} << 63, std::uint64_t{1} << 62}};
  checkpoint.state.velocity = {{1, -2, 3}};
  checkpoint.state.velocity_unit = 0.5;
  checkpoint.state.barostat.box_scale = 2;
  checkpoint.state.minimizer = {};  // a minimization is at rest
  io::write_checkpoint(file, checkpoint);
  const Snapshot snapshot = io::read_snapshot(file, -1);
  EXPECT_THAT(snapshot.frame.position, ElementsAre(Vec3d{2, 12, 14}));
  EXPECT_EQ(snapshot.composition.box.lo, (Vec3d{2, 4, 6}));
  EXPECT_EQ(snapshot.composition.box.length, (Vec3d{8, 16, 32}));
  EXPECT_EQ(snapshot.frame.box_scale, 1);
  EXPECT_THAT(snapshot.frame.velocity, ElementsAre(Vec3d{0.5, -1, 1.5}));
  EXPECT_EQ(snapshot.frame.image, checkpoint.state.image);
  EXPECT_EQ(snapshot.composition.masses, checkpoint.composition.masses);
}

TEST_F(Checkpoints, BitFlipsAndTruncationsAreRejected) {
  io::write_checkpoint(file, make_checkpoint(3, 1));
  const std::string bytes = contents(file);
  for (std::size_t at = 0; at < bytes.size() && !HasFailure(); at += at < 600 ? 1 : 7) {
    std::string flipped = bytes;
    flipped[at] ^= 0x40;
    EXPECT_THAT(get_checkpoint_error(flipped), HasSubstr("damaged")) << at;
    EXPECT_THAT(get_checkpoint_error(bytes.substr(0, std::max<std::size_t>(at, 1))),
                HasSubstr("damaged"))
        << at;
  }
}

TEST_F(Checkpoints, ANewerVersionIsRefusedAsSuch) {
  io::write_checkpoint(file, make_checkpoint(3, 1));
  EXPECT_THAT(get_checkpoint_error(contents(file).replace(0, 19, "mdmini checkpoint 4")),
              HasSubstr("version 4 is newer"));
  EXPECT_THAT(get_checkpoint_error(contents("tests/io/files/mdanalysis.h5md")),
              HasSubstr("not an mdmini checkpoint"));
}

}  // namespace
}  // namespace mdmini::testing
