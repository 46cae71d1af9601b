// After any interruption, --resume reproduces the results of an uninterrupted run.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "io/files.hpp"
#include "tests/cli/fixture.hpp"
#include "util/stopwatch.hpp"

namespace mdmini::testing {
namespace {

constexpr int kKilled = 128 + SIGKILL;

bool operator==(const Frame& a, const Frame& b) {
  return a.step == b.step && a.position == b.position && a.image == b.image &&
         a.velocity == b.velocity;
}

class Restart : public Program {
 protected:
  /// Reads frames up to the last one, and throws if any does not open.
  std::vector<Frame> read_frames(const std::string& out) {
    std::vector<Frame> all;
    for (const char* name : {"trajectory.h5md", "trajectory.gsd"}) {
      const fs::path file = temp_directory / out / name;
      if (!fs::exists(file)) continue;
      const std::int64_t last = io::read_snapshot(file, -1).frame.step;
      while (all.empty() || all.back().step < last) {
        all.push_back(io::read_snapshot(file, static_cast<std::int64_t>(all.size())).frame);
      }
    }
    return all;
  }

  void run_uninterrupted(const Arguments& options) {
    ASSERT_TRUE(exits(0, run("uninterrupted", options + kForce)));
    uninterrupted_ = read_frames("uninterrupted");
  }

  /// Returns how many frames there are, all of which must be the uninterrupted run's.
  std::size_t expect_first_frames(const std::string& out) {
    const std::vector<Frame> found = read_frames(out);
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(found[i] == uninterrupted_.at(i)) << "frame " << i;
    }
    return found.size();
  }

  /// What an interrupted run left must open, with every frame from before its checkpoint.
  void expect_readable(const std::string& out) {
    const std::size_t count = expect_first_frames(out);
    const fs::path checkpoint = temp_directory / out / "checkpoint.h5";
    if (!fs::exists(checkpoint)) return;
    const std::int64_t step = io::read_checkpoint(checkpoint).state.step;
    EXPECT_TRUE(count == uninterrupted_.size() || uninterrupted_.at(count).step >= step);
  }

  void expect_uninterrupted(const std::string& out) {
    EXPECT_EQ(record(out)["status"], "ok");
    EXPECT_EQ(record(out)["state_hash"], record("uninterrupted")["state_hash"]);
    EXPECT_EQ(files(out)["thermo.csv"], files("uninterrupted")["thermo.csv"]);
    EXPECT_EQ(expect_first_frames(out), uninterrupted_.size());
  }

  std::vector<std::int64_t> get_frame_steps(const std::string& out) {
    std::vector<std::int64_t> found;
    for (const Frame& frame : read_frames(out)) found.push_back(frame.step);
    return found;
  }

  /// Each earlier run's last frame stays in the trajectory, beside those of the uninterrupted run.
  void expect_uninterrupted_with_last_frames(const Arguments& options,
                                             std::initializer_list<int> ends) {
    for (const int end : ends) {
      ASSERT_TRUE(exits(0, run("short", options + kForce + steps(end))));
      const Frame last = read_frames("short").back();
      uninterrupted_.insert(std::ranges::lower_bound(uninterrupted_, end, {}, &Frame::step), last);
    }
    expect_uninterrupted("a");
  }

  void kill_after_rows(const Arguments& options, int rows) {
    Process process(run_command("a", options + kEndless), temp_directory.path());
    wait_for_rows(process, "a", rows);
  }

  /// Runs docs/slurm/requeue.sh as job 42, with `srun` as the body of that command.
  Outcome run_slurm_job(const std::string& srun, const Arguments& options) {
    temp_directory.write("srun", "#!/bin/sh\n" + srun + "\n");
    temp_directory.write("scontrol", "#!/bin/sh\necho \"$@\" >> scontrol.log\n");
    for (const char* mock : {"srun", "scontrol"}) {
      fs::permissions(temp_directory / mock, fs::perms::owner_all);
    }
    return execute(Arguments{"env", "PATH=" + temp_directory.path().string() + ":/usr/bin:/bin",
                             "SLURM_JOB_ID=42", "MDMINI=" + executable().string(),
                             fs::absolute("docs/slurm/requeue.sh"), "small.yaml", "a b", "--device",
                             "cpu"} +
                   options);
  }

