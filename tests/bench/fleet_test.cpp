// Synthetic fleets.
#include "perf/bench/fleet.hpp"

#include <fmt/format.h>

#include <csignal>
#include <random>

#include "perf/bench/verify.hpp"
#include "tests/bench/result_fixture.hpp"

namespace mdmini::testing {
namespace {

namespace bench = perf::bench;
using ::testing::StartsWith;

class Fleet : public BenchResultFixture {
 protected:
  /// Writes only bench.json, for `read_claims`.
  void write_gpu_rank(int rank, int ranks, double speed,
                      const std::function<void(Json&)>& change = {}) {
    Json claims = json("offer/bench.json");
    claims["fleet"] = {{"rank", rank}, {"ranks", ranks}, {"host", fmt::format("node{}", rank / 4)}};
    claims["disclosure"]["device"] = {{"kind", "gpu"},
                                      {"name", "X1"},
                                      {"index", rank % 4},
                                      {"uuid", fmt::format("GPU-{}", rank)}};
    for (Json& one : claims["cases"]) one["atom_steps_per_s"] = 4e9 * speed;
    for (Json& one : claims["scores"]) one["atom_steps_per_s"] = 1e9 * speed;
    if (change) change(claims);
    const std::string directory = "fleet/" + bench::get_rank_directory(rank);
    fs::create_directories(temp_directory / directory);
    temp_directory.write(directory + "/bench.json", claims.dump());
  }

  /// Two complete CPU ranks.
  void write_cpu_fleet(const std::function<void(Json&)>& change = [](Json&) {}) {
    for (const int rank : {0, 1}) {
      const std::string directory = "fleet/" + bench::get_rank_directory(rank);
      copy_version1(directory);
      edit_claims(
          [&](Json& claims) {
            claims["fleet"] = {{"rank", rank}, {"ranks", 2}, {"host", "node0"}};
            change(claims);
          },
          directory);
    }
  }

  void expect_verdict(int code, const std::string& text) {
    const Outcome verified = mdmini({"verify", "fleet"});
    EXPECT_TRUE(exits(code, verified));
    EXPECT_THAT(verified.out, HasSubstr(text));
    EXPECT_TRUE(exits(code, mdmini({"report", "fleet", "--force"})));
    EXPECT_THAT(contents(temp_directory / "report.html"), HasSubstr(text));
  }

  /// Writes `script` as srun, and returns the command that runs the Slurm example with it.
  Arguments mock_srun(const std::string& script) {
    fs::permissions(temp_directory.write("srun", "#!/bin/sh\n" + script), fs::perms::owner_all);
    return {"/usr/bin/env", "PATH=.:/usr/bin:/bin", "MDMINI=" + executable().string(),
            fs::absolute("docs/slurm/fleet.sh")};
  }

  std::vector<std::string> list_findings() {
    std::vector<std::string> lines;
    for (const auto& one :
         bench::verify_fleet(temp_directory / "fleet", 0.03, bench::read_claims).findings) {
      lines.push_back(
          fmt::format("{}-{}|{}|{}|{}", one.first, one.last, one.host, one.device, one.message));
    }
    return lines;
  }
};

TEST_F(Fleet, OnlySlowAndVoidRanksAreReportedAtAnyIndex) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 5; ++trial) {
    const int ranks = 10 + int(random() % 90);
    const int slow = int(random() % (ranks / 2));
    const int wrong = slow + 1 + int(random() % (ranks / 2));
    fs::remove_all(temp_directory / "fleet");
    std::normal_distribution<double> noise(1, 0.005);
    for (int rank = 0; rank < ranks; ++rank)
      write_gpu_rank(rank, ranks, rank == slow ? 0.95 : noise(random));
    write_gpu_rank(wrong, ranks, 1, [](Json& claims) { claims["problems"] = {"wrong hash"}; });
    const auto get_prefix = [](int rank) {
      return fmt::format("{0}-{0}|node{1}|X1, GPU {2}, GPU-{0}|", rank, rank / 4, rank % 4);
    };
    EXPECT_THAT(list_findings(), ElementsAre(StartsWith(get_prefix(slow) + "slow: "),
                                             get_prefix(wrong) + "void: wrong hash"));
  }
}

