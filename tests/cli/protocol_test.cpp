// The files of a protocol that was interrupted, extended or changed.
#include <csignal>

#include "io/files.hpp"
#include "tests/cli/fixture.hpp"

namespace mdmini::testing {
namespace {

class ProtocolRun : public Program {
 protected:
  /// The options for a shortened glass.yaml, whose segments end at 60, 80, 130, 146 and 176.
  static Arguments make_glass_command(const std::string& out, const Arguments& options) {
    return Arguments{executable(), "run", "glass.yaml", "--device", "cpu", "--out", out} +
           set("system.random.count=180") + set("protocol.0.minimize.max_steps=60") +
           set("protocol.1.steps=20") + set("protocol.2.steps=50") +
           set("protocol.2.barostat.tau=1") + set("protocol.3.steps=16") +
           set("protocol.3.output.trajectory.every=8") + set("protocol.4.minimize.max_steps=30") +
           set("output={thermo: {every: 3}, trajectory: {every: 10, format: gsd}}") + options;
  }
  Outcome run_glass(const std::string& out, const Arguments& options = {}) {
    return execute(make_glass_command(out, options));
  }

  /// The options that leave glass.yaml its first `count` segments.
  static Arguments keep_segments(int count) {
    Arguments options;
    for (int index = 4; index >= count; --index)
      options = options + set(fmt::format("protocol.{}=null", index));
    return options;
  }

