// The verdicts of `compare`, on synthetic records.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "perf/compare/compare.hpp"
#include "tests/cli/fixture.hpp"

namespace mdmini::testing {
namespace {

using perf::Verdict;

TEST(Statistics, IntervalsAreThoseOfScipy) {
  // scipy.stats.ttest_ind(log(b), log(a), equal_var=False).confidence_interval(), version 1.18
  const std::vector<double> a{10.1, 9.8, 10.3, 10.0, 9.9};
  const std::vector<double> b{10.6, 11.4, 10.2, 10.9};
  const auto expect = [](const perf::Change& change, double low, double high) {
    EXPECT_NEAR(change.estimate - change.margin, low, 1e-9);
    EXPECT_NEAR(change.estimate + change.margin, high, 1e-9);
  };
  expect(perf::estimate_change(a, b, 0.05), 0.0012886432, 0.1426476678);
  expect(perf::estimate_change(a, b, 0.001), -0.1562144459, 0.3001507570);
  expect(perf::estimate_change(a, {b[0]}, 0.05), -0.0017835559, 0.1146189362);  // equal_var=True
}

/// Sides of six processes with twelve kernels, each with noise of its own.
class Noisy : public ::testing::Test {
 protected:
  static constexpr int kTrials = 400;

  perf::SampleSet make_side(double noise, double first_kernel = 1, int sample_count = 6) {
    std::lognormal_distribution<double> scatter(0, noise);
    perf::SampleSet samples(sample_count);
    for (perf::Sample& sample : samples) {
      for (int k = 0; k < 12; ++k) {
        sample.timings.push_back(
            {std::to_string(k), (k == 0 ? first_kernel : 1) * scatter(random_), 0, {}});
      }
    }
    return samples;
  }

 private:
  std::mt19937_64 random_{1};
};

TEST_F(Noisy, IdenticalBuildsRaiseFewFalseAlarmsHoweverManyKernels) {
  int alarms = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const perf::SampleSet a = make_side(0.03);
    alarms += int(perf::compare(a, make_side(0.03), 0).has_failed());
  }
  // 2.5% is 10 +- 3. Intervals that ignored the number of kernels would give about 100.
  EXPECT_LE(alarms, kTrials / 20);
}

TEST_F(Noisy, AddedRepeatsKeepTheFalseAlarmRate) {
  int alarm_count = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const perf::SampleSet a = make_side(0.03, 1, 64);
    const perf::SampleSet b = make_side(0.03, 1, 64);
    const auto collect_samples = [&](int count) {
      return std::array{perf::SampleSet(a.begin(), a.begin() + count),
                        perf::SampleSet(b.begin(), b.begin() + count)};
    };
    // The resolution is out of reach, so all 6 analyses run.
    alarm_count += int(perf::compare_sequentially(collect_samples, 2, 64, 0, 1e-6).has_failed());
  }
  // 2.5% is 10 +- 3. Without alpha spending, each analysis would add up to that many.
  EXPECT_LE(alarm_count, kTrials / 20);
}

TEST_F(Noisy, AChangeOfTheStatedSizeIsFoundNineTimesInTen) {
  for (const double threshold : {0.0, 0.05}) {
    double stated = 0;
    for (int trial = 0; trial < 50; ++trial) {
      const perf::SampleSet a = make_side(0.01);
      stated +=
          perf::compare(a, make_side(0.01), threshold).workloads[0].times[0].change.detectable / 50;
    }
    int found = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const perf::SampleSet a = make_side(0.01);
      const perf::Comparison result =
          perf::compare(a, make_side(0.01, std::exp(stated)), threshold);
      found += int(result.workloads[0].times[0].verdict == Verdict::Slower);
    }
    EXPECT_NEAR(found, 0.9 * kTrials, 0.06 * kTrials) << threshold;  // 4 standard deviations
  }
}

TEST_F(Noisy, SwappingTheSidesMirrorsEveryVerdict) {
  const std::map<Verdict, Verdict> mirror{{Verdict::Slower, Verdict::Faster},
                                          {Verdict::Faster, Verdict::Slower},
                                          {Verdict::Same, Verdict::Same},
                                          {Verdict::Inconclusive, Verdict::Inconclusive}};
  std::set<Verdict> seen;
  for (int trial = 0; trial < 60; ++trial) {
    const perf::SampleSet a = make_side(0.003);
    const perf::SampleSet b = make_side(0.003, 0.97 + 0.001 * trial);
    const Verdict forward = perf::compare(a, b, 0.01).workloads[0].times[0].verdict;
    EXPECT_EQ(perf::compare(b, a, 0.01).workloads[0].times[0].verdict, mirror.at(forward));
    seen.insert(forward);
  }
  EXPECT_EQ(seen.size(), 4);
}

