// End-to-end tests of `mdmini run`: exit codes, the terminal, the record and the directory.
#include <fcntl.h>
#include <pty.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <sstream>

#include "tests/cli/fixture.hpp"

namespace mdmini::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::MatchesRegex;

using Usage = Program;
using Terminal = Program;
using Record = Program;
using Directory = Program;

std::vector<std::string> split_text(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

void expect_keys(const Json& record, const std::string& pointers) {
  for (const std::string& pointer : split_text(pointers, ' ')) {
    const Json::json_pointer key(pointer);
    EXPECT_TRUE(record.contains(key) && !record[key].is_null()) << pointer;
  }
}

void hide_gpus() { setenv("CUDA_VISIBLE_DEVICES", "", 1); }

TEST_F(Usage, HelpAndVersion) {
  EXPECT_THAT(mdmini({"--version"}).out, MatchesRegex("mdmini [0-9.]+ \\(commit [a-z0-9-]+\\)\n"));
  const Outcome help = mdmini({"run", "--help"});
  EXPECT_TRUE(exits(0, help));
  EXPECT_THAT(help.out, AllOf(HasSubstr("--resume"), HasSubstr("--set")));
}

TEST_F(Usage, BadInputExitsWith2AndCreatesNothing) {
  EXPECT_TRUE(exits(2, mdmini({}), "mdmini run lj.yaml"));
  EXPECT_TRUE(exits(2, mdmini({"walk"}), "walk"));
  EXPECT_TRUE(exits(2, mdmini({"run"}), "config is required"));
  EXPECT_TRUE(exits(2, mdmini({"run", "missing.yaml"}), "built-in configs are"));
  EXPECT_TRUE(exits(2, mdmini({"run", "small.yaml", "--resume"}), "needs --out"));
  EXPECT_TRUE(exits(2, run("a", {"--fast"}), "--fast"));
  EXPECT_TRUE(exits(2, run("a", kResume + kForce), "only one"));
  for (const char* device : {"tpu", "gpu:", "gpu:-1", "gpu:1x"}) {
    EXPECT_TRUE(exits(2, run("a", {}, device), "auto, cpu, gpu or gpu:N"));
  }
  EXPECT_TRUE(exits(2, run("a", set("integrate.step=1")), "the nearest is \"steps\""));
  EXPECT_TRUE(exits(2, run("a", set("system.lattice.cells=2")), "r_cut"));
  EXPECT_TRUE(exits(2, run("a", set("system={file: gone.gsd}")), "gone.gsd"));
  EXPECT_TRUE(exits(2, run("small.yaml"), "Not a directory"));
  EXPECT_TRUE(exits(2, run("small.yaml/a"), "Not a directory"));
  EXPECT_THAT(files("."), ElementsAre(Key("small.yaml")));
}

TEST_F(Usage, OptionsMayComeBeforeTheConfig) {
  ASSERT_TRUE(
      exits(0, mdmini(Arguments{"run", "--device=cpu"} + set("system.lattice.cells=[4, 4, 5]") +
                      steps(0) + Arguments{"small.yaml"})));
  EXPECT_EQ(record("run-001")["n_particles"], 320);
}

TEST_F(Usage, ARepeatableOptionTakesOneValueAsTheHelpShows) {
  for (const Arguments& command : std::vector<Arguments>{
           {"run"}, {"validate"}, {"compare"}, {"bench"}, {"matrix", "build"}, {"matrix", "run"}}) {
    EXPECT_THAT(mdmini(command + Arguments{"--help"}).out,
                AllOf(HasSubstr("; repeatable"), Not(HasSubstr(" ..."))));
  }
  EXPECT_TRUE(exits(2, run("a", steps(0) + Arguments{"system.seed=2"}), "--set A=1 --set B=2"));
}

TEST_F(Usage, AFileOverridesTheBuiltInConfig) {
  const Arguments command = Arguments{"run", "lj.yaml", "--device", "cpu"} + steps(0);
  ASSERT_TRUE(exits(0, mdmini(command), "built-in lj.yaml"));
  // LAMMPS's values for this lattice.
  const Json first = record("run-001")["thermo"]["first"];
  EXPECT_NEAR(first["potential_energy"].get<double>() / 32000, -6.7733681, 1e-6);
  EXPECT_NEAR(first["pressure"], -5.0197073, 1e-6);
  fs::copy(temp_directory / "small.yaml", temp_directory / "lj.yaml");
  EXPECT_EQ(mdmini(command).err, "");
  EXPECT_EQ(record("run-002")["n_particles"], 256);
}

TEST_F(Usage, WithoutAGpuAutoFallsBackAndGpuExitsWith3) {
  EXPECT_TRUE(exits(3, execute(run_command("a", {}, "gpu"), hide_gpus), "no GPU"));
  EXPECT_FALSE(fs::exists(temp_directory / "a"));
  EXPECT_TRUE(exits(0, execute(run_command("a", {"--quiet"}, "auto"), hide_gpus), "on the CPU"));
  EXPECT_THAT(record("a")["notes"][0], HasSubstr("on the CPU"));
}

TEST_F(Usage, TheExecutableNeedsOnlyGlibc) {
  const Outcome loaded = execute({executable()}, [] { setenv("LD_TRACE_LOADED_OBJECTS", "1", 1); });
  ASSERT_THAT(loaded.out, HasSubstr("libc.so"));
  for (const std::string& line : split_text(loaded.out, '\n')) {
    EXPECT_THAT(line,
                ContainsRegex("^\\s*(linux-vdso|\\S*ld-linux|lib(c|m|mvec|dl|rt|pthread)\\.so)"));
  }
}

TEST_F(Terminal, APipeGetsTablesAndNoBar) {
  const Outcome outcome = run("a");
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(outcome.out,
              AllOf(ContainsRegex("256 particles.*step +temperature.*conserved.*\n +0 +1.440000 "
                                  "+-6.7733.*\n +100 .*kernel +calls.*million atom-steps/s"),
                    HasSubstr("state hash: " + record("a")["state_hash"].get<std::string>()),
                    Not(HasSubstr("\r"))));
  const Outcome quiet = run("b", {"--quiet"});
  EXPECT_EQ(quiet.out + quiet.err, "");
}

TEST_F(Terminal, ATerminalGetsABarThatFitsAndIsErased) {
  int master = 0;
  int slave = 0;
  const winsize size{24, 72, 0, 0};
  ASSERT_EQ(openpty(&master, &slave, nullptr, nullptr, &size), 0);
  Process process(run_command("a", {}), temp_directory.path(), [&] {
    dup2(slave, STDOUT_FILENO);
    dup2(slave, STDERR_FILENO);
  });
  close(slave);
  std::string screen_text;
  for (char c = 0; read(master, &c, 1) == 1;) screen_text += c;
  close(master);
  EXPECT_EQ(process.wait().code, 0);
  EXPECT_THAT(screen_text, ContainsRegex("\\[#+ +\\] +[0-9]+%  step [0-9]+ of 100, [0-9:]+ left"));
  const std::vector<std::string> segments = split_text(screen_text, '\r');
  for (std::size_t i = 0; i < segments.size(); ++i) {
    if (segments[i].find("%  ") == std::string::npos) continue;
    EXPECT_LT(segments[i].size(), size.ws_col + 3);
    EXPECT_THAT(segments.at(i + 1), ::testing::StartsWith("\x1b[K"));
  }
}

TEST_F(Terminal, AClosedPipeOrStdoutLosesNothing) {
  ASSERT_TRUE(exits(0, run("a")));
  EXPECT_TRUE(exits(0, execute(run_command("b", {}), [] {
                      std::array<int, 2> ends{};
                      if (pipe(ends.data()) != 0) _exit(1);
                      dup2(ends[1], STDOUT_FILENO);
                      close(ends[0]);
                    })));
  EXPECT_TRUE(exits(0, execute(run_command("c", {}), [] {
                      close(STDIN_FILENO);
                      close(STDOUT_FILENO);
                    })));
  EXPECT_EQ(files("b")["thermo.csv"], files("a")["thermo.csv"]);
  EXPECT_EQ(files("c")["thermo.csv"], files("a")["thermo.csv"]);
}

TEST_F(Record, DescribesTheRun) {
  ASSERT_TRUE(exits(0, run("a", steps(105))));
  const Json json = record("a");
  EXPECT_EQ(json["schema"], "mdmini-run/1");
  EXPECT_EQ(json["status"], "ok");
  EXPECT_EQ(json["device"]["kind"], "cpu");
  EXPECT_EQ(json["backend"]["threads"], 1);
  EXPECT_THAT(json["state_hash"], MatchesRegex("[0-9a-f]{16}"));
  EXPECT_NEAR(json["thermo"]["first"]["kinetic_energy"], 1.44 * (3 * 256 - 3) / 2, 1e-4);
  expect_keys(
      json,
      "/started /precision /device/name /build/commit /build/host_compiler /build/host_flags "
      "/versions/number_format /versions/thermo_csv /backend/skin /backend/rebuilds "
      "/backend/memory_bytes "
      "/performance/startup_seconds /performance/tuning_seconds /kernels/0/name /kernels/0/calls "
      "/kernels/0/total_ms");

  double steps = 0;
  double seconds = 0;
  for (const Json& sample : json["performance"]["samples"]) {
    steps += sample["steps"].get<double>();
    seconds += sample["seconds"].get<double>();
  }
  EXPECT_EQ(steps + json["performance"]["warmup"]["steps"].get<double>(), 105);
  EXPECT_DOUBLE_EQ(json["performance"]["atom_steps_per_s"], 256 * steps / seconds);

  const std::vector<std::string> lines = split_text(files("a")["thermo.csv"], '\n');
  ASSERT_EQ(lines.size(), 13);  // the header, 0 to 100 by tens, and 105
  const std::vector<std::string> names = split_text(lines.front(), ',');
  const std::vector<std::string> values = split_text(lines.back(), ',');
  ASSERT_EQ(values.size(), 15);
  const Json& last = json["thermo"]["last"];
  for (std::size_t i = 0; i < values.size(); ++i) {
    EXPECT_EQ(std::stod(values[i]),
              i < 7 || i > 12 ? last.at(names[i]) : last["pressure_tensor"][i - 7])
        << names[i];
  }
}

TEST_F(Record, ItsConfigRepeatsTheRun) {
  ASSERT_TRUE(exits(
      0, run("a", set("integrate.thermostat={kind: langevin, kT: 0.9}") + set("system.seed=7"))));
  temp_directory.write("small.yaml", record("a")["config"].dump());
  ASSERT_TRUE(exits(0, run("b")));
  EXPECT_EQ(record("b")["state_hash"], record("a")["state_hash"]);
}

TEST_F(Record, SurvivesTextThatIsNotUtf8) {
  fs::rename(temp_directory / "small.yaml", temp_directory / "caf\xE9.yaml");
  ASSERT_TRUE(
      exits(0, mdmini({"run", "caf\xE9.yaml", "--device", "cpu", "--out", "d\xE9j\xE0 vu"})));
  EXPECT_EQ(record("d\xE9j\xE0 vu")["config_name"], "caf\uFFFD.yaml");
}

TEST_F(Record, AnUnstableRunExitsWith4AndHasNoThroughput) {
  const Outcome outcome = run("a", set("integrate.dt=0.2"));
  EXPECT_TRUE(exits(4, outcome, "particle"));
  EXPECT_THAT(outcome.out, Not(HasSubstr("throughput")));
  const Json json = record("a");
  EXPECT_EQ(json["status"], "unstable");
  EXPECT_THAT(json["error"], HasSubstr("step"));
  EXPECT_FALSE(json["performance"].contains("atom_steps_per_s") || json.contains("state_hash"));
}

TEST_F(Record, AnUnstableStartReplacesAnEarlierOne) {
  ASSERT_TRUE(exits(0, run("a")));
  write_pair(0.3);
  EXPECT_TRUE(exits(4, run("a", kForce + kPair), "step 0"));
  EXPECT_EQ(record("a")["status"], "unstable");
  EXPECT_FALSE(fs::exists(temp_directory / "a/checkpoint.h5"));
}

TEST_F(Record, ZeroStepsEvaluateAnyFiniteEnergy) {
  for (const char* device : {"cpu", "gpu"}) {
    if (device[0] == 'g' && !has_gpu()) continue;
    for (const char* precision : {"fixed", "single", "double"}) {
      for (const double r : {0.62, 0.3, 0.1, 1e-6}) {
        SCOPED_TRACE(fmt::format("{} {} {}", device, precision, r));
        write_pair(r);
        ASSERT_TRUE(exits(
            0, run("a",
                   kForce + kPair + steps(0) + set(fmt::format("compute.precision={}", precision)),
                   device)));
        const Json row = record("a")["thermo"]["first"];
        const double energy = 4 * (std::pow(r, -12) - std::pow(r, -6));
        EXPECT_NEAR(row["potential_energy"], energy, 1e-4 * energy);
        EXPECT_NEAR(row["kinetic_energy"], 1, 1e-6);
        EXPECT_NEAR(row["pressure_tensor"][3], 2.0 / 1000, 1e-8);
      }
    }
  }
  write_pair(0);
  EXPECT_TRUE(exits(4, run("a", kForce + kPair + steps(0)), "overlaps"));
}

TEST_F(Record, ATypeNameWithANulIsRefused) {
  EXPECT_TRUE(exits(2, run("a", set(R"(pair.params.0.types=["A\0", "A\0"])")), "zero byte"));
  EXPECT_TRUE(exits(2, run("a", set(R"(system.fractions={"A\0": 1})")), "zero byte"));
  temp_directory.write("pair.xyz", "1\nLattice=\"9 0 0 0 9 0 0 0 9\"" + std::string(5000, ' ') +
                                       std::string("\nA\0B 0 0 0\n", 11));
  EXPECT_TRUE(exits(2, run("a", kPair), "NUL"));
}

TEST_F(Record, DescribesAGpu) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  const Outcome outcome = run("a", set("system.lattice.cells=12"), "gpu:0");
  ASSERT_TRUE(exits(0, outcome));
  EXPECT_THAT(outcome.out, ContainsRegex("registers +spills.*occupancy"));
  const Json json = record("a");
  EXPECT_EQ(json["device"]["kind"], "gpu");
  EXPECT_EQ(json["backend"]["kernel_set"], "tiled");
  expect_keys(json,
              "/device/driver /device/driver_cuda /device/code /device/max_sm_clock_mhz "
              "/build/cuda/toolkit /build/cuda/host_compiler "
              "/build/cuda/cub /build/cuda/flags /build/cuda/sass_targets /build/cuda/ptx_targets");
  const Json max_register_kernel = *std::max_element(
      json["kernels"].begin(), json["kernels"].end(), [](const Json& a, const Json& b) {
        return a.value("registers", 0) < b.value("registers", 0);
      });
  EXPECT_GT(max_register_kernel.value("registers", 0), 0);
  EXPECT_GT(max_register_kernel.value("occupancy", 0.0), 0);
  if (json["device"]["code"] == "sass") {
    expect_keys(max_register_kernel, "/spill_store_bytes /spill_load_bytes");
  }

  const Json launch = json["backend"]["launch"];
  ASSERT_TRUE(exits(0, run("b",
                           set("system.lattice.cells=12") + set("compute.launch=" + launch.dump()) +
                               set("compute.skin=" + json["backend"]["skin"].dump()),
                           "gpu")));
  EXPECT_EQ(record("b")["backend"]["launch"], launch);
  EXPECT_TRUE(exits(3, run("c", {}, "gpu:999"), "999"));
}