  void expect_same_files(const std::string& out, const std::string& expected,
                         const std::string& trajectory = "trajectory.gsd") {
    for (const char* key : {"status", "state_hash", "segments"})
      EXPECT_EQ(record(out)[key], record(expected)[key]) << key;
    EXPECT_EQ(files(out)["thermo.csv"], files(expected)["thermo.csv"]);
    const auto read_frame = [&](const std::string& directory, std::int64_t index) {
      const auto snapshot = io::read_snapshot(temp_directory / directory / trajectory, index);
      return std::tuple(snapshot.frame.step, snapshot.composition.box.length,
                        snapshot.frame.position, snapshot.frame.velocity);
    };
    for (std::int64_t index = 0, step = -1; step < record(expected)["last_step"]; ++index) {
      const auto frame = read_frame(expected, index);
      step = std::get<0>(frame);
      ASSERT_TRUE(read_frame(out, index) == frame) << "the frame of step " << step;
    }
  }
};

TEST_F(ProtocolRun, SegmentsCanBeAddedAtTheEnd) {
  ASSERT_TRUE(exits(0, run_glass("unbroken"), "untangle has not converged"));
  EXPECT_EQ(record("unbroken")["segments"][0]["converged"], false);
  for (int count = 1; count <= 5; ++count)
    ASSERT_TRUE(exits(0, run_glass("a", keep_segments(count) + kResume))) << count;
  EXPECT_EQ(record("a")["first_step"], 146);
  expect_same_files("a", "unbroken");
}

TEST_F(ProtocolRun, AMinimizationResumesAroundTheStepWhereItConverges) {
  const Arguments options = keep_segments(2) + set("protocol.0.minimize={force_tolerance: 20}");
  ASSERT_TRUE(exits(0, run_glass("unbroken", options)));
  const Json first = record("unbroken")["segments"][0];
  ASSERT_EQ(first["converged"], true);
  for (const int offset : {0, 1}) {
    const int max_steps = first["last_step"].get<int>() + offset;
    ASSERT_TRUE(exits(
        0, run_glass("a", options + kForce + set("protocol.1=null") +
                              set(fmt::format("protocol.0.minimize.max_steps={}", max_steps)))));
    ASSERT_TRUE(exits(0, run_glass("a", options + kResume)));
    expect_same_files("a", "unbroken");
  }
}

TEST_F(ProtocolRun, ARunWithoutAProtocolCanGainOne) {
  const std::string thermostat = "{kind: bussi, kT: 1, tau: 0.5}";
  const Arguments protocol =
      frames("h5md") + set("integrate.steps=null") +
      set("protocol=[{steps: 100, thermostat: " + thermostat + "}, {steps: 25}]");
  ASSERT_TRUE(exits(0, run("unbroken", protocol)));
  ASSERT_TRUE(exits(0, run("a", frames("h5md") + set("integrate.thermostat=" + thermostat))));
  ASSERT_TRUE(exits(0, run("a", protocol + kResume)));
  expect_same_files("a", "unbroken", "trajectory.h5md");
}

// A kill leaves rows and frames that are later than the checkpoint. To choose its step, the
// checkpoint is taken from a shorter run.
TEST_F(ProtocolRun, ResumesFromAnEarlierCheckpointInEachSegment) {
  ASSERT_TRUE(exits(0, run_glass("unbroken")));
  const auto resume_from = [&](const Arguments& shorter) {
    SCOPED_TRACE(::testing::PrintToString(shorter));
    ASSERT_TRUE(exits(0, run_glass("short", shorter + kForce)));
    fs::remove_all(temp_directory / "a");
    fs::copy(temp_directory / "unbroken", temp_directory / "a");
    fs::copy(temp_directory / "short/checkpoint.h5", temp_directory / "a/checkpoint.h5",
             fs::copy_options::overwrite_existing);
    ASSERT_TRUE(exits(0, run_glass("a", kResume)));
    EXPECT_EQ(record("a")["first_step"], record("short")["last_step"]);
    expect_same_files("a", "unbroken");
  };
  resume_from(keep_segments(1) + set("protocol.0.minimize.max_steps=33"));
  resume_from(keep_segments(2) + set("protocol.1.steps=0"));
  resume_from(keep_segments(2) + set("protocol.1.steps=7"));
  resume_from(keep_segments(3));
  resume_from(keep_segments(4) + set("protocol.3.steps=3"));
  resume_from(set("protocol.4.minimize.max_steps=11"));
}

TEST_F(ProtocolRun, ResumesAfterASignalOrAKillWithinARamp) {
  const Arguments options = set("protocol.2.steps=2000") +
                            set("protocol.2.output.trajectory.every=500") +
                            set("protocol.2.output.checkpoint.every=250");
  ASSERT_TRUE(exits(0, run_glass("unbroken", options)));
  for (const int number : {SIGTERM, SIGKILL}) {
    Process process(make_glass_command("a", options + kResume), temp_directory.path());
    wait_for_rows(process, "a", number == SIGTERM ? 50 : 300);
    process.signal(number);
    process.wait();
  }
  ASSERT_TRUE(exits(0, run_glass("a", options + kResume)));
  expect_same_files("a", "unbroken");
}

TEST_F(ProtocolRun, OnlyLaterSegmentsMayChange) {
  ASSERT_TRUE(exits(0, run_glass("a", keep_segments(3))));
  const auto before = files("a");
  for (const std::string key : {"protocol.0.minimize.force_tolerance", "protocol.1.steps",
                                "protocol.2.steps", "protocol.2.barostat.pressure"}) {
    EXPECT_TRUE(exits(2, run_glass("a", kResume + set(key + "=77")), key + ": is 77"));
  }
  EXPECT_TRUE(exits(2, run_glass("a", kResume + keep_segments(2)), "is in protocol.2"));
  EXPECT_EQ(files("a"), before);
  EXPECT_TRUE(exits(0, run_glass("a", kResume + set("protocol.3.thermostat.kT=0.7"))));
}

TEST_F(ProtocolRun, ABoxThatIsTooSmallLeavesACheckpointToStartFrom) {
  const Arguments compress = set("integrate.thermostat={kind: bussi, kT: 1}") +
                             set("integrate.barostat={pressure: 50, tau: 0.1}") +
                             set("pair.params.0.r_cut=3.2");
  ASSERT_TRUE(exits(4, run("a", compress), "shrink below 2 r_cut = 6.4"));
  const Checkpoint checkpoint = io::read_checkpoint(temp_directory / "a/checkpoint.h5");
  EXPECT_EQ(record("a")["last_step"], checkpoint.state.step);
  EXPECT_TRUE(exits(4, run("a", compress + kResume), "shrink below"));
  ASSERT_TRUE(exits(0, run("b", set("system={file: a/checkpoint.h5}") + steps(0))));
  const double length = checkpoint.composition.box.length.x * checkpoint.state.barostat.box_scale;
  EXPECT_NEAR(record("b")["thermo"]["last"]["volume"], length * length * length, 1e-9);
  EXPECT_THAT(length, AllOf(::testing::Ge(6.4), ::testing::Lt(6.7)));
}

}  // namespace
}  // namespace mdmini::testing
