// What a trajectory holds when it is read back, and how it is continued.
#include <cmath>

#include "tests/io/support.hpp"

namespace mdmini::testing {
namespace {

class Trajectory : public ::testing::TestWithParam<TrajectoryFormat> {
 protected:
  void write(const std::vector<std::int64_t>& steps, std::optional<std::int64_t> keep_before = {}) {
    const auto writer =
        io::open_trajectory(file, config, composition, precision, keep_frames_before(keep_before));
    for (const std::int64_t step : steps) writer->append(make_frame(composition, step));
    writer->sync();
  }

  /// GSD moves the box's centre to the origin, so positions are compared from the lower corner.
  void expect_frame(const Snapshot& read, const Frame& written) const {
    const double rounding = precision == Precision::Double ? 0 : 0x1p-24;
    const Box& box = read.composition.box;
    const Box expected_box = composition.box.scale_by(written.box_scale);
    EXPECT_EQ(read.frame.step, written.step);
    EXPECT_EQ(read.composition.type, composition.type);
    EXPECT_EQ(read.composition.type_names, composition.type_names);
    EXPECT_EQ(read.frame.image, written.image);
    ASSERT_EQ(read.frame.velocity.empty(), !config.velocity);
    ASSERT_EQ(read.frame.force.empty(), !config.force);
    const auto expect_rounded = [&](double stored, double exact) {
      EXPECT_NEAR(stored, exact, std::abs(exact) * rounding);
    };
    for (std::size_t i = 0; i < composition.size(); ++i) {
      expect_rounded(read.composition.masses[composition.type[i]],
                     composition.masses[composition.type[i]]);
      for (int axis = 0; axis < 3; ++axis) {
        const double x = read.frame.position[i][axis];
        EXPECT_TRUE(x >= box.lo[axis] && x < box.lo[axis] + box.length[axis]) << x;
        // Coordinates stay below 64, where a float's step is 64 roundings.
        EXPECT_NEAR(x - box.lo[axis], written.position[i][axis] - expected_box.lo[axis],
                    1e-13 + 128 * rounding);
        expect_rounded(box.length[axis], expected_box.length[axis]);
        if (config.velocity)
          expect_rounded(read.frame.velocity[i][axis], written.velocity[i][axis]);
        if (config.force) expect_rounded(read.frame.force[i][axis], written.force[i][axis]);
      }
    }
  }

  TemporaryDirectory directory;
  std::filesystem::path file = directory / get_trajectory_name(GetParam());
  TrajectoryConfig config = make_full_config(GetParam());
  Composition composition = make_composition(31, 3);
  Precision precision = Precision::Fixed;
};

TEST_P(Trajectory, AnySystemReadsBack) {
  for (std::uint64_t seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    composition = make_composition(seed < 4 ? seed + 1 : 1 + random() % 400, random());
    precision = static_cast<Precision>(random() % 3);
    config.velocity = random() % 2 == 0;
    config.force = random() % 2 == 0;
    const std::vector<std::int64_t> steps = {0, 7, (std::int64_t{1} << 53) + 1};
    write(steps);
    for (int frame = 0; frame < 3; ++frame) {
      expect_frame(io::read_snapshot(file, frame), make_frame(composition, steps[frame]));
    }
    const Box& box = io::read_snapshot(file, 0).composition.box;
    EXPECT_EQ(box.lo, GetParam() == TrajectoryFormat::Gsd ? box.length * -0.5 : composition.box.lo);
  }
}

TEST_P(Trajectory, EachFrameHasItsOwnBoxAcrossResumes) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    composition = make_composition(5, seed);
    precision = seed % 2 == 0 ? Precision::Fixed : Precision::Double;
    // A trajectory that starts in a later segment has a scaled box in its first frame.
    const std::int64_t first_step = seed < 4 ? 0 : 100;
    std::vector<Frame> frames;
    for (std::int64_t step = first_step; step < first_step + 3; ++step) {
      Frame& frame = frames.emplace_back(make_frame(composition, step));
      if (step > 0) frame.box_scale = draw_uniform(random, 0.7, 1.25);
      for (Vec3d& position : frame.position) position = position * frame.box_scale;
      io::open_trajectory(file, config, composition, precision,
                          step == first_step ? nullptr : keep_frames_before(step))
          ->append(frame);
    }
    for (int index = 0; index < 3; ++index)
      expect_frame(io::read_snapshot(file, index), frames[index]);
    composition.box.length.y *= 1.001;
    EXPECT_THAT(catch_error([&] { write({}, first_step + 1); }), HasSubstr("its box"));
  }
}

