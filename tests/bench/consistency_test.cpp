// `mdmini verify` on results that contradict themselves, and have valid checksums.
#include <random>

#include "perf/bench/verify.hpp"
#include "tests/bench/gpu_result.hpp"

namespace mdmini::testing {
namespace {

namespace bench = perf::bench;

class Consistency : public GpuResult {
 protected:
  void shift_start_times(std::size_t first_index, std::time_t seconds) {
    edit_records([&](std::vector<Json>& all) {
      for (std::size_t i = first_index; i < all.size(); ++i) {
        all[i]["started"] =
            format_utc_time(std::time_t(bench::parse_utc_time(all[i]["started"])) + seconds);
      }
    });
  }
};

TEST_F(Consistency, RecordsSplicedFromAnEarlierOrLaterSuiteAreVoid) {
  shift_start_times(20, 29);
  EXPECT_TRUE(is_void("melt/10/fixed/tiled, round 3: started is at least 18 s too late"));
  shift_start_times(20, -29);
  EXPECT_TRUE(is_void("s too early for the started and wall_seconds of the earlier records"));
  edit_records([](std::vector<Json>& all) { all[5]["bench"]["run_id"] = "0123456789abcdef"; });
  EXPECT_TRUE(is_void("belongs to another result"));
  edit_records([](std::vector<Json>& all) { all[5]["config"]["compute"]["skin"] = 0.3; });
  EXPECT_TRUE(is_void("it ran with --set \"compute.skin=0.3\""));
}

TEST_F(Consistency, OneRoundCopiedIntoAllIsVoid) {
  edit_records([](std::vector<Json>& all) {
    for (int i = 10; i < 30; ++i) {
      for (const char* key : {"performance", "kernels"}) all[i][key] = all[i % 10][key];
    }
  });
  EXPECT_TRUE(is_void("round 2: its times are a copy of those of melt/10/fixed/tiled, round 1"));
}

TEST_F(Consistency, ABuildOrDateThatTheRecordsContradictIsVoid) {
  edit_records([](std::vector<Json>& all) { all[7]["build"]["cuda"]["toolkit"] = "12.0"; });
  EXPECT_TRUE(is_void("build/cuda/toolkit is \"12.0\", and the disclosure has \"13.0.88\""));
  edit_claims([](Json& claims) { claims["disclosure"]["build"]["commit"] = "abc"; });
  EXPECT_TRUE(is_void("build/commit is \"528c2924fcdd\""));
  for (const char* date : {"2027-01-04T13:13:05Z", "2027-01-04T12:00:00Z"}) {
    edit_claims([&](Json& claims) { claims["disclosure"]["started"] = date; });
    EXPECT_TRUE(is_void("for disclosure.started"));
  }
  edit_claims([](Json& claims) { claims["disclosure"].erase("started"); });
  EXPECT_TRUE(is_void("expected a UTC timestamp"));
}

TEST_F(Consistency, TimesThatWallSecondsContradictsAreVoid) {
  for (const std::size_t index : {0, 13, 29}) {
    edit_records([&](std::vector<Json>& all) { scale_samples(all[index], 0.01); });
    EXPECT_TRUE(is_void("times as fast as the warmup"));
  }
  edit_records([](std::vector<Json>& all) {
    for (Json& record : all) {
      scale_samples(record, 0.01);
      Json& warmup = record["performance"]["warmup"]["seconds"];
      warmup = double(warmup) / 100;
    }
  });
  EXPECT_TRUE(is_void("of wall_seconds unexplained"));
  edit_records([](std::vector<Json>& all) { all[3]["performance"]["wall_seconds"] = 1.0; });
  EXPECT_TRUE(is_void("wall_seconds is 1.000000, and its parts add up to 1.29"));
  edit_records([](std::vector<Json>& all) { all[3]["kernels"] = Json::array(); });
  EXPECT_TRUE(is_void("its kernels took 0 s"));
}

TEST_F(Consistency, StallsAndTruncatedTimestampsRaiseNoAlarm) {
  std::mt19937 random(5);
  std::uniform_real_distribution<double> uniform;
  for (int trial = 0; trial < 200; ++trial) {
    const double suite_start_time = 1e9 + uniform(random);
    double now = suite_start_time + 60 * uniform(random);
    std::vector<bench::RunTiming> runs(100);
    for (bench::RunTiming& run : runs) {
      run.start_time = std::floor(now);
      run.wall_seconds = std::pow(10, 5 * uniform(random) - 3);
      now += run.wall_seconds + std::pow(10, 4 * uniform(random) - 3);
    }
    EXPECT_NO_THROW(bench::check_timeline(std::floor(suite_start_time), runs));
    runs[random() % 99].wall_seconds += 13;  // the longest idle time, truncation and tolerance
    EXPECT_THROW(bench::check_timeline(std::floor(suite_start_time), runs), InputError);
  }
}

TEST_F(Consistency, EnergyMustAgreeWithThePowerReadings) {
  write_gpu_result("offer", "GPU-1");
  const bench::Result result = bench::verify(temp_directory / "offer");
  ASSERT_THAT(result.problems, ElementsAre());
  const bench::CaseResult& large = result.cases.back();
  EXPECT_NEAR(large.joules_per_atom_step.value() * large.atom_steps_per_s, 600, 1e-9);
  for (const auto& [pointer, value, cause] :
       {std::tuple{"/gpu_state/energy/joules", Json(36), "gives 60 W"},
        {"/gpu_state/energy/joules", Json(3600), "gives 6000 W"},
        {"/gpu_state/energy/seconds", Json(6), "covers 6 s"},
        {"/gpu_state/power_w", Json(), "no power_w"}}) {
    write_gpu_result("offer", "GPU-1");
    edit_records([&](std::vector<Json>& all) { all.back()[Json::json_pointer(pointer)] = value; });
    EXPECT_TRUE(is_void(cause));
  }
}

TEST_F(Consistency, AReplicaSpreadOfOneFp32RoundingIsVoid) {
  edit_records([](std::vector<Json>& all) { all.back()["bench"]["replica_spread"] = 6e-8; });
  EXPECT_TRUE(is_void("the spread of the replicas"));
}

TEST_F(Consistency, EveryFigureOfBenchJsonMustFollowFromTheRecords) {
  for (const std::string key : {"scores/fixed/low", "cases/3/atom_steps_per_s",
                                "cases/11/joules_per_atom_step", "health/readings/most_power_w"}) {
    edit_claims([&](Json& claims) { claims[Json::json_pointer("/" + key)] = 7; });
    EXPECT_TRUE(is_void("bench.json claims " + key + " = 7"));
  }
}

TEST_F(Consistency, ASoakNeedsItsRounds) {
  const std::string line = bench::to_json_line({30, 1e6, {}});
  temp_directory.write("offer/soak.jsonl", line);
  EXPECT_TRUE(is_void("claims no soak"));
  const auto write_soak = [&](const std::string& lines) {
    temp_directory.write("offer/soak.jsonl", lines);
    edit_claims([](Json& claims) { claims["soak_seconds"] = 3600; });
  };
  write_soak(line + line);
  EXPECT_TRUE(is_void("soak.jsonl:2: seconds is not greater"));
  write_soak(line);
  EXPECT_THAT(mdmini({"verify", "offer"}).out, HasSubstr("ended early, after 30 of 3600 s"));
  edit_claims([](Json& claims) { claims["fleet"] = {{"rank", 0}, {"ranks", 1}, {"host", "a"}}; });
  fs::create_directory(temp_directory / "fleet");
  fs::rename(temp_directory / "offer", temp_directory / "fleet/rank-00000");
  const Outcome outcome = mdmini({"verify", "fleet"});
  EXPECT_TRUE(exits(1, outcome));
  EXPECT_THAT(outcome.out, HasSubstr("incomplete soak"));
}

}  // namespace
}  // namespace mdmini::testing