 private:
  std::vector<Frame> uninterrupted_;
};

const std::vector<Arguments> kSystems = {
    {},
    set("integrate.thermostat={kind: bussi, kT: 1.2, tau: 0.5}"),
    set("integrate.thermostat={kind: mttk, kT: 1.2, tau: 0.5}"),
    set("integrate.thermostat={kind: langevin, kT: 1.2}"),
    set("field={shape: slit, width: 6, spacing: 0.2}"),
};

TEST_F(Restart, ResumedRunEqualsUninterrupted) {
  for (const std::string format : {"h5md", "gsd"}) {
    for (const Arguments& system : kSystems) {
      const Arguments options = system + frames(format) + kCheckpoints;
      SCOPED_TRACE(::testing::PrintToString(options));
      run_uninterrupted(options);
      ASSERT_TRUE(exits(0, run("a", options + kForce + steps(0))));
      for (const int stop : {1, 37, 60, 100}) {  // between outputs, and on a step with all of them
        ASSERT_TRUE(exits(0, run("a", options + kResume + steps(stop) +
                                          set("compute.skin=0." + std::to_string(stop)))));
      }
      EXPECT_EQ(record("a")["first_step"], 60);
      expect_uninterrupted_with_last_frames(options, {1, 37});
    }
  }
}

TEST_F(Restart, DoesNotNeedTheStartingFile) {
  ASSERT_TRUE(exits(0, run("melt", frames("gsd"))));
  const Arguments options =
      set("system={file: melt/trajectory.gsd}") + frames("h5md") + kCheckpoints;
  run_uninterrupted(options);
  ASSERT_TRUE(exits(0, run("a", options + steps(45))));
  fs::remove_all(temp_directory / "melt");
  ASSERT_TRUE(exits(0, run("a", options + kResume)));
  expect_uninterrupted("a");
}

TEST_F(Restart, FromGpuToCpuAndBack) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  for (const Arguments& system : kSystems) {
    const Arguments options =
        system + frames("h5md") + kCheckpoints + set("system.lattice.cells=8");
    SCOPED_TRACE(::testing::PrintToString(options));
    run_uninterrupted(options);
    ASSERT_TRUE(exits(0, run("a", options + kForce + steps(37), "gpu")));
    ASSERT_TRUE(exits(0, run("a", options + kResume + steps(71), "cpu")));
    ASSERT_TRUE(exits(0, run("a", options + kResume, "gpu")));
    expect_uninterrupted_with_last_frames(options, {37, 71});
  }
}

TEST_F(Restart, EachSignalStopsWithACheckpoint) {
  for (const auto& [number, name] : {std::pair{SIGINT, "SIGINT"},
                                     {SIGTERM, "SIGTERM"},
                                     {SIGUSR1, "SIGUSR1"},
                                     {SIGUSR2, "SIGUSR2"},
                                     {SIGHUP, "SIGHUP"},
                                     {SIGXCPU, "SIGXCPU"}}) {
    Process process(run_command(name, frames("gsd") + kEndless), temp_directory.path(),
                    [] { std::signal(SIGHUP, SIG_DFL); });
    wait_for_rows(process, name, 2);
    process.signal(number);
    process.signal(number);
    ASSERT_TRUE(exits(5, process.wait(), std::string("stopped by ") + name));
    EXPECT_EQ(record(name)["status"], "stopped");
    const auto stop = record(name)["last_step"].get<std::int64_t>();
    const Arguments options = frames("gsd") + steps(stop + 23);
    run_uninterrupted(options);
    ASSERT_TRUE(exits(0, run(name, options + kResume)));
    EXPECT_EQ(record(name)["first_step"], stop);
    expect_uninterrupted(name);
    EXPECT_EQ(io::read_checkpoint(temp_directory / name / "checkpoint.h5").state.step, stop + 23);
  }
}

TEST_F(Restart, ASignalDuringStartUpCounts) {
  const std::string config = contents(temp_directory / "small.yaml");
  fs::remove(temp_directory / "small.yaml");
  ASSERT_EQ(mkfifo((temp_directory / "small.yaml").c_str(), 0600), 0);
  Process process(run_command("a", {}), temp_directory.path());
  {
    std::ofstream pipe(temp_directory /
                       "small.yaml");  // opens once the program is reading its config
    process.signal(SIGTERM);
    pipe << config;
  }
  EXPECT_TRUE(exits(5, process.wait(), "SIGTERM at step 0"));
  EXPECT_TRUE(fs::exists(temp_directory / "a/checkpoint.h5"));
}

TEST_F(Restart, TheWallTimeLimitStopsARun) {
  ASSERT_TRUE(exits(5, run("a", kEndless + set("integrate.max_seconds=0.1")), "max_seconds"));
  EXPECT_GE(record("a")["performance"]["wall_seconds"], 0.1);
  EXPECT_EQ(io::read_checkpoint(temp_directory / "a/checkpoint.h5").state.step,
            record("a")["last_step"]);
}