TEST_F(Directory, NumbersAreNewEvenForRunsStartedTogether) {
  fs::create_directory(temp_directory / "run-007");
  std::list<Process> runs;
  for (int i = 0; i < 6; ++i) {
    runs.emplace_back(Arguments{executable(), "run", "small.yaml", "--device", "cpu"},
                      temp_directory.path());
  }
  for (Process& process : runs) EXPECT_TRUE(exits(0, process.wait()));
  for (const char* name : {"run-008", "run-009", "run-010", "run-011", "run-012", "run-013"}) {
    EXPECT_THAT(files(name),
                ElementsAre(Key("checkpoint.h5"), Key("record.json"), Key("thermo.csv")));
  }
}

TEST_F(Directory, ForceRemovesAllResultsAndNothingElse) {
  ASSERT_TRUE(exits(0, run("deep/a", frames("gsd") + kCheckpoints)));
  temp_directory.write("deep/a/notes.txt", "user data");
  temp_directory.write("deep/a/checkpoint.h5.tmp", "left by a kill");
  ASSERT_TRUE(exits(0, run("deep/a", kForce + steps(0))));
  EXPECT_THAT(files("deep/a"), ElementsAre(Key("checkpoint.h5"), Key("notes.txt"),
                                           Key("record.json"), Key("thermo.csv")));
  EXPECT_EQ(record("deep/a")["last_step"], 0);
  // The old record is removed even if the new one cannot be written.
  EXPECT_TRUE(exits(3, execute(run_command("deep/a", kForce), limit(RLIMIT_FSIZE, 100))));
  EXPECT_THAT(files("deep/a"), ElementsAre(Key("notes.txt")));
}