class Records : public Program {
 protected:
  /// A GPU run of 1,000 steps: 100 us a step in the step kernel, and 50 in the list kernel.
  static Json make_record(double step_factor, double list_factor) {
    Json record = Json::parse(R"({
      "schema": "mdmini-run/1", "status": "ok", "started": "2026-01-01T00:00:00Z",
      "n_particles": 1000, "precision": "fixed", "first_step": 0, "last_step": 1000,
      "state_hash": "aaaa", "versions": {"number_format": 1}, "physics": {"integrate.dt": "0.005"},
      "config_name": "melt.yaml", "config": {"compute": {"kernels": "tiled"}},
      "device": {"kind": "gpu", "name": "Card", "uuid": "GPU-1", "driver": "550.1",
                 "driver_cuda": "12.4", "code": "sass"},
      "build": {"commit": "c1", "cuda": {"toolkit": "12.0.76", "flags": "-O3"}},
      "gpu_state": {"sm_clock_mhz": {"mean": 1980}, "throttle_reasons": []},
      "backend": {"skin": 0.4, "rebuilds": 100, "list_entries": 5000},
      "performance": {"samples": [{"steps": 1000}]}})");
    for (const auto& [name, ms] :
         {std::pair{"step", 100 * step_factor}, {"list", 50 * list_factor}}) {
      record["kernels"].push_back({{"name", name},
                                   {"calls", 1000},
                                   {"total_ms", ms},
                                   {"registers", 56},
                                   {"spill_store_bytes", 0},
                                   {"spill_load_bytes", 0},
                                   {"occupancy", 0.5},
                                   {"code_hash", name},
                                   {"instructions", 900}});
    }
    record["performance"]["atom_steps_per_s"] = 1e9 / (100 * step_factor + 50 * list_factor);
    return record;
  }

  /// Writes runs that scatter by `relative_noise`, each with the values that `edits` gives by JSON
  /// pointer.
  void write(const std::string& name, double step_factor, const Json& edits = {}, int count = 6,
             double late_factor = 1) {
    fs::remove_all(temp_directory / name);
    for (int i = 0; i < count; ++i) {
      const double noise = 1 + relative_noise * (i % 3 - 1);
      Json record = make_record(step_factor * noise * (2 * i < count ? 1 : late_factor), noise);
      if (edit_record) edit_record(record, noise);
      for (const auto& [pointer, value] : edits.items())
        record[Json::json_pointer(pointer)] = value;
      const std::string directory = fmt::format("{}/{:02}", name, i);
      fs::create_directories(temp_directory / directory);
      temp_directory.write(directory + "/record.json", record.dump());
    }
  }

  Outcome compare(const Arguments& more = {}) {
    return mdmini(Arguments{"compare", "a", "b", "--out", "out", "--force"} + more);
  }
  /// 0 is overall, 1 the step kernel and 2 the list kernel.
  Json read_time(int i) {
    return Json::parse(contents(temp_directory / "out/compare.json"))["workloads"][0]["times"][i];
  }

  std::string find_slowdown_cause(const Json& edits) {
    write("a", 1);
    write("b", 1.1, edits);
    EXPECT_TRUE(exits(1, compare()));
    return read_time(1)["cause"];
  }

  /// Compares two mock executables, whose run NNN is a copy of the record a/NN or b/NN.
  Outcome compare_mock_executables(const Arguments& more) {
    fs::permissions(temp_directory.write("mock", R"(#!/bin/sh
[ "$1" = run ] || exit 0
echo "$@" >>"$SIDE.log"
case $7 in */tuning*) index=00 ;; *) index=${7##*/0} ;; esac
mkdir -p "$7" && cp "$SIDE/$index/record.json" "$7")"),
                    fs::perms::owner_all);
    return mdmini(Arguments{"compare", "mock", "mock", "--env-a", "SIDE=a", "--env-b", "SIDE=b",
                            "--out", "out", "--force"} +
                  more);
  }
  Json read_side(const char* side) { return json("out/compare.json")["workloads"][0][side]; }

  double relative_noise = 0.001;
  std::function<void(Json& record, double noise)> edit_record;
};

