// `mdmini validate` as a user runs it, without and with each injected fault.
#include <gmock/gmock.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "config/load.hpp"
#include "cuda/backend.hpp"
#include "tests/cli/process.hpp"
#include "tests/support/scratch.hpp"

namespace mdmini::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class Validate : public ::testing::Test {
 protected:
  /// Runs mdmini, or with a fault mdmini_faulty, in the scratch directory.
  Outcome run(Arguments arguments, const std::string& fault = "") {
    arguments.insert(arguments.begin(), {executable(fault.empty() ? "mdmini" : "mdmini_faulty"),
                                         "validate", "--device", device});
    return Process(arguments, scratch.path(), [&] { setenv("MDMINI_FAULT", fault.c_str(), 1); })
        .wait();
  }

  json report(const std::string& directory = "run-001") {
    return json::parse(contents(scratch / directory / "validation.json"));
  }

  TemporaryDirectory scratch;
  std::string device = "cpu";
};

class OnEachDevice : public Validate, public ::testing::WithParamInterface<std::string> {
  void SetUp() override {
    device = GetParam();
    if (device == "gpu" && cuda::check_gpu_availability())
      GTEST_SKIP() << *cuda::check_gpu_availability();
  }
};

TEST_P(OnEachDevice, ACorrectBuildPassesWithEveryKernelSet) {
  const Outcome outcome = run({});
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const json results = report();
  EXPECT_EQ(results["status"], "passed");
  for (const json& check : results["checks"]) {
    const std::string name = check["name"];
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const bool may_skip =
        has("long/") || has("physics/") || has("npt/") || has("gpu/") ||
        ((has("/tiled") || has("/clustered")) && (has("_box/") || has("two_atoms/")));
    EXPECT_TRUE(check["status"] == "passed" || may_skip) << check;
    EXPECT_TRUE(check["status"] == "skipped" || !(has("long/") || has("gpu/"))) << check;
  }
}

TEST_P(OnEachDevice, EachShippedConfigPasses) {
  for (const auto& [name, text] : get_builtin_configs()) {
    const Outcome outcome = run({std::string(name)});
    EXPECT_EQ(outcome.code, 0) << name << outcome.out << outcome.err;
  }
}

TEST_P(OnEachDevice, ACrashFailsItsOwnChecksAndTheOthersRun) {
  ASSERT_EQ(run({"--only", "stages/bussi/"}, "crash").code, 1);
  const json results = report();
  EXPECT_EQ(results["first_failure"]["stage"], "force");
  for (const json& check : results["checks"]) {
    if (check["name"].get<std::string>().rfind("stages/bussi/", 0) != 0) continue;
    EXPECT_EQ(check["status"], check["precision"] == "single" ? "failed" : "passed") << check;
  }
}

TEST_P(OnEachDevice, ASkippedPairCheckIsNamedInEveryPrecisionAndKernelSet) {
  ASSERT_EQ(run({"--only", "stages/lookout/"}, "skipped_pair_check").code, 1);
  const json results = report();
  EXPECT_EQ(results["passed"], 0);
  for (const json& check : results["checks"]) {
    if (check["required"] == false) continue;
    EXPECT_EQ(check["stage"], "lookout") << check;
    EXPECT_EQ(check["kernel"], "lookout") << check;
  }
}

INSTANTIATE_TEST_SUITE_P(, OnEachDevice, ::testing::Values("cpu", "gpu"),
                         [](const auto& test) { return test.param; });

struct FaultCase {
  std::string device;
  std::string name;
  std::string stage;
  std::string message = "step ";  ///< how it starts
  std::string kernels = {};       ///< the only set that has the fault
};

class Injected : public Validate, public ::testing::WithParamInterface<FaultCase> {
  void SetUp() override {
    device = GetParam().device;
    if (device == "gpu" && cuda::check_gpu_availability())
      GTEST_SKIP() << *cuda::check_gpu_availability();
  }
};