TEST_F(Directory, ARejectedRunPreservesResults) {
  ASSERT_TRUE(exits(0, run("a", frames("gsd") + kCheckpoints)));
  fs::create_symlink("a/trajectory.gsd", temp_directory / "link.gsd");
  const auto before = files("a");
  EXPECT_TRUE(exits(2, run("a"), "--force"));
  EXPECT_TRUE(exits(2, run("a", kForce + set("integrate.dt=0")), "integrate.dt"));
  EXPECT_TRUE(exits(2, run("a", kForce + set("system.lattice.cells=2")), "r_cut"));
  EXPECT_TRUE(exits(3, run("a", kForce, "gpu:999")));
  EXPECT_TRUE(exits(3,
                    execute(run_command("a", kForce + set("system.lattice.cells=400")),
                            limit(RLIMIT_AS, 1 << 30)),
                    "memory"));
  for (const std::string input : {"a/checkpoint.h5", "./a/../a/trajectory.gsd", "link.gsd"}) {
    EXPECT_TRUE(
        exits(2, run("a", kForce + set("system={file: " + input + "}")), "this run reads it"));
  }
  EXPECT_TRUE(files("a") == before);
}

TEST_F(Directory, AnyOneResultFileIsProtected) {
  for (const char* name :
       {"record.json", "thermo.csv", "trajectory.h5md", "trajectory.gsd", "checkpoint.h5"}) {
    const fs::path file = temp_directory.write(name, "from another program");
    EXPECT_TRUE(exits(2, run("."), name));
    EXPECT_TRUE(exits(2, run(".", kResume)));
    EXPECT_EQ(contents(file), "from another program");
    fs::remove(file);
  }
  EXPECT_TRUE(exits(0, run(".")));
}

TEST_F(Directory, IsLockedDuringARun) {
  Process first(run_command("a", kEndless), temp_directory.path());
  wait_for_rows(first, "a", 1);
  for (const Arguments& option : {Arguments{}, kForce, kResume}) {
    EXPECT_TRUE(exits(2, run("a", option), "another mdmini run"));
  }
  first.signal(SIGKILL);
  first.wait();
  EXPECT_TRUE(exits(0, run("a", kForce)));
  EXPECT_THAT(files("a"), ElementsAre(Key("checkpoint.h5"), Key("record.json"), Key("thermo.csv")));
}

}  // namespace
}  // namespace mdmini::testing
