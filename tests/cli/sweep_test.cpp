#include <csignal>
#include <random>

#include "sim/variation.hpp"
#include "tests/cli/fixture.hpp"

namespace mdmini::testing {
namespace {

Strings list_values(const std::string& text) {
  Strings values;
  for (const Strings& combination : expand_variations({"k=" + text}))
    values.push_back(combination.at(0).substr(2));
  return values;
}

TEST(Variation, RangesAreExactDecimals) {
  EXPECT_THAT(list_values("-1..1, 7"), ElementsAre("-1", "0", "1", "7"));
  EXPECT_THAT(list_values("0.1..0.45:0.1"), ElementsAre("0.1", "0.2", "0.3", "0.4"));
  EXPECT_THAT(list_values("18446744073709551614..18446744073709551615"),
              ElementsAre("18446744073709551614", "18446744073709551615"));
  EXPECT_THAT(expand_variations({"a=1,2", "b=x,y"}),
              ElementsAre(Strings{"a=1", "b=x"}, Strings{"a=1", "b=y"}, Strings{"a=2", "b=x"},
                          Strings{"a=2", "b=y"}));
}

TEST(Variation, SplittingInvertsJoining) {
  Strings values{"[2.0, 0.5]",    "{kind: bussi, kT: [1, 2]}",
                 "'a,b'",         "'it''s,'",
                 R"("\",[")",     "../a.gsd",
                 "[[1, 2], ']']", "it's.gsd",
                 "null",          "a=b"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    std::ranges::shuffle(values, random);
    EXPECT_EQ(list_values(fmt::to_string(fmt::join(values, trial % 2 == 0 ? "," : " , "))), values);
  }
}

TEST(Variation, BadArgumentsNameTheirCause) {
  for (const auto& [arguments, cause] : std::vector<std::pair<Strings, std::string>>{
           {{"a"}, "expected KEY="},
           {{"a=1,,2"}, "a value is empty"},
           {{"a=[1,2"}, "unmatched"},
           {{"a=1],[2"}, "unmatched"},
           {{"a=3..1"}, "FIRST <= LAST"},
           {{"a=1..3:0"}, "STEP > 0"},
           {{"a=0.5..0.7"}, "needs a step"},
           {{"a=1..3,2.0"}, "the value 2.0 is repeated"},
           {{"a.b=1", "a=2"}, "the earlier --vary a.b"},
           {{"a=1..10000000000000000000"}, "at most 10000 combinations"},
           {{"a=1..100", "b=0..100"}, "at most 10000 combinations"}}) {
    EXPECT_THAT([&] { expand_variations(arguments); },
                ::testing::ThrowsMessage<InputError>(HasSubstr(cause)));
  }
}

class SweepCommand : public Program {
 protected:
  static Arguments vary(const std::string& values) { return {"--vary", values}; }
  static Arguments make_command(const Arguments& options, const std::string& device = "cpu") {
    return Arguments{executable(), "sweep", "small.yaml", "--device", device, "--out", "s"} +
           options;
  }
  Outcome sweep(const Arguments& options) { return execute(make_command(options)); }

  /// The run's hash, rows, frames and checkpoint equal those of `mdmini run` with `options`.
  void expect_as_alone(const std::string& name, const Arguments& options) {
    ASSERT_TRUE(exits(0, run("alone", options + kForce)));
    EXPECT_EQ(record("s/" + name)["state_hash"], record("alone")["state_hash"]) << name;
    auto expected = files("alone");
    auto actual = files("s/" + name);
    expected.erase("record.json");
    actual.erase("record.json");
    EXPECT_TRUE(actual == expected) << name;
  }
  std::string read_summary() { return contents(temp_directory / "s/summary.csv"); }

  const Arguments two_jobs{"--jobs", "2"};
};

TEST_F(SweepCommand, EachRunIsAsAloneAndCompareRefusesItsTimings) {
  const Arguments common =
      frames("h5md") + kCheckpoints + set("integrate.thermostat={kind: bussi, kT: 1, tau: 0.5}");
  const Outcome outcome =
      sweep(common + vary("system.seed=1..2") + vary("integrate.thermostat.kT=0.7,[2, 1]") +
            Arguments{"--jobs", "4"});
  ASSERT_TRUE(exits(0, outcome));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("4 at a time"), HasSubstr("run-004")));
  expect_as_alone("run-002", common + set("integrate.thermostat.kT=[2, 1]"));
  expect_as_alone("run-003", common + set("system.seed=2") + set("integrate.thermostat.kT=0.7"));
  EXPECT_EQ(record("s/run-001")["device_shared_by"], 4);
  EXPECT_FALSE(record("alone").contains("device_shared_by"));
  EXPECT_TRUE(exits(2, mdmini({"compare", "s/run-003", "alone"}), "shared its device"));
  ASSERT_TRUE(exits(0, mdmini({"report", "s", "--summary", "report.csv"})));
  EXPECT_EQ(read_summary(), contents(temp_directory / "report.csv"));
}

TEST_F(SweepCommand, GpuRunsHaveTheHashesOfTheCpu) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  ASSERT_TRUE(exits(0, execute(make_command(vary("system.lattice.cells=4..12"), "gpu"))));
  for (const int cells : {4, 8, 12}) {
    ASSERT_TRUE(
        exits(0, run("alone", kForce + set(fmt::format("system.lattice.cells={}", cells)))));
    EXPECT_EQ(record(fmt::format("s/run-00{}", cells - 3))["state_hash"],
              record("alone")["state_hash"]);
  }
}