TEST_F(Records, NameTheKernelThatChangedAndByHowMuch) {
  write("a", 1);
  write("b", 1.01);
  const Outcome slower = compare();
  EXPECT_TRUE(exits(1, slower));
  EXPECT_THAT(slower.out, HasSubstr("REGRESSION past 0.5%; slower: overall, step;"));
  EXPECT_NEAR(read_time(0)["change_percent"], 2.0 / 3, 1e-6);
  EXPECT_NEAR(read_time(1)["change_percent"], 1, 1e-6);
  EXPECT_EQ(read_time(2)["verdict"], "same");

  EXPECT_TRUE(exits(0, compare({"--threshold", "2"})));
  EXPECT_EQ(read_time(1)["verdict"], "same");
  write("b", 0.9);
  EXPECT_TRUE(exits(0, compare()));
  EXPECT_EQ(read_time(1)["verdict"], "faster");
}

TEST_F(Records, OneRunPerSideSupportsOnlyALargeChange) {
  write("a", 1, {}, 1);
  write("b", 1.1, {}, 1);
  const Outcome small = compare();
  EXPECT_TRUE(exits(6, small));
  EXPECT_THAT(small.out, HasSubstr("One run per side"));
  for (const int i : {0, 1, 2}) EXPECT_EQ(read_time(i)["verdict"], "inconclusive");
  write("b", 2, {}, 1);
  EXPECT_TRUE(exits(1, compare()));
}

TEST_F(Records, NoisyOnesAreInconclusiveUnlessTheyShowARegression) {
  relative_noise = 0.1;
  write("a", 1);
  write("b", 1);
  EXPECT_TRUE(exits(6, compare({"--quiet"}), "INCONCLUSIVE: with 6 and 6 runs"));
  EXPECT_EQ(json("out/compare.json")["status"], "inconclusive");
  const double detectable = read_time(0)["detectable_percent"];
  EXPECT_TRUE(exits(6, compare({"--resolution", std::to_string(0.99 * detectable)})));
  EXPECT_TRUE(exits(0, compare({"--resolution", std::to_string(1.01 * detectable)})));
  EXPECT_EQ(json("out/compare.json")["status"], "ok");
  EXPECT_TRUE(exits(0, compare({"--threshold", "50"})));
  EXPECT_TRUE(exits(2, compare({"--resolution", "0"}), "--resolution 0"));
  write("b", 2);
  EXPECT_TRUE(exits(1, compare()));
}

TEST_F(Records, SharedOrCopiedOnesAreNoEvidence) {
  write("a", 1);
  fs::create_directory_symlink("a", temp_directory / "b");
  EXPECT_TRUE(exits(6, compare({"--quiet"}), "is on both sides"));
  relative_noise = 0;
  write("b", 1);
  EXPECT_TRUE(exits(6, compare({"--quiet"}), "have identical times"));
}

TEST_F(Records, RepeatsAreAddedUntilTheResolutionOrTheLimitIsReached) {
  relative_noise = 0.035;
  write("a", 1, {}, 49);
  write("b", 1, {}, 49);
  // The standard error is 0.03 * sqrt(2 / n), and detection takes 4.6 to 5 of them: 5.8% for n = 12
  // and 3.9% for n = 24.
  EXPECT_TRUE(exits(0, compare_mock_executables({})));
  EXPECT_EQ(read_side("a")["runs"], "24");
  EXPECT_TRUE(exits(6, compare_mock_executables({"--max-repeats", "9"})));
  EXPECT_EQ(read_side("b")["runs"], "9");
  EXPECT_TRUE(exits(6, compare_mock_executables({"--repeats", "2", "--resolution", "1"})));
  EXPECT_EQ(read_side("b")["runs"], "16");
  EXPECT_TRUE(exits(2, compare_mock_executables({"--max-repeats", "5"}), "--max-repeats 5"));
  write("b", 2, {}, 7);
  EXPECT_TRUE(exits(1, compare_mock_executables({})));
  EXPECT_EQ(read_side("b")["runs"], "6");
  EXPECT_EQ(read_side("b")["environment"], "SIDE=b");
  EXPECT_TRUE(
      fs::equivalent(read_side("b")["executable"].get<std::string>(), temp_directory / "mock"));
  EXPECT_EQ(read_side("b")["executable SHA-256"], execute({"sha256sum", "mock"}).out.substr(0, 64));
}

