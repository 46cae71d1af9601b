// `mdmini verify` on a result directory: intact, edited and malformed.
#include <fmt/format.h>
#include <sys/stat.h>

#include <cmath>
#include <random>

#include "perf/bench/verify.hpp"
#include "tests/bench/result_fixture.hpp"

namespace mdmini::testing {
namespace {

class Verify : public BenchResultFixture {
 protected:
  Outcome run_verify() { return mdmini({"verify", "offer"}); }

  void edit_case(const std::string& name, const std::function<void(Json&)>& change) {
    edit_records([&](std::vector<Json>& all) {
      change(*std::find_if(all.begin(), all.end(),
                           [&](const Json& one) { return one["bench"]["case"] == name; }));
    });
  }
};

constexpr const char* kFixed = "melt/20/fixed/tiled";
constexpr const char* kDouble = "mixture/10/double/tiled";

TEST_F(Verify, TheScoreIsTheGeometricMeanOfTheRawSamplesWithStudentsInterval) {
  std::map<std::string, std::array<double, 3>> logs;  // of each round's five cases
  for (const Json& record : read_records()) {
    if (record["bench"].contains("replica_spread")) continue;
    double seconds = 0;
    for (const Json& sample : record["performance"]["samples"])
      seconds += double(sample["seconds"]);
    logs[record["precision"]].at(int(record["bench"]["round"]) - 1) +=
        std::log(double(record["n_particles"]) * 90 / seconds) / 5;
  }
  const perf::bench::Result result = perf::bench::verify(temp_directory / "offer");
  ASSERT_EQ(logs.size(), 2);
  for (const auto& [precision, x] : logs) {
    const double mean = (x[0] + x[1] + x[2]) / 3;
    const double margin =
        4.302653 * std::hypot(x[0] - mean, x[1] - mean, x[2] - mean) / std::sqrt(6);
    EXPECT_NEAR(std::log(result.scores.at(precision).value), mean, 1e-12);
    EXPECT_NEAR(std::log(result.scores.at(precision).high), mean + margin, 1e-6);
  }
  EXPECT_THAT(run_verify().out, HasSubstr("quick: not comparable with the full suite"));
}

TEST_F(Verify, AnotherOrderOfKeysAndOtherLineEndsChangeNothingButTheChecksums) {
  const std::string verdict = run_verify().out;
  std::string text;
  for (const Json& record : read_records()) text += record.dump() + "\r\n\r\n";
  temp_directory.write("offer/records.jsonl", text);
  EXPECT_THAT(run_verify().out, HasSubstr("VOID: records.jsonl has changed"));
  write_checksums();
  temp_directory.write("offer/changes.patch", "");
  EXPECT_EQ(run_verify().out, verdict);
}

TEST_F(Verify, ADifferentWorkloadVoidsTheScore) {
  edit_case(kFixed, [](Json& one) { one["config"]["pair"]["params"][0]["r_cut"] = 2.4; });
  EXPECT_TRUE(is_void("melt/20/fixed/tiled, round 1: it ran with another pair.params.0.r_cut"));
  edit_case(kDouble, [](Json& one) { one["config"]["integrate"].erase("thermostat"); });
  EXPECT_TRUE(is_void("integrate.thermostat"));
  edit_case(kDouble, [](Json& one) { one["precision"] = "single"; });
  EXPECT_TRUE(is_void("precision is \"single\""));
  edit_case(kFixed, [](Json& one) { one["n_particles"] = 64000; });
  EXPECT_TRUE(is_void("n_particles is 64000"));
  edit_case(kFixed, [](Json& one) { one["device"]["name"] = "a faster one"; });
  EXPECT_TRUE(is_void("another device"));
}

TEST_F(Verify, AWrongAnswerVoidsTheScore) {
  edit_case(kFixed, [](Json& one) { one["state_hash"] = "0123456789abcdef"; });
  EXPECT_TRUE(is_void("wrong hash: 0123456789abcdef"));
  edit_case(kDouble, [](Json& one) {
    Json& energy = one["thermo"]["last"]["potential_energy"];
    energy = double(energy) * (1 + 3e-7);
  });
  EXPECT_TRUE(is_void("wrong answer: potential_energy"));
  edit_case("melt/large/fixed/tiled", [](Json& one) { one["bench"]["replica_spread"] = 1e-9; });
  EXPECT_TRUE(is_void("the spread of the replicas"));
}

TEST_F(Verify, ANanVoidsTheScoreAsNullOrSpeltOut) {
  edit_case(kDouble, [](Json& one) { one["thermo"]["last"]["pressure"] = NAN; });
  EXPECT_TRUE(is_void("pressure is not a number"));
  std::string text = contents(temp_directory / "offer/records.jsonl");
  const std::size_t at = text.find("\"seconds\":") + 10;
  temp_directory.write("offer/records.jsonl", text.replace(at, text.find('}', at) - at, "NaN"));
  write_checksums();
  EXPECT_TRUE(is_void("records.jsonl:1: is malformed"));
}

TEST_F(Verify, AnEditedTimeVoidsTheScore) {
  const auto shorten_samples = [](Json& one) {
    for (Json& sample : one["performance"]["samples"])
      sample["seconds"] = 0.8 * double(sample["seconds"]);
  };
  edit_case(kFixed, shorten_samples);
  EXPECT_TRUE(is_void("its samples do not give the atom_steps_per_s"));
  edit_case(kFixed, [&](Json& one) {
    shorten_samples(one);
    one["performance"]["atom_steps_per_s"] = double(one["performance"]["atom_steps_per_s"]) / 0.8;
  });
  EXPECT_TRUE(is_void("its kernels took"));
  edit_case(kFixed, [](Json& one) { one["performance"]["samples"].erase(0); });
  EXPECT_TRUE(is_void("should cover 90"));
  edit_claims([](Json& claims) { claims["scores"]["double"]["atom_steps_per_s"] = 1e9; });
  EXPECT_TRUE(is_void("claims scores/double/atom_steps_per_s = 1000000000.0"));
}

TEST_F(Verify, AMissingOrDuplicatePartVoidsTheScore) {
  edit_records([](std::vector<Json>& all) { all.erase(all.begin() + 12); });
  EXPECT_TRUE(is_void("records missing: 1, first melt/20/fixed/tiled, round 2"));
  edit_records([](std::vector<Json>& all) { all.push_back(all[0]); });
  EXPECT_TRUE(is_void("has two records"));
  edit_claims([](Json& claims) { claims["suite"]["length"] = "full"; });
  EXPECT_TRUE(is_void("integrate.steps"));
  for (const std::string name : {"records.jsonl", "SHA256SUMS"}) {
    fs::remove(temp_directory / "offer" / name);
    EXPECT_TRUE(is_void(name + " is missing"));
  }
}

TEST_F(Verify, AMalformedDirectoryIsRefused) {
  EXPECT_TRUE(exits(2, mdmini({"verify", "missing"}), "missing: is no directory"));
  edit_claims([](Json& claims) { claims["suite"]["version"] = 7; });
  EXPECT_TRUE(exits(2, run_verify(), "offer/bench.json: it is of version 7 of the suite"));
  temp_directory.write("offer/bench.json", std::string(1'000'000, '['));
  EXPECT_TRUE(exits(2, run_verify(), "is nested too deeply"));
  temp_directory.write("offer/bench.json", R"({"schema": "\u001b[2J"})");
  EXPECT_TRUE(exits(2, run_verify(), "its schema is ?[2J"));
  fs::resize_file(temp_directory / "offer/bench.json", 1U << 30);
  EXPECT_TRUE(exits(2, run_verify(), "is larger than 256 MiB"));
}

TEST_F(Verify, NothingOutsideTheDirectoryIsRead) {
  // Opening a pipe that has no writer would never return.
  ASSERT_EQ(mkfifo((temp_directory / "outside").c_str(), 0600), 0);
  std::ofstream(temp_directory / "offer/SHA256SUMS", std::ios::app)
      << std::string(64, '0') << "  ../outside\n";
  EXPECT_TRUE(exits(0, run_verify()));
  for (const std::string name : {"bench.json", "records.jsonl", "SHA256SUMS"}) {
    copy_version1("offer");
    fs::remove(temp_directory / "offer" / name);
    fs::create_symlink("../outside", temp_directory / "offer" / name);
    EXPECT_TRUE(exits(2, run_verify(), name + ": is a link"));
    EXPECT_TRUE(exits(2, mdmini({"report", "offer"}), name + ": is a link"));
  }
}

TEST_F(Verify, NoMutatedValueCrashesItOrChangesAPassingScore) {
  const double expected_score =
      perf::bench::verify(temp_directory / "offer").scores.at("fixed").value;
  const std::vector<Json> invalid_values{nullptr,        -1,  0, 1e308, 4e9, "", "x", Json::array(),
                                         Json::object(), true};
  std::mt19937 random(1);
  int rejected_count = 0;
  for (int trial = 0; trial < 120; ++trial) {
    copy_version1("offer");
    std::string mutation;
    const auto mutate = [&](Json& json) {
      const Json flat = json.flatten();
      Json::json_pointer pointer(std::next(flat.begin(), long(random() % flat.size())).key());
      if (random() % 3 == 0 && !pointer.parent_pointer().empty()) pointer.pop_back();
      json[pointer] = invalid_values[random() % invalid_values.size()];
      mutation = pointer.to_string() + " = " + json[pointer].dump();
    };
    if (trial % 3 == 0) edit_claims(mutate);
    if (trial % 3 != 0) edit_records([&](auto& all) { mutate(all[random() % all.size()]); });
    try {
      const perf::bench::Result result = perf::bench::verify(temp_directory / "offer");
      if (result.has_passed())
        EXPECT_EQ(result.scores.at("fixed").value, expected_score) << mutation;
      rejected_count += int(!result.has_passed());
    } catch (const InputError&) {
      rejected_count += 1;
    }
  }
  EXPECT_GT(rejected_count, 30);
}

}  // namespace
}  // namespace mdmini::testing