TEST_F(SweepCommand, EveryRunIsCheckedBeforeAnyFileChanges) {
  EXPECT_TRUE(
      exits(2, sweep(vary("system.lattice.cells=4,2")), "run-002 (system.lattice.cells=2)"));
  EXPECT_TRUE(exits(2, sweep(vary("system.sed=1")), "system.sed"));
  EXPECT_TRUE(exits(2, sweep(vary("system.seed=1") + set("system.seed=2")), "both --set and"));
  EXPECT_FALSE(fs::exists(temp_directory / "s"));

  ASSERT_TRUE(exits(0, run("s/run-002", steps(0))));
  EXPECT_TRUE(exits(2, sweep(vary("system.seed=1,2") + kForce), "not part of this sweep"));
  ASSERT_TRUE(exits(0, sweep(vary("system.seed=1"))));
  const auto before = files("s/run-001");
  EXPECT_TRUE(exits(2, sweep(vary("system.seed=1")), "already holds a sweep"));
  EXPECT_TRUE(exits(2, sweep(vary("integrate.dt=0.001") + kResume), "varies system.seed"));
  EXPECT_TRUE(exits(2, sweep(vary("system.seed=1") + set("integrate.dt=0.001") + kResume),
                    "in the checkpoint"));
  EXPECT_TRUE(exits(2, sweep(vary("system={file: s/run-001/checkpoint.h5}") + kForce),
                    "which this sweep writes"));
  EXPECT_TRUE(files("s/run-001") == before);
}

TEST_F(SweepCommand, ResumeKeepsEachDirectoryWhenValuesAreAdded) {
  const Arguments common = frames("h5md") + two_jobs;
  ASSERT_TRUE(exits(
      0, sweep(common + steps(30) + vary("system.seed=5,6") + vary("system.temperature=1.0"))));
  const Arguments extended =
      common + kResume + steps(60) + vary("system.temperature=1") + vary("system.seed=4..6");
  ASSERT_TRUE(exits(0, sweep(extended)));
  for (const auto& [name, seed] : {std::pair{"run-001", "5"}, {"run-003", "4"}}) {
    expect_as_alone(name, frames("h5md") + steps(60) + set("system.temperature=1") +
                              set(std::string("system.seed=") + seed));
  }
  EXPECT_EQ(record("s/run-002")["first_step"], 30);
  const auto before = files("s/run-002");
  EXPECT_THAT(sweep(extended).out, HasSubstr("0 to do"));
  EXPECT_TRUE(files("s/run-002") == before);

  temp_directory.write("s/run-002/notes.txt", "kept");
  ASSERT_TRUE(exits(0, sweep(kForce + steps(0) + vary("system.seed=9"))));
  EXPECT_EQ(record("s/run-001")["config"]["system"]["seed"], 9);
  EXPECT_THAT(files("s/run-002"), ElementsAre(Key("notes.txt")));
  EXPECT_FALSE(fs::exists(temp_directory / "s/run-003"));
}

TEST_F(SweepCommand, AnUnstableRunOnlySetsTheExitCode) {
  const Arguments options = vary("integrate.dt=0.5,0.005") + Arguments{"--jobs", "1"};
  for (const Arguments& more : {Arguments{}, kResume}) {
    EXPECT_TRUE(exits(4, sweep(options + more), "run-001 (integrate.dt=0.5): "));
    EXPECT_EQ(record("s/run-002")["status"], "ok");
    EXPECT_THAT(read_summary(), HasSubstr("unstable"));
  }
}

TEST_F(SweepCommand, ASignalStopsEveryRunAndResumeFinishesThem) {
  const Arguments options = vary("system.seed=1..3") + two_jobs;
  Process process(make_command(options + kEndless), temp_directory.path());
  for (const char* name : {"s/run-001", "s/run-002"}) wait_for_rows(process, name, 2);
  EXPECT_TRUE(exits(2, sweep(options + kResume), "another mdmini run"));
  process.signal(SIGTERM);
  ASSERT_TRUE(exits(5, process.wait(), "3 of 3 runs did not finish: stopped by SIGTERM"));
  EXPECT_THAT(read_summary(), AllOf(HasSubstr("stopped"), HasSubstr("pending")));
  const Arguments length = steps(10 + std::max(record("s/run-001").value("last_step", 0),
                                               record("s/run-002").value("last_step", 0)));
  ASSERT_TRUE(exits(0, sweep(options + length + kResume)));
  expect_as_alone("run-002", length + set("system.seed=2"));
  EXPECT_EQ(record("s/run-003")["status"], "ok");
}

TEST_F(SweepCommand, ConcurrencyFitsTheLimitOnOpenFiles) {
  const Arguments options =
      vary("system.seed=1..12") + frames("gsd") + steps(15) + Arguments{"--jobs", "12"};
  ASSERT_TRUE(exits(0, execute(make_command(options), limit(RLIMIT_NOFILE, 32))));
  EXPECT_LE(record("s/run-012").value("device_shared_by", 1), 4);
}

}  // namespace
}  // namespace mdmini::testing
