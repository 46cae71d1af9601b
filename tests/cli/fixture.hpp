#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "tests/cli/process.hpp"
#include "tests/support/scratch.hpp"

namespace mdmini::testing {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;

inline Arguments operator+(Arguments a, const Arguments& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

inline Arguments set(const std::string& assignment) { return {"--set", assignment}; }
inline Arguments steps(std::int64_t count) {
  return set("integrate.steps=" + std::to_string(count));
}

inline const Arguments kEndless = steps(1'000'000'000);
inline const Arguments kResume = {"--resume"};
inline const Arguments kForce = {"--force"};
inline const Arguments kPair = set("system={file: pair.xyz}");
inline const Arguments kCheckpoints = set("output.checkpoint.every=40");

inline Arguments frames(const std::string& format) {
  return set(
      "output.trajectory={every: 15, fields: [position, velocity, force], format: " + format + "}");
}

inline std::function<void()> limit(decltype(RLIMIT_FSIZE) resource, rlim_t bytes) {
  return [=] {
    const rlimit both{bytes, bytes};
    setrlimit(resource, &both);
  };
}

inline ::testing::AssertionResult exits(int code, const Outcome& outcome,
                                        const std::string& message = "") {
  if (outcome.code == code && outcome.err.find(message) != std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "exit code " << outcome.code << ", and on stderr:\n"
                                       << outcome.err;
}

/// Runs in a temporary directory that holds small.yaml, a melt of 256 atoms.
class Program : public ::testing::Test {
 protected:
  Program() {
    temp_directory.write(
        "small.yaml",
        R"(system: {lattice: {kind: fcc, cells: 4, density: 0.8442}, temperature: 1.44}
pair: {params: [{types: [A, A], epsilon: 1, sigma: 1, r_cut: 2.5}]}
integrate: {dt: 0.005, steps: 100}
compute: {threads: 1}
output: {thermo: {every: 10}}
)");
  }

  /// The file of kPair: two atoms `distance` apart along x, with opposite unit velocities along y.
  void write_pair(double distance) {
    temp_directory.write("pair.xyz", fmt::format("2\nLattice=\"10 0 0 0 10 0 0 0 10\" "
                                                 "Properties=species:S:1:pos:R:3:vel:R:3\n"
                                                 "A 0 5 5 0 1 0\nA {} 5 5 0 -1 0\n",
                                                 distance));
  }

  static Arguments run_command(const std::string& out, const Arguments& options,
                               const std::string& device = "cpu") {
    return Arguments{executable(), "run", "small.yaml", "--device", device, "--out", out} + options;
  }
  Outcome execute(const Arguments& command, const std::function<void()>& set_up = {}) {
    return Process(command, temp_directory.path(), set_up).wait();
  }
  Outcome mdmini(const Arguments& arguments) {
    return execute(Arguments{executable()} + arguments);
  }
  Outcome run(const std::string& out, const Arguments& options = {},
              const std::string& device = "cpu") {
    return execute(run_command(out, options, device));
  }

  Json json(const std::string& file) { return Json::parse(contents(temp_directory / file)); }
  Json record(const std::string& out) { return json(out + "/record.json"); }

  /// The bytes of each file, by name.
  std::map<std::string, std::string> files(const std::string& out) {
    std::map<std::string, std::string> found;
    for (const auto& entry : fs::directory_iterator(temp_directory / out)) {
      found[entry.path().filename()] = contents(entry);
    }
    return found;
  }

  void wait_for_rows(const Process& process, const std::string& out, int count) {
    process.wait_until([&] {
      const std::string text = contents(temp_directory / out / "thermo.csv");
      return std::count(text.begin(), text.end(), '\n') > count;
    });
  }

  /// Runs mdmini, so that this process never opens a GPU.
  bool has_gpu() {
    const Outcome outcome = run("probe", steps(0), "gpu");
    return outcome.err.find("no GPU to use") == std::string::npos;
  }

  TemporaryDirectory temp_directory;
};

}  // namespace mdmini::testing