TEST_F(Fleet, EachCauseOfAnUntestedGpuIsReported) {
  for (const int rank : {1, 2, 3}) write_gpu_rank(rank, 12, 1);
  write_gpu_rank(4, 12, 1, [](Json& claims) { claims["status"] = "running"; });
  write_gpu_rank(5, 12, 1, [](Json& claims) { claims["disclosure"]["device"]["uuid"] = "GPU-1"; });
  write_gpu_rank(6, 12, 0.01, [](Json& claims) {
    claims["disclosure"]["device"] = {{"kind", "cpu"}, {"name", "C"}};
  });
  write_gpu_rank(7, 12, 1, [](Json& claims) { claims["fleet"]["rank"] = 1; });
  fs::create_directory_symlink("rank-00001", temp_directory / "fleet/rank-00008");
  write_gpu_rank(9, 12, 1, [](Json& claims) {
    claims["soak_drift"] = {{"log_ratio", std::log(0.9)}, {"margin", 0.01}};
    claims["health"]["throttle_reasons"] = {"sw_thermal"};
  });
  EXPECT_THAT(
      list_findings(),
      ElementsAre("0-0|unknown||never reported", "4-4|node1|X1, GPU 0, GPU-4|never finished",
                  HasSubstr("shares its GPU with rank 1"), HasSubstr("ran on the CPU"),
                  HasSubstr("not the result of this rank"), HasSubstr("is a link"),
                  HasSubstr("slowed by 10.0% in the soak (throttled: sw_thermal)"),
                  "10-11|unknown; after node2||never reported"));
}

TEST_F(Fleet, EachModelHasItsOwnMedianAndSlowMemoryShowsInTheLargeCase) {
  for (int rank = 0; rank < 8; ++rank) {
    write_gpu_rank(rank, 8, rank < 5 ? 1 : 0.5, [&](Json& claims) {
      if (rank >= 5) claims["disclosure"]["device"]["name"] = "X0";
      if (rank == 2) claims["cases"].back()["atom_steps_per_s"] = 3.6e9;
    });
  }
  EXPECT_THAT(list_findings(),
              ElementsAre(HasSubstr("10.0% below the median, in double, 32000 atoms")));
}

TEST_F(Fleet, ReportAndVerifyBothVerifyEachRankFromItsRecords) {
  write_cpu_fleet();
  expect_verdict(0, "PASSED: all 2 ranks ran on the CPU, so no GPU was tested");
  edit_records([](std::vector<Json>& all) { all[0]["state_hash"] = "0"; }, "fleet/rank-00001");
  expect_verdict(1, "wrong hash");
  fs::copy(temp_directory / "offer",
           temp_directory / "fleet");  // a valid result's files must not hide the ranks
  expect_verdict(1, "FAILED: 1 of 2 ranks");
  write_cpu_fleet();
  fs::remove(temp_directory / "fleet/records.jsonl");
  expect_verdict(1, "records.jsonl is missing");
}

TEST_F(Fleet, RanksThatAllFellBackToTheCpuFail) {
  write_cpu_fleet([](Json& claims) { claims["disclosure"]["requested_device"] = "auto"; });
  expect_verdict(1, "ran on the CPU, where a GPU was expected");
  write_cpu_fleet([](Json& claims) {
    claims["disclosure"]["requested_device"] = "cpu";
    claims["disclosure"]["environment"]["LD_PRELOAD"] = "x.so";
  });
  expect_verdict(0, "in 2 of 2 ranks, LD_PRELOAD was set");
}

TEST_F(Fleet, ARankOfAnotherLaunchIsNamed) {
  for (const int rank : {0, 2, 4}) write_gpu_rank(rank, 5, 1);
  write_gpu_rank(1, 2, 1);
  write_gpu_rank(3, 5, 1, [](Json& claims) { claims["disclosure"]["build"]["commit"] = "abc"; });
  EXPECT_THAT(list_findings(), ElementsAre(HasSubstr("from another launch: 2 ranks"),
                                           HasSubstr("from another launch: 5 ranks, commit abc")));
}

TEST_F(Fleet, TheSlurmScriptReportsBeforeTheTimeLimitIfARankHangs) {
  write_cpu_fleet();
  fs::remove_all(temp_directory / "fleet/rank-00001");
  Process job(mock_srun("touch started; exec sleep 600") + Arguments{"fleet"},
              temp_directory.path());
  job.wait_until([&] { return fs::exists(temp_directory / "started"); });
  job.signal(SIGUSR1);
  EXPECT_TRUE(exits(1, job.wait()));
  EXPECT_THAT(contents(temp_directory / "fleet/report.html"), HasSubstr("FAILED: 1 of 2 ranks"));
}

TEST_F(Fleet, TheSlurmScriptGivesEachTaskADirectoryAndFailsWithTheFleet) {
  // Without --wait=0, srun may end the other ranks after the first has exited.
  const Outcome outcome = execute(mock_srun(R"(ranks=0
while [ "${1#--}" != "$1" ]; do [ "$1" = --wait=0 ] && ranks="0 2"; shift; done
export SLURM_STEP_NUM_TASKS=3 SLURM_LOCALID=0
for rank in $ranks; do SLURM_PROCID=$rank "$@"; done
)") + Arguments{"a b", "--device", "gpu:999"});
  EXPECT_TRUE(exits(1, outcome));
  EXPECT_EQ(json("a b/rank-00002/bench.json")["fleet"]["ranks"], 3);
  EXPECT_THAT(contents(temp_directory / "a b/report.html"),
              AllOf(HasSubstr("FAILED: 3 of 3 ranks"), HasSubstr("never reported")));
}

}  // namespace
}  // namespace mdmini::testing