TEST_F(Records, AKernelFailsTheGateOnlyIfItAffectsTheStep) {
  const auto write_with_plan_kernel = [&](const char* name, double milliseconds) {
    edit_record = [=](Json& record, double noise) {
      record["kernels"].push_back(
          {{"name", "plan"}, {"calls", 10}, {"total_ms", milliseconds * noise}});
    };
    write(name, 1);
  };
  write_with_plan_kernel("a", 1);
  write_with_plan_kernel("b", 1.03);  // 0.02% of the step
  const Outcome outcome = compare();
  EXPECT_TRUE(exits(0, outcome));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("slower (not counted)"), Not(HasSubstr("slower:"))));
  write_with_plan_kernel("b", 1.3);
  EXPECT_TRUE(exits(1, compare()));

  edit_record = [](Json& record, double noise) { record["kernels"][1]["total_ms"] = 50.5 * noise; };
  write("b", 0.9);
  EXPECT_TRUE(exits(1, compare()));
  write("b", 0.9, {{"/backend/skin", 0.3}});  // the tuning moved time into `list`, at a gain
  EXPECT_TRUE(exits(0, compare()));
  write("b", 1.001, {{"/backend/skin", 0.3}});
  EXPECT_TRUE(exits(1, compare()));
}

TEST_F(Records, DifferentKernelSetsUnderAutoAreComparedByTheOverallTime) {
  const auto make_edits = [](const char* kernel_set, double skin) -> Json {
    return {{"/config/compute/kernels", "auto"},
            {"/backend/kernel_set", kernel_set},
            {"/backend/skin", skin}};
  };
  write("a", 1, make_edits("tiled", 0.25), 7);
  write("b", 1.006, make_edits("clustered", 0.75), 7);  // overall +0.4%
  EXPECT_TRUE(exits(0, compare()));
  EXPECT_EQ(read_side("b")["kernel set"], "clustered");
  write("b", 1.1, make_edits("clustered", 0.75), 7);
  EXPECT_TRUE(exits(1, compare_mock_executables({})));
  EXPECT_THAT(contents(temp_directory / "b.log"),
              AllOf(HasSubstr("skin=0.75"), Not(HasSubstr("skin=0.25"))));
  write("b", 1, make_edits("tiled", 0.75), 7);
  EXPECT_TRUE(exits(0, compare_mock_executables({})));
  EXPECT_THAT(contents(temp_directory / "b.log"), HasSubstr("skin=0.25"));
  write("b", 1, {{"/backend/kernel_set", "tiled"}});  // named in the config
  EXPECT_TRUE(exits(0, compare()));
}

TEST_F(Records, OnlyPeriodicCheckpointsMakeAnotherWorkload) {
  write("a", 1, {{"/config/output/thermo/every", 10}});
  for (const auto& [checkpoint, code] : std::vector<std::pair<Json, int>>{
           {false, 0}, {{{"seconds", 600}}, 0}, {{{"seconds", 600}, {"every", 5}}, 2}}) {
    write("b", 1, {{"/config/output/thermo/every", 10}, {"/config/output/checkpoint", checkpoint}});
    EXPECT_TRUE(exits(code, compare())) << checkpoint;
  }
}

TEST_F(Records, TheStartingFileIsComparedWhereBothSidesHaveItsChecksum) {
  write("a", 1);
  write("b", 1, {{"/physics/system.file.contents", "checksum 1"}});
  EXPECT_TRUE(exits(0, compare()));
  write("a", 1, {{"/physics/system.file.contents", "checksum 2"}});
  EXPECT_TRUE(exits(2, compare(), "system.file differs"));
}

TEST_F(Records, ASideThatDriftsFailsTheControl) {
  write("a", 1, {}, 40);
  write("b", 1, {}, 40, 1.04);  // without the control, 2% +- 0.8
  const Outcome outcome = compare();
  EXPECT_TRUE(exits(0, outcome));
  EXPECT_THAT(outcome.out, HasSubstr("earlier and later runs differ in overall, step,"));
  EXPECT_EQ(read_time(1)["verdict"], "inconclusive");
}

TEST_F(Records, TellTheDriverFromTheCompiler) {
  const Json driver{{"/device/driver", "580.2"}};
  const Json compiler{{"/build/cuda/toolkit", "13.0.88"}, {"/kernels/0/code_hash", "other"}};
  Json both = driver;
  both.update(compiler);
  Json same_code = both;
  same_code.erase("/kernels/0/code_hash");
  EXPECT_EQ(find_slowdown_cause(driver), "the driver, since the machine code is the same");
  EXPECT_EQ(find_slowdown_cause(same_code), "the driver, since the machine code is the same");
  EXPECT_EQ(find_slowdown_cause(compiler),
            "the compiler, since the machine code differs and the driver is the same");
  EXPECT_THAT(find_slowdown_cause(both),
              AllOf(HasSubstr("cannot tell"), HasSubstr("run A's executable on B's driver")));
  EXPECT_THAT(find_slowdown_cause({}), HasSubstr("neither the compiler nor the driver"));
  EXPECT_THAT(find_slowdown_cause({{"/device/code", "jit"}, {"/kernels/0/code_hash", nullptr}}),
              HasSubstr("JIT made B's code"));
  EXPECT_EQ(find_slowdown_cause({{"/device/name", "Other card"}}), "another device");
}