TEST_F(Restart, ARejectedResumeChangesNothing) {
  const Arguments options = frames("h5md") + kCheckpoints + kResume;
  ASSERT_TRUE(exits(0, run("a", options), "starts from step 0"));
  const auto expect_rejected = [&](const Arguments& change, const std::string& message) {
    const auto before = files("a");
    EXPECT_TRUE(exits(2, run("a", options + steps(200) + change), message));
    EXPECT_TRUE(files("a") == before) << message;
  };
  expect_rejected(set("integrate.dt=0.004"), "integrate.dt");
  expect_rejected(set("pair.params.0.r_cut=2.4"), "r_cut");
  expect_rejected(kSystems[1], "integrate.thermostat");
  expect_rejected(steps(50), "integrate.steps");
  expect_rejected(set("output.trajectory=null"), "leave no gap");
  expect_rejected(frames("gsd"), "output.trajectory.format");
  expect_rejected(set("output.trajectory.fields=[position]"), "trajectory.h5md");
  temp_directory.write("a/thermo.csv", "step;time\n0;0\n");
  expect_rejected({}, "thermo.csv:1");
  fs::resize_file(temp_directory / "a/checkpoint.h5", 2000);
  expect_rejected({}, "checkpoint.h5");
  fs::remove(temp_directory / "a/checkpoint.h5");
  expect_rejected({}, "no checkpoint.h5");
}

TEST_F(Restart, AFinishedRunKeepsItsRecord) {
  ASSERT_TRUE(exits(0, run("a", kCheckpoints)));
  const auto before = files("a");
  EXPECT_TRUE(exits(0, run("a", kCheckpoints + kResume), "already reached step 100"));
  EXPECT_TRUE(files("a") == before);
}

TEST_F(Restart, AKilledResumeDoesNotClaimOk) {
  ASSERT_TRUE(exits(0, run("a", kCheckpoints)));
  kill_after_rows(kCheckpoints + kResume, 12);
  EXPECT_EQ(record("a")["status"], "running");
}

TEST_F(Restart, OnlyTheSameRunStartsAgainWithoutACheckpoint) {
  kill_after_rows(frames("gsd"), 7);  // three frames may be pending, so step 60 follows frame 0
  const auto before = files("a");
  EXPECT_TRUE(exits(2, run("a", kResume + set("system.seed=2")), "another system.seed"));
  EXPECT_TRUE(exits(2, run("a", kResume), "output.trajectory"));
  EXPECT_TRUE(files("a") == before);
  const Arguments options = frames("gsd") + steps(get_frame_steps("a").back() + 100);
  run_uninterrupted(options);
  EXPECT_TRUE(exits(0, run("a", kResume + options), "starts from step 0"));
  expect_uninterrupted("a");
}

TEST_F(Restart, KeepsTheFrameAndTheRowAtTheCheckpoint) {
  for (const std::string format : {"h5md", "gsd"}) {
    ASSERT_TRUE(exits(0, run("a", kForce + frames(format) + steps(30))));
    ASSERT_TRUE(exits(0, run("a", kResume + frames(format) + set("output.trajectory.every=40") +
                                      set("output.thermo.every=40"))));
    EXPECT_THAT(get_frame_steps("a"), ElementsAre(0, 15, 30, 40, 80, 100));
    EXPECT_THAT(files("a")["thermo.csv"], AllOf(HasSubstr("\n30,"), HasSubstr("\n40,")));
  }
}

TEST_F(Restart, LosesNoFrameBeyondTheCheckpoint) {
  for (const std::string precision : {"fixed", "double"}) {
    const Arguments options = frames("h5md") + set("compute.precision=" + precision);
    ASSERT_TRUE(exits(0, run("a", options + kForce + steps(15))));
    ASSERT_TRUE(exits(0, run("a", options + kResume + steps(60) + set("output.checkpoint=false"))));
    const int code = precision == "fixed" ? 0 : 2;
    EXPECT_TRUE(exits(code, run("a", options + kResume + steps(20)), "frame at step 30"));
    EXPECT_THAT(get_frame_steps("a"), ElementsAre(0, 15, 30, 45, 60));
    EXPECT_TRUE(
        exits(code, run("a", options + kResume + set("output.trajectory.every=30")), "step 45"));
    if (code == 0) {
      EXPECT_THAT(get_frame_steps("a"), ElementsAre(0, 15, 30, 45, 60, 90, 100));
    }
  }
}