TEST_P(Trajectory, ParticlesOnFacesStayInsideAfterRounding) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    composition = make_composition(2, seed);
    Box& box = composition.box;
    if (seed == 0) box.lo.y = 1e9;
    Frame frame = make_frame(composition, 0);
    frame.position[0] = box.lo;
    for (int axis = 0; axis < 3; ++axis) {
      frame.position[1][axis] = std::nextafter(box.lo[axis] + box.length[axis], box.lo[axis]);
    }
    io::open_trajectory(file, config, composition, precision, {})->append(frame);
    expect_frame(io::read_snapshot(file, 0), frame);
  }
}

TEST_P(Trajectory, ParticlesOutsideAreWrappedWithTheirImages) {
  const Frame inside = make_frame(composition, 0);
  Frame outside = inside;
  outside.position[5].y -= 3 * composition.box.length.y;
  outside.image[5].y += 3;
  io::open_trajectory(file, config, composition, precision, {})->append(outside);
  expect_frame(io::read_snapshot(file, 0), inside);
}

TEST_P(Trajectory, AFrameOfSeveralChunksReadsBack) {
  composition = make_composition((1 << 20) + 1, 1);
  config.velocity = config.force = false;
  const Frame frame = make_frame(composition, 0);
  io::open_trajectory(file, config, composition, precision, {})->append(frame);
  EXPECT_TRUE(io::read_snapshot(file, 0).frame.image == frame.image);
}

TEST_P(Trajectory, StoresMaxTypeCount) {
  composition = make_composition(kMaxTypes, 0);
  composition.type_names.clear();
  composition.masses.assign(kMaxTypes, 2);
  for (int type = 0; type < kMaxTypes; ++type) {
    composition.type[type] = kMaxTypes - 1 - type;
    composition.type_names.push_back("type_" + std::to_string(type));
  }
  write({0});
  expect_frame(io::read_snapshot(file, 0), make_frame(composition, 0));
}

TEST_P(Trajectory, ContinuingDropsFramesFromTheStepOn) {
  write({0, 10, 20, 30}, 0);
  write({20, 25}, 20);
  EXPECT_THAT(read_all_steps(file), ElementsAre(0, 10, 20, 25));
  write({40}, 31);
  EXPECT_THAT(read_all_steps(file), ElementsAre(0, 10, 20, 25, 40));
  expect_frame(io::read_snapshot(file, 3), make_frame(composition, 25));
  write({}, 1);
  EXPECT_THAT(read_all_steps(file), ElementsAre(0));
  write({5}, 0);
  EXPECT_THAT(read_all_steps(file), ElementsAre(5));
  write({});
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

TEST_P(Trajectory, AnotherRunCannotContinueIt) {
  write({0, 10});
  const std::string before = contents(file);
  const Composition original = composition;
  const auto expect_refused = [&](const std::string& cause) {
    EXPECT_THAT(catch_error([&] { write({10}, 10); }),
                AllOf(HasSubstr(file.string()), HasSubstr(cause)));
    EXPECT_TRUE(contents(file) == before);
    composition = original;
    config = make_full_config(GetParam());
  };
  composition.type.pop_back();
  expect_refused("number of particles");
  composition.type_names[0] = "other";
  expect_refused("types");
  composition.masses[1] *= 2;
  expect_refused("masses");
  composition.box.length.z += 1;
  expect_refused("box");
  config.force = false;
  expect_refused("force");
  config.velocity = false;
  expect_refused("velocity");
  precision = Precision::Double;
  expect_refused("precision");
}

TEST_P(Trajectory, AnotherToolsFileIsNotContinued) {
  const bool gsd = GetParam() == TrajectoryFormat::Gsd;
  const std::string bytes =
      contents(gsd ? "tests/io/files/hoomd_trajectory.gsd" : "tests/io/files/mdanalysis.h5md");
  directory.write(file.filename(), bytes);
  composition = io::read_snapshot(file, 0).composition;
  config.force = false;
  EXPECT_THAT(catch_error([&] { write({}, 500); }), HasSubstr("not as mdmini wrote it"));
  EXPECT_TRUE(contents(file) == bytes);
}

TEST_P(Trajectory, MissingDirectoryIsMachineError) {
  file = directory / "gone" / "trajectory";
  EXPECT_THAT(catch_error<MachineError>([&] { write({0}); }),
              HasSubstr("No such file or directory"));
}

INSTANTIATE_TEST_SUITE_P(Formats, Trajectory, kFormats, get_format_name);

}  // namespace
}  // namespace mdmini::testing