TEST_F(Records, ShowTheEvidence) {
  EXPECT_THAT(find_slowdown_cause({{"/gpu_state/sm_clock_mhz/mean", 1800},
                                   {"/gpu_state/throttle_reasons", {"power"}},
                                   {"/backend/skin", 0.5}}),
              AllOf(HasSubstr("1980 MHz against 1800 MHz"), HasSubstr("B was throttled (power)"),
                    HasSubstr("the tuning")));
  EXPECT_THAT(find_slowdown_cause({{"/build/cuda/flags", "-maxrregcount=32 | <b>\n"},
                                   {"/kernels/0/code_hash", "other"},
                                   {"/kernels/0/registers", 32},
                                   {"/kernels/0/spill_store_bytes", 88}}),
              HasSubstr("the compiler's flags"));
  EXPECT_THAT(contents(temp_directory / "out/compare.md"),
              AllOf(HasSubstr("| step | 1000 | 56 -> 32 | 0/0 -> 88/0 | 0 | 50% | 900 | differs |"),
                    HasSubstr("| -maxrregcount=32 \\| \\<b>  |\n")));
}

TEST_F(Records, ADifferingHashFailsOnlyInFixed) {
  write("a", 1);
  write("b", 0.5, {{"/state_hash", "bbbb"}});
  EXPECT_TRUE(exits(1, compare({"--quiet"}), "the fixed hashes differ"));
  write("a", 1, {{"/precision", "single"}});
  write("b", 1, {{"/precision", "single"}, {"/state_hash", "bbbb"}});
  EXPECT_TRUE(exits(0, compare()));
}

TEST_F(Records, UnlikeOrBrokenOnesAreRefused) {
  write("a", 1);
  for (const auto& [edit, message] : std::vector<std::pair<Json, std::string>>{
           {{{"/n_particles", 2000}}, "n_particles is 1000 against 2000"},
           {{{"/physics/integrate.dt", "0.002"}}, "integrate.dt is 0.005 against 0.002"},
           {{{"/config/compute/kernels", "classic"}}, "unlike workloads"},
           {{{"/status", "unstable"}}, "record.json: the run's status is unstable"},
           {{{"/schema", "mdmini-run/2"}}, "its schema is mdmini-run/2"},
           {{{"/kernels/0/total_ms", -1}}, "total_ms is -1"},
           {{{"/state_hash", ""}}, "state_hash is empty"},
           {{{"/backend", 7}}, "record.json: is malformed"}}) {
    write("b", 1, edit);
    EXPECT_TRUE(exits(2, compare(), message)) << edit;
  }
  write("b", 1);
  write("b/more", 1, {{"/build/commit", "c2"}});
  EXPECT_TRUE(exits(2, compare(), "differ: commit is c1 against c2"));
  temp_directory.write("b/00/record.json", std::string(1 << 20, '['));
  EXPECT_TRUE(exits(2, compare(), "b/00/record.json: is nested too deeply"));
  EXPECT_FALSE(fs::exists(temp_directory / "out"));
}

TEST_F(Records, AProbeIsComparedByOperation) {
  const auto probe = [](double seconds) -> Json {
    return {{"/schema", "mdmini-probe/1"},
            {"/measurements", {{{"name", "make a context"}, {"seconds", seconds}}}},
            {"/device/driver", std::to_string(seconds)}};
  };
  write("a", 1, probe(0.1));
  write("b", 1, probe(0.2));
  EXPECT_TRUE(exits(1, compare()));
  EXPECT_EQ(read_time(0)["name"], "make a context");
  EXPECT_EQ(read_time(0)["cause"], "the driver, since the build is the same");
  write("b", 1);
  EXPECT_TRUE(exits(2, compare(), "unlike workloads"));

  edit_record = [](Json& record, double noise) {
    record["measurements"] = {{{"name", "copy"}, {"seconds", noise}}};
  };
  write("a", 1, {{"/schema", "mdmini-probe/1"}});
  write("b", 1, {{"/schema", "mdmini-probe/1"}});
  EXPECT_TRUE(exits(0, compare()));
  write("a", 1,
        {{"/schema", "mdmini-probe/1"}, {"/measurements/1", {{"name", "JIT"}, {"seconds", 1}}}});
  EXPECT_TRUE(exits(6, compare({"--quiet"}), "\"JIT\" is not in every record"));
}

}  // namespace
}  // namespace mdmini::testing