TEST_F(Restart, ComparesTheStartingFileByItsContents) {
  const Arguments options = kPair + kSystems[3];
  write_pair(1.5);
  run_uninterrupted(options);
  ASSERT_TRUE(exits(0, run("a", options + steps(40))));
  fs::rename(temp_directory / "pair.xyz", temp_directory / "moved.xyz");
  write_pair(1.6);
  const auto before = files("a");
  EXPECT_TRUE(exits(2, run("a", options + kResume), "pair.xyz does not hold the state"));
  EXPECT_TRUE(files("a") == before);
  ASSERT_TRUE(exits(0, run("a", options + kResume + set("system.file=moved.xyz"))));
  expect_uninterrupted("a");
}

TEST_F(Restart, KeepsThePrecisionThatTheStartChose) {
  const Arguments cold = set("system.temperature=1e-8");
  ASSERT_TRUE(exits(0, run("a", cold + steps(10)), "running in precision double"));
  ASSERT_TRUE(exits(0, run("a", cold + kResume)));
  EXPECT_EQ(record("a")["precision"], "double");
}

TEST_F(Restart, ARunKeepsCheckpointsByWallTimeUnlessTurnedOff) {
  {
    Process process(run_command("a", kEndless + set("output.checkpoint.seconds=0.05")),
                    temp_directory.path());
    process.wait_until([&] { return fs::exists(temp_directory / "a/checkpoint.h5"); });
  }
  const Arguments options =
      steps(io::read_checkpoint(temp_directory / "a/checkpoint.h5").state.step + 10);
  run_uninterrupted(options);
  ASSERT_TRUE(exits(0, run("a", options + kResume)));
  EXPECT_GT(record("a")["first_step"], 0);
  expect_uninterrupted("a");
  const Arguments none = set("output.checkpoint=false") + set("integrate.max_seconds=0.05");
  EXPECT_TRUE(exits(5, run("b", none + kEndless), "with no checkpoint"));
  EXPECT_THAT(files("b"), ElementsAre(Key("record.json"), Key("thermo.csv")));
}

TEST_F(Restart, AnIgnoredHangupStaysIgnored) {
  Process process(run_command("a", kEndless), temp_directory.path(),
                  [] { std::signal(SIGHUP, SIG_IGN); });
  wait_for_rows(process, "a", 2);
  process.signal(SIGHUP);
  wait_for_rows(process, "a", int(std::ranges::count(files("a")["thermo.csv"], '\n')) + 500);
  process.signal(SIGUSR2);
  EXPECT_TRUE(exits(5, process.wait(), "stopped by SIGUSR2"));
}

TEST_F(Restart, ASecondSignalTerminatesABlockedProcess) {
  fs::remove(temp_directory / "small.yaml");
  ASSERT_EQ(mkfifo((temp_directory / "small.yaml").c_str(), 0600), 0);
  Process process(run_command("a", {}), temp_directory.path());
  const std::ofstream pipe(temp_directory /
                           "small.yaml");  // the program waits for its config forever
  process.signal(SIGINT);
  usleep(500'000);
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait().code, 128 + SIGTERM);
}

// Commit 010968e wrote these directories at step 40, and hashes.txt from its own runs to step 100.
TEST_F(Restart, ReleasedDirectoriesReachTheReleasedHashes) {
  fs::copy("tests/cli/version1", temp_directory.path(), fs::copy_options::recursive);
  std::ifstream hashes(temp_directory / "hashes.txt");
  int directory_count = 0;
  for (std::string name, hash; hashes >> name >> hash; ++directory_count) {
    ASSERT_TRUE(
        exits(0, mdmini({"run", name + ".yaml", "--device", "cpu", "--out", name, "--resume"})));
    EXPECT_EQ(record(name)["first_step"], 40) << name;
    EXPECT_EQ(record(name)["state_hash"], hash) << name;
    EXPECT_THAT(get_frame_steps(name), ElementsAre(0, 40, 80, 100)) << name;
    // The migrated first row has the volume and the segment of the new last one.
    const std::string suffix =
        fmt::format(",{},0\n", record(name)["thermo"]["last"]["volume"].get<double>());
    EXPECT_THAT(files(name)["thermo.csv"],
                AllOf(HasSubstr(",volume,segment\n0,"), HasSubstr(suffix + "100,")))
        << name;
  }
  EXPECT_EQ(directory_count, 4);
}

TEST_F(Restart, APartialRowIsDropped) {
  run_uninterrupted({});
  ASSERT_TRUE(exits(0, run("a", kCheckpoints + steps(40))));
  const std::string rows = files("a")["thermo.csv"];
  temp_directory.write("a/thermo.csv",
                       rows.substr(0, rows.find("\n40,") + 2));  // ends in "4", an earlier step
  ASSERT_TRUE(exits(0, run("a", kResume)));
  expect_uninterrupted("a");
}