TEST_P(Injected, IsNamedAndSavedForReplay) {
  const FaultCase& fault = GetParam();
  const Outcome outcome = run({"--fail-fast"}, fault.name);
  ASSERT_EQ(outcome.code, 1) << outcome.out << outcome.err;
  const json failure = report()["first_failure"];
  EXPECT_EQ(failure["stage"], fault.stage) << failure;
  EXPECT_THAT(failure["message"], StartsWith(fault.message));
  EXPECT_TRUE(fault.kernels.empty() || failure["kernels"] == fault.kernels) << failure;
  EXPECT_THAT(outcome.out, HasSubstr("stage " + fault.stage));
  EXPECT_THAT(outcome.out,
              HasSubstr("mdmini validate --device " + device + " --replay run-001/case"));

  std::filesystem::rename(scratch / "run-001/case", scratch / "sent");
  EXPECT_EQ(run({"--replay", "sent"}, fault.name).code, 1);
  EXPECT_EQ(report("run-002")["first_failure"]["stage"], fault.stage);
  EXPECT_EQ(run({"--replay", "sent"}).code, 0);
}

std::vector<FaultCase> list_faults() {
  std::vector<FaultCase> all{{"gpu", "wrong_slot", "force", "step ", "tiled"},
                             {"gpu", "lost_atomic", "force", "step ", "atomic"}};
  for (const char* device : {"cpu", "gpu"}) {
    all.push_back({device, "dropped_neighbor", "list"});
    all.push_back({device, "missed_rebuild", "rebuild"});
    all.push_back({device, "skipped_pair_check", "lookout"});
    all.push_back({device, "wrong_sign", "force"});
    all.push_back({device, "never_launched", "thermostat", "step 1: particle"});
    all.push_back({device, "frozen_ramp", "thermostat", "step 2: particle"});
    all.push_back({device, "wrong_pressure", "barostat", "step 1: the box"});
    all.push_back({device, "wrong_force_unit", "minimize", "step 1: particle"});
    all.push_back({device, "half_texel", "field"});
    all.push_back({device, "bit_flip", "integrate", "step 5000: particle 7 has the position"});
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(, Injected, ::testing::ValuesIn(list_faults()), [](const auto& test) {
  return test.param.name + "_" + test.param.device;
});

TEST_F(Validate, FaultsAreNamedInFloatingPointToo) {
  for (const FaultCase& fault : list_faults()) {
    if (fault.device != "cpu" || fault.name == "bit_flip") continue;
    for (const std::string precision : {"single", "double"}) {
      run({"--fail-fast", "--set", "compute.precision=" + precision, "--out", "o", "--force"},
          fault.name);
      EXPECT_EQ(report("o")["first_failure"]["stage"], fault.stage)
          << fault.name << " " << precision;
      EXPECT_EQ(report("o")["first_failure"]["precision"], precision);
    }
  }
}

TEST_F(Validate, FindsAFaultInTheUsersSystem) {
  EXPECT_EQ(run({"pore.yaml"}, "half_texel").code, 1);
  EXPECT_EQ(report()["first_failure"]["stage"], "field");
  EXPECT_EQ(run({"--replay", "run-001/case"}, "half_texel").code, 1);
}

TEST_F(Validate, FindsAFaultInALaterSegmentWithARamp) {
  const Arguments glass{"glass.yaml", "--set", "system.random.count=200"};
  EXPECT_EQ(run(glass, "wrong_pressure").code, 1);
  EXPECT_EQ(report()["failed"], 1);
  EXPECT_EQ(report()["first_failure"]["name"], "stages/protocol.2/fixed");
  EXPECT_EQ(run({"--replay", "run-001/case"}, "wrong_pressure").code, 1);
  EXPECT_EQ(report("run-002")["first_failure"]["message"], report()["first_failure"]["message"]);
  EXPECT_EQ(run({"--replay", "run-001/case"}).code, 0);
}

TEST_F(Validate, ThePhysicsAndALongRunPass) {
  const Outcome outcome = run({"--full", "--only", "physics/*/fixed", "--only", "long/bussi",
                               "--only", "npt/lammps_wca/fixed"});
  EXPECT_EQ(outcome.code, 0) << outcome.out;
  EXPECT_EQ(report()["passed"], 12);
}

TEST_F(Validate, KeepsEarlierResultsUnlessForced) {
  const Arguments quick{"--only", "oracle/wca", "--out", "o"};
  ASSERT_EQ(run(quick).code, 0);
  const Outcome again = run(quick);
  EXPECT_EQ(again.code, 2);
  EXPECT_THAT(again.err, HasSubstr("--force"));
}

TEST_F(Validate, ACudaBuildNeedsAGpuUnlessTheCpuIsRequested) {
  const Outcome outcome =
      Process({executable(), "validate", "--only", "oracle/wca"}, scratch.path(), [] {
        setenv("CUDA_VISIBLE_DEVICES", "", 1);
      }).wait();
  EXPECT_EQ(outcome.code, cuda::describe_build() ? 3 : 0);
  EXPECT_THAT(outcome.err, HasSubstr("no GPU to use"));
}

TEST_F(Validate, APrecisionFromTheCommandLineMustRun) {
  // The box is too long for 32-bit positions, so a run changes to `double`.
  const Arguments large_box{"lj.yaml", "--set",
                            "system.lattice={kind: fcc, cells: 3, density: 0.8, box_scale: 500}"};
  EXPECT_EQ(run(large_box).code, 0);
  EXPECT_EQ(report()["checks"][0]["name"], "stages/config/double");
  Arguments in_single = large_box;
  in_single.insert(in_single.end(), {"--set", "compute={precision: single}"});
  const Outcome outcome = run(in_single);
  EXPECT_EQ(outcome.code, 6);
  EXPECT_THAT(outcome.out, HasSubstr("runs in precision double, not single"));
  EXPECT_EQ(report("run-002")["status"], "inconclusive");
}

TEST_F(Validate, ForceKeepsInputsAndRemovesNothingAfterBadInput) {
  ASSERT_EQ(run({"--only", "stages/bussi/fixed", "--out", "o"}, "wrong_sign").code, 1);
  const std::string start = contents(scratch / "o/case/start.h5");
  scratch.write("o/junit.xml.tmp", std::string(get_builtin_configs().at("wca.yaml")));
  const auto expect_refusal = [&](Arguments arguments, const std::string& message) {
    arguments.insert(arguments.end(), {"--out", "./o/", "--force"});
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.code, 2);
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(contents(scratch / "o/case/start.h5"), start);
    EXPECT_EQ(report("o")["status"], "failed");
  };
  expect_refusal({"wca.yaml", "--set", "system={file: o/case/start.h5}"}, "would also replace it");
  expect_refusal({"wca.yaml", "--set", "field={file: o/case/start.h5}"}, "would also replace it");
  expect_refusal({"o/junit.xml.tmp"}, "would also replace it");
  expect_refusal({"missing.yaml"}, "missing.yaml");
  // Fewer steps could end a replay before its fault.
  expect_refusal({"--replay", "o/case", "--set", "integrate.steps=0"}, "only compute.*");

  EXPECT_EQ(run({"--replay", "o/case", "--out", "o", "--force"}).code, 0);
  EXPECT_EQ(contents(scratch / "o/case/start.h5"), start);
  EXPECT_EQ(run({"--only", "oracle/wca", "--out", "o", "--force"}).code, 0);
  EXPECT_FALSE(std::filesystem::exists(scratch / "o/case/start.h5"));
}

TEST_F(Validate, BadInputIsNotAFailedCheckAndLeavesNothing) {
  const auto expect = [&](const Arguments& arguments, int code, const std::string& message) {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.code, code) << outcome.out;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_FALSE(std::filesystem::exists(scratch / "run-001"));
  };
  expect({"--only", "nothing"}, 2, "no check is selected");
  expect({"--only", "physics/"}, 2, "--full");
  expect({"--only", "oracle/wca", "--only", "stagse/"}, 2, "--only stagse/: no check");
  expect({"--only", "oracle/wca", "--only", "long/"}, 2, "needs --full");
  expect({"--only", "oracle/wca", "--only", "gpu/tiled"}, 2, "needs a GPU");
  expect({"--only", "oracle/", "--set", "compute.precision=single"}, 2, "no check is selected");
  expect({"--set", "compute.kernels=tiled"}, 2, "needs --device gpu");
  expect({"wca.yaml", "--set", "compute.kernels=tiled"}, 2, "needs --device gpu");
  expect({"--set", "integrate.dt=1"}, 2, "only compute.*");
  expect({"missing.yaml"}, 2, "missing.yaml");
  expect({"--replay", "missing"}, 2, "missing/case.json");
  scratch.write("case.json", "{\"schema\": ");
  expect({"--replay", "."}, 2, "case.json");
  expect({"wca.yaml", "--set", "integrate.dt=0.5"}, 4, "unstable");
}

}  // namespace
}  // namespace mdmini::testing
