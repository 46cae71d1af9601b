// `mdmini bench` as a user calls it.
#include <csignal>

#include "tests/bench/result_fixture.hpp"
#include "util/process.hpp"

namespace mdmini::testing {
namespace {

class Bench : public BenchResultFixture {
 protected:
  Arguments make_quick_command(const std::string& device, const fs::path& program = executable()) {
    return {program, "bench", "--quick", "--device", device, "--out", temp_directory / "out"};
  }
};

TEST_F(Bench, ASoakResultVerifiesAndHasNoPrivateData) {
  const Arguments environment{"/usr/bin/env",        "USER=private",
                              "HOME=/home/private",  "TOKEN=private",
                              "OMP_PROC_BIND=false", "CUDA_MODULE_LOADING=/private/x"};
  const Outcome outcome =
      execute(environment + make_quick_command("cpu") +
              Arguments{"--soak", "0.1s", "--class", "ported", "--set", "compute.skin=0.35"});
  ASSERT_TRUE(exits(0, outcome)) << outcome.out;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("Soak: 2 rounds"), HasSubstr("No hash changed")));
  EXPECT_THAT(files("out"), ElementsAre(Key("SHA256SUMS"), Key("bench.json"), Key("records.jsonl"),
                                        Key("soak.jsonl")));
  for (const auto& [name, bytes] : files("out")) {
    EXPECT_THAT(bytes,
                AllOf(Not(HasSubstr("private")), Not(HasSubstr(temp_directory.path().string()))));
  }
  EXPECT_EQ(json("out/bench.json")["disclosure"]["environment"]["OMP_PROC_BIND"], "false");
  EXPECT_TRUE(exits(0, execute({"/bin/sh", "-c", "cd out && sha256sum --check SHA256SUMS"})));
  const std::string verdict = outcome.out.substr(outcome.out.rfind("PASSED"));
  EXPECT_THAT(mdmini({"verify", "out"}).out, AllOf(HasSubstr(verdict), HasSubstr("ported")));
  EXPECT_TRUE(exits(2, execute(make_quick_command("cpu")), "already holds results"));

  const std::string sha256 = execute({"/usr/bin/env", "sha256sum", executable()}).out.substr(0, 64);
  EXPECT_THAT(mdmini({"verify", "out"}).out,
              AllOf(HasSubstr(sha256), HasSubstr("compute.skin=0.35")));
  EXPECT_EQ(read_records("out")[0]["config"]["output"]["checkpoint"], false);

  // The records account for all of their time, so a small edit shows.
  fs::copy(temp_directory / "out", temp_directory / "offer",
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  edit_records([](std::vector<Json>& all) { scale_samples(all.back(), 0.99); });
  EXPECT_TRUE(is_void("and its parts add up to"));
}

TEST_F(Bench, AWrongBuildGetsNoScoreAndASignalEndsTheSuite) {
  Process process(Arguments{"/usr/bin/env", "MDMINI_FAULT=dropped_neighbor"} +
                      make_quick_command("cpu", executable("mdmini_faulty")),
                  temp_directory.path());
  process.wait_until([&] { return contents(temp_directory / "out/records.jsonl").size() > 6000; });
  process.signal(SIGTERM);
  const Outcome outcome = process.wait();
  EXPECT_TRUE(exits(5, outcome));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("melt/10/fixed/tiled, round 1: wrong hash"),
                                 HasSubstr("melt/10/double/tiled, round 1: wrong answer"),
                                 HasSubstr("VOID: stopped by SIGTERM")));
  EXPECT_FALSE(json("out/bench.json").contains("scores"));
  EXPECT_TRUE(exits(1, mdmini({"verify", "out"})));
}

TEST_F(Bench, BadOptionsAreRejectedBeforeEarlierResultsAreRemoved) {
  const auto before = files("offer");
  for (const auto& [option, value, cause] :
       {std::tuple{"--set", "integrate.steps=10", "integrate.steps is frozen"},
        {"--set", "compute.precision=single", "compute.precision is frozen"},
        {"--set", "output.checkpoint={every: 5}", "output.checkpoint is frozen"},
        {"--soak", "30", "with its unit"},
        {"--soak", "nanh", "with its unit"},
        {"--soak", "8d", "up to 7 days"},
        {"--class", "best", "baseline, ported or optimized"},
        {"--device", "tpu", "expected auto"}}) {
    EXPECT_TRUE(exits(2, mdmini({"bench", "--out", "offer", "--force", option, value}), cause));
  }
  EXPECT_EQ(files("offer"), before);
}