TEST_F(Restart, SurvivesFiftyKills) {
  std::mt19937 random(1);
  for (const std::string format : {"h5md", "gsd"}) {
    const Arguments options = frames(format) + kCheckpoints + kSystems[3] + steps(200);
    const Stopwatch stopwatch;
    ASSERT_TRUE(exits(0, run("uninterrupted", options + kForce)));
    double duration_seconds = stopwatch.get_seconds();
    run_uninterrupted(options);
    for (int kills = 0; kills < 25 && !HasFailure();) {
      SCOPED_TRACE(format + " after kill " + std::to_string(kills));
      fs::remove_all(temp_directory / "a");
      for (int attempt = 0; attempt < 2; ++attempt) {  // the second kills a resumed run
        Process process(run_command("a", options + kResume), temp_directory.path());
        usleep(static_cast<useconds_t>(
            1e6 * std::uniform_real_distribution(0.0, duration_seconds)(random) /
            (1 + 2 * attempt)));
        process.signal(SIGKILL);
        const Outcome outcome = process.wait();
        ASSERT_TRUE(outcome.code == kKilled || exits(0, outcome)) << outcome.err;
        expect_readable("a");
        if (attempt == 0 && outcome.code == kKilled) ++kills;
        if (attempt == 0 && outcome.code != kKilled) duration_seconds *= 0.9;
      }
      ASSERT_TRUE(exits(0, run("a", options + kResume)));
      expect_uninterrupted("a");
    }
  }
}

TEST_F(Restart, SurvivesAFullDisk) {
  const std::vector<std::pair<Arguments, std::string>> outputs = {
      {frames("h5md"), "trajectory.h5md"},
      {frames("gsd"), "trajectory.gsd"},
      {set("output.thermo.every=1"), "thermo.csv"}};
  for (const auto& [output, name] : outputs) {
    const Arguments options = output + kCheckpoints + steps(400) + Arguments{"--quiet"};
    run_uninterrupted(options);
    const auto size = fs::file_size(temp_directory / "uninterrupted" / name);
    for (const rlim_t bytes : {rlim_t{100}, rlim_t{9000}, size * 3 / 4, size - 5000}) {
      SCOPED_TRACE(name + " limited to " + std::to_string(bytes));
      fs::remove_all(temp_directory / "a");
      ASSERT_TRUE(exits(3, execute(run_command("a", options), limit(RLIMIT_FSIZE, bytes)),
                        "File too large"));
      if (bytes > 100) {
        EXPECT_EQ(record("a")["status"], "failed");
        EXPECT_FALSE(record("a")["performance"].contains("atom_steps_per_s"));
        EXPECT_EQ(files("a")["thermo.csv"].back(), '\n');
      }
      expect_readable("a");
      ASSERT_TRUE(exits(0, run("a", options + kResume)));
      expect_uninterrupted("a");
    }
  }
}

TEST_F(Restart, TheSlurmScriptRequeuesOnlyARunThatRanOutOfTime) {
  const std::string plain = "exec \"$@\"";
  // Signals the run once it has added rows of its own.
  const auto make_signaling_srun = [](const std::string& name) {
    return "signal=" + name + R"sh(
      rows() { cat 'a b/thermo.csv' 2>/dev/null | wc -l; }
      target_rows=$(($(rows) + 3))
      "$@" &
      while [ "$(rows)" -lt $target_rows ] && kill -0 $!; do sleep 0.01; done
      kill -$signal $!
      wait $!)sh";
  };
  EXPECT_TRUE(exits(5, run_slurm_job(plain, set("integrate.max_seconds=1e-9")), "not requeued"));
  EXPECT_TRUE(exits(5, run_slurm_job(make_signaling_srun("TERM"), kEndless)));
  EXPECT_TRUE(exits(2, run_slurm_job(plain, set("integrate.dt=0.001"))));
  EXPECT_FALSE(fs::exists(temp_directory / "scontrol.log"));
  EXPECT_TRUE(exits(0, run_slurm_job(make_signaling_srun("USR1"), kEndless)));
  const Arguments rest = steps(record("a b")["last_step"].get<std::int64_t>() + 5);
  EXPECT_TRUE(exits(0, run_slurm_job(plain, rest)));
  EXPECT_EQ(contents(temp_directory / "scontrol.log"), "requeue 42\n");
  run_uninterrupted(rest);
  expect_uninterrupted("a b");
}

}  // namespace
}  // namespace mdmini::testing
