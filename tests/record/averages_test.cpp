#include "record/averages.hpp"

#include <gmock/gmock.h>

#include <random>

#include "record/json.hpp"
#include "record/thermo_log.hpp"
#include "tests/support/scratch.hpp"

namespace mdmini::testing {
namespace {

class Averaging : public ::testing::Test {
 protected:
  /// Appends a segment of `row_count` rows, 10 steps apart, with `get_value(index)` as the
  /// pressure.
  void add_segment(int row_count, const std::function<double(int)>& get_value) {
    for (int index = 0; index < row_count; ++index, step += 10) {
      log.append({.step = step,
                  .pressure = get_value(index),
                  .volume = 300,
                  .segment = int(segments.size())});
    }
    segments.push_back({.name = "segment"});
  }

  /// An AR(1) process with mean 5 and unit variance, which starts 10 standard deviations above it.
  void add_autoregressive_segment(int row_count, double correlation, std::uint64_t seed) {
    std::mt19937_64 random(seed);
    std::normal_distribution<double> noise(0, std::sqrt(1 - correlation * correlation));
    double deviation = 10;
    add_segment(row_count, [&](int /*index*/) {
      return 5 + std::exchange(deviation, correlation * deviation + noise(random));
    });
  }

  void compute_averages() {
    log.flush();
    add_averages(directory / "thermo.csv", 100, segments);
  }

  TemporaryDirectory directory;
  ThermoLog log{directory / "thermo.csv", 0};
  std::vector<SegmentResult> segments;
  std::int64_t step = 0;
};

class Coverage : public Averaging, public ::testing::WithParamInterface<std::pair<int, double>> {};

TEST_P(Coverage, IntervalsCoverTheMeanAndMatchTheExactError) {
  const auto [row_count, correlation] = GetParam();
  for (int seed = 0; seed < 100; ++seed) add_autoregressive_segment(row_count, correlation, seed);
  compute_averages();
  int covered_count = 0;
  double mean_ratio = 0;
  for (const SegmentResult& segment : segments) {
    const Averages& averages = segment.averages.value();
    if (std::abs(averages.pressure.mean - 5) <= 1.96 * averages.pressure.error) ++covered_count;
    const double exact_error =
        std::sqrt((1 + correlation) / (1 - correlation) / double(averages.row_count));
    mean_ratio += averages.pressure.error / exact_error / 100;
    EXPECT_GT(averages.discarded_row_count, 0);
  }
  RecordProperty("covered", covered_count);
  RecordProperty("ratio", std::to_string(mean_ratio));
  EXPECT_GE(covered_count, 85);
  EXPECT_NEAR(mean_ratio, 1, 0.25);
}

INSTANTIATE_TEST_SUITE_P(Series, Coverage,
                         ::testing::Values(std::pair(100, 0.0), std::pair(200, 0.5),
                                           std::pair(300, 0.8), std::pair(300, 0.9),
                                           std::pair(2500, 0.97)));

TEST_F(Averaging, BlocksKeepTheExactMeanOfTheRowsAfterTheTransient) {
  // 9,003 rows make blocks of 8, and an incomplete one.
  add_segment(9003, [](int index) { return index < 797 ? 100 : index < 9000 ? index % 2 : 7; });
  compute_averages();
  const Averages& averages = segments[0].averages.value();
  EXPECT_EQ(averages.first_step, 8000);
  EXPECT_EQ(averages.discarded_row_count, 800);
  EXPECT_EQ(averages.row_count, 8203);
  EXPECT_NEAR(averages.pressure.mean, (4100 + 21) / 8203.0, 1e-12);
  EXPECT_EQ(averages.density.mean, 100 / 300.0);
  EXPECT_EQ(averages.density.error, 0);
}

TEST_F(Averaging, ShortSeriesAndUnfinishedTransientsAreMarked) {
  add_autoregressive_segment(1000, 0.5, 1);
  add_autoregressive_segment(200, 0.99, 1);
  add_segment(1000, [](int index) { return index; });
  add_segment(1, [](int /*index*/) { return 3; });
  compute_averages();
  for (std::size_t i = 0; i < segments.size(); ++i)
    EXPECT_EQ(segments[i].averages.value().is_too_short, i > 0) << i;
  EXPECT_EQ(segments[3].averages->pressure.mean, 3);
  EXPECT_TRUE(std::isnan(segments[3].averages->pressure.error));
}

TEST_F(Averaging, ARampHasOnlyMeansAndAMinimizationNoneInTheRecord) {
  add_segment(20, [](int /*index*/) { return 1e30; });
  add_segment(101, [](int index) { return index; });
  add_segment(0, nullptr);
  segments[0].converged = false;
  segments[1].has_ramp = true;
  compute_averages();
  StoredRecord record;
  record.status = "ok";
  record.result.segments = segments;
  const Json json = parse_json(dump_json(encode_json(record)));
  EXPECT_EQ(
      json["segments"][0],
      parse_json(R"({"name": "segment", "first_step": 0, "last_step": 0, "converged": false})"));
  EXPECT_EQ(json["segments"][1]["ramp"], true);
  EXPECT_EQ(json["segments"][1]["averages"]["first_step"], 200);
  EXPECT_EQ(json["segments"][1]["averages"]["pressure"],
            parse_json(R"({"mean": 50, "error": null})"));
  EXPECT_FALSE(json["segments"][2].contains("averages"));
  EXPECT_EQ(parse_json(dump_json(encode_json(read_record(json))))["segments"], json["segments"]);
}

}  // namespace
}  // namespace mdmini::testing
