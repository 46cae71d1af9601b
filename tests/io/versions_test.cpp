// Files that mdmini has written stay readable. Those in version1/ are never written again.
#include "io/gsd/gsd.hpp"
#include "tests/io/support.hpp"

namespace mdmini::testing {
namespace {

const std::filesystem::path kVersion1Directory = "tests/io/version1";

TEST(Version1, FilesHoldTheFinalBallisticState) {
  for (const std::string name : {"checkpoint.h5", "trajectory.h5md", "trajectory.gsd"}) {
    SCOPED_TRACE(name);
    const Snapshot snapshot = io::read_snapshot(kVersion1Directory / name, -1);
    const Composition& composition = snapshot.composition;
    EXPECT_EQ(snapshot.frame.step, 128);
    EXPECT_THAT(composition.type_names, ElementsAre("1", "2"));
    EXPECT_THAT(composition.masses, ElementsAre(1, 4));
    EXPECT_EQ(composition.box.length, (Vec3d{8, 8, 16}));
    const Vec3d lo = composition.box.lo;
    EXPECT_EQ(lo, (name == "trajectory.gsd" ? Vec3d{-4, -4, -8} : Vec3d{0, 0, -8}));
    EXPECT_THAT(snapshot.frame.position, ElementsAre(lo + Vec3d{1.5, 2, 11}, lo + Vec3d{1, 6, 2}));
    EXPECT_THAT(snapshot.frame.image, ElementsAre(Vec3i{0, 0, 0}, Vec3i{1, -1, 0}));
    EXPECT_THAT(snapshot.frame.velocity, ElementsAre(Vec3d{0.5, 0, 0}, Vec3d{2, 0, -1}));
  }
}

TEST(Version1, CheckpointResumesWithSameNumberFormat) {
  EXPECT_THAT(catch_error([] { io::read_checkpoint(kVersion1Directory / "checkpoint.h5"); }),
              HasSubstr(kNumberFormatVersion == 1 ? "no error" : "number format 1"));
}

TEST(Version1, TrajectoriesContinue) {
  const Composition composition =
      io::read_snapshot(kVersion1Directory / "start.data", 0).composition;
  for (const TrajectoryFormat format : {TrajectoryFormat::H5md, TrajectoryFormat::Gsd}) {
    TemporaryDirectory directory;
    const auto file =
        directory.write("copy", contents(kVersion1Directory / get_trajectory_name(format)));
    Frame frame = make_frame(composition, 200);
    frame.box_scale = 2;
    io::open_trajectory(file, {.format = format}, composition, Precision::Double,
                        keep_frames_before(200))
        ->append(frame);
    EXPECT_EQ(io::read_snapshot(file, 1).composition.box.length, (Vec3d{8, 8, 16}));
    const Box box = io::read_snapshot(file, 2).composition.box;
    EXPECT_EQ(box.length, (Vec3d{16, 16, 32}));
    EXPECT_EQ(box.lo.z, -16);
    EXPECT_THAT(read_all_steps(file), ElementsAre(0, 128, 200));
    if (format != TrajectoryFormat::Gsd) continue;
    EXPECT_EQ(io::gsd::File(contents(file)).get_header().schema_version,
              io::gsd::make_version(2, 0));
  }
}

TEST(Inputs, MatchDocumentedSizeAndStep) {
  for (const std::string name : {"liquid.gsd", "kob-andersen.h5md", "wca.gsd"}) {
    const Snapshot snapshot = io::read_snapshot("inputs/" + name, -1);
    EXPECT_EQ(snapshot.frame.step, 10000) << name;
    EXPECT_EQ(snapshot.frame.velocity.size(), 864U) << name;
  }
}

}  // namespace
}  // namespace mdmini::testing
