#pragma once

#include "tests/cli/fixture.hpp"

namespace mdmini::testing {

/// Multiplies the samples and kernel times of `record` by `factor`, and adjusts its stated rate.
inline void scale_samples(Json& record, double factor) {
  const auto scale = [](Json& value, double by) { value = double(value) * by; };
  for (Json& sample : record["performance"]["samples"]) scale(sample["seconds"], factor);
  for (Json& kernel : record["kernels"]) scale(kernel["total_ms"], factor);
  scale(record["performance"]["atom_steps_per_s"], 1 / factor);
}

/// Has "offer", a copy of the quick result that version 1 of the format was released with.
class BenchResultFixture : public Program {
 protected:
  BenchResultFixture() { copy_version1("offer"); }

  void copy_version1(const std::string& directory) {
    fs::remove_all(temp_directory / directory);
    fs::create_directories(temp_directory / directory);
    fs::copy("tests/bench/version1", temp_directory / directory);
  }

  std::vector<Json> read_records(const std::string& directory = "offer") {
    std::vector<Json> all;
    std::ifstream in(temp_directory / directory / "records.jsonl");
    for (std::string line; std::getline(in, line);) all.push_back(Json::parse(line));
    return all;
  }

  /// Checks that `verify` reports `cause`, and then restores "offer".
  ::testing::AssertionResult is_void(const std::string& cause) {
    const Outcome outcome = mdmini({"verify", "offer"});
    copy_version1("offer");
    const auto has_output = [&](const std::string& text) {
      return outcome.out.find(text) != std::string::npos;
    };
    if (outcome.code == 1 && has_output("VOID") && has_output(cause) &&
        !has_output("atom-steps/s")) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << outcome.code << '\n' << outcome.out << outcome.err;
  }

  /// The edits below call this, so that only their contents can void the result.
  void write_checksums(const std::string& directory = "offer") {
    Process({"/bin/sh", "-c", "sha256sum *.json* >SHA256SUMS"}, temp_directory / directory).wait();
  }
  void edit_records(const std::function<void(std::vector<Json>&)>& change,
                    const std::string& directory = "offer") {
    std::vector<Json> all = read_records(directory);
    change(all);
    std::string text;
    for (const Json& record : all) text += record.dump() + '\n';
    temp_directory.write(directory + "/records.jsonl", text);
    write_checksums(directory);
  }
  void edit_claims(const std::function<void(Json&)>& change,
                   const std::string& directory = "offer") {
    Json claims = json(directory + "/bench.json");
    change(claims);
    temp_directory.write(directory + "/bench.json", claims.dump());
    write_checksums(directory);
  }
};

}  // namespace mdmini::testing