TEST_F(Bench, ACudaBuildWithNoGpuFailsByDefault) {
  const std::string help = mdmini({"bench", "--help"}).out;
  EXPECT_THAT(help, AllOf(HasSubstr("compute.skin=0.4"), Not(HasSubstr("integrate.steps"))));
  ASSERT_TRUE(exits(0, run("run", steps(0))));
  if (!record("run")["build"].contains("cuda")) GTEST_SKIP() << "no CUDA in this build";
  const Arguments environment{"/usr/bin/env", "CUDA_VISIBLE_DEVICES="};
  const Arguments command{executable(), "bench", "--quick", "--out", "out"};
  EXPECT_TRUE(exits(3, execute(environment + command), "no GPU to use"));
  for (const std::string rank : {"0", "1"}) {
    execute(environment + Arguments{"PMI_RANK=" + rank, "PMI_SIZE=2", "MPI_LOCALRANKID=0"} +
            command);
  }
  const Outcome outcome = mdmini({"verify", "out"});
  EXPECT_TRUE(exits(1, outcome));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("no GPU to use"), HasSubstr("FAILED: 2 of 2 ranks")));
}

TEST_F(Bench, EachRankOfARealMpirunReports) {
  const auto mpirun = find_program("mpirun");
  if (!mpirun) GTEST_SKIP() << "no mpirun on the PATH";
  const Arguments launcher{"/usr/bin/env",
                           "OMP_NUM_THREADS=1",
                           "OMPI_ALLOW_RUN_AS_ROOT=1",
                           "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                           "OMPI_MCA_rmaps_base_oversubscribe=1",
                           "OMPI_MCA_plm_rsh_agent=",
                           *mpirun};
  // The third rank finds no such device, and the fourth is some other program.
  const Outcome outcome = execute(launcher + Arguments{"-n", "2"} + make_quick_command("cpu") +
                                  Arguments{":", "-n", "1"} + make_quick_command("gpu:999") +
                                  Arguments{":", "-n", "1", "true"});
  ASSERT_TRUE(exits(0, outcome));
  const std::string host = json("out/rank-00000/bench.json")["fleet"]["host"];
  const Outcome verified = mdmini({"verify", "out", "--slow", "90"});
  EXPECT_TRUE(exits(1, verified));
  EXPECT_THAT(verified.out, AllOf(::testing::ContainsRegex("\n2 +" + host + " +void: .*GPU"),
                                  ::testing::ContainsRegex("\n3 .* never reported"),
                                  HasSubstr("FAILED: 2 of 4 ranks")));
}

TEST_F(Bench, AGpuGetsTheAnswersOfTheCpu) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  const Outcome outcome = execute(make_quick_command("gpu"));
  ASSERT_TRUE(exits(0, outcome)) << outcome.out;
  EXPECT_EQ(read_records("out").size(), 5 * 2 * 3 * 3 + 2);
  EXPECT_TRUE(exits(0, mdmini({"verify", "out"})));
}

TEST_F(Bench, CompletionOffersCommandsAndTheirOptions) {
  const auto complete = [&](const Arguments& words) {
    return execute(Arguments{"/bin/bash", "-c",
                             R"(. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _mdmini
                                echo -n "${COMPREPLY[*]}")",
                             fs::absolute("src/cli/completion.bash"), executable()} +
                   words)
        .out;
  };
  EXPECT_EQ(complete({"v"}), "validate verify");
  EXPECT_EQ(complete({"matrix", ""}), "build run");
  EXPECT_EQ(complete({"bench", "--out", "run", "--qui"}), "--quiet --quick");
  EXPECT_EQ(complete({"run", "lj.yaml", "--device", "g"}), "gpu");
  EXPECT_EQ(complete({"run", "l"}), "");  // bash then completes file names
}

}  // namespace
}  // namespace mdmini::testing
