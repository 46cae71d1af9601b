#pragma once

#include <cmath>

#include "perf/bench/result_validator.hpp"
#include "record/json.hpp"
#include "tests/bench/result_fixture.hpp"

namespace mdmini::testing {

class GpuResult : public BenchResultFixture {
 protected:
  /// Writes a synthetic quick result of a GPU that takes 10 us per step and draws 600 W. `modify`
  /// is applied to each record before bench.json is computed from them.
  void write_gpu_result(
      const std::string& directory, const std::string& uuid,
      const std::function<void(Json&)>& modify = [](Json&) {}) {
    namespace bench = perf::bench;
    copy_version1(directory);
    const Json device = {{"kind", "gpu"}, {"name", "X1"}, {"memory_bytes", 8e10}, {"uuid", uuid}};
    bench::Result result;
    static_cast<bench::Setup&>(result) = bench::read_claims(temp_directory / directory);
    result.disclosure["device"] = device;
    bench::ResultValidator validator(result);
    const Json base_record = read_records(directory)[0];
    const std::vector<bench::Case> cases = bench::get_cases(bench::Length::Quick, true);
    std::vector<Json> all;
    for (const auto& [index, round] : bench::get_schedule(bench::Length::Quick, true)) {
      const bench::Case& one = cases[index];
      const bench::ReferenceResult& answer = bench::get_reference_result(one);
      const double count = answer.n_particles * (one.large ? 2048 : 1);
      const int warmup = std::min(200, one.steps / 10);
      const double seconds = (one.steps - warmup) * 1e-5 + double(all.size()) * 1e-9;
      Json record = base_record;
      record.merge_patch(
          {{"started", format_utc_time(kStartTime + 2 * std::time_t(all.size()))},
           {"device", device},
           {"precision", to_string(one.precision)},
           {"n_particles", count},
           {"last_step", one.steps},
           {"state_hash", answer.state_hash},
           {"backend", {{"kernel_set", to_string(one.kernels)}}},
           {"kernels", {{{"name", "step"}, {"total_ms", 900 * seconds}}}},
           {"bench", {{"case", one.name()}, {"round", round}, {"replica_spread", 0}}}});
      record["config"] = mdmini::to_json(one.make_config());
      record["thermo"]["last"] = {{"potential_energy", answer.potential_energy * count},
                                  {"kinetic_energy", answer.kinetic_energy * count},
                                  {"pressure", answer.pressure}};
      record["performance"] = {
          {"atom_steps_per_s", count * (one.steps - warmup) / seconds},
          {"wall_seconds", 1.9},
          {"startup_seconds", 0.1},
          {"tuning_seconds", 1.7},
          {"warmup", {{"steps", warmup}, {"seconds", warmup * 3e-5}}},
          {"samples", {{{"steps", one.steps - warmup}, {"seconds", seconds}}}}};
      // The power readings still rise from idle, as their one-second mean does in a short run.
      record["gpu_state"] = {{"energy", {{"joules", 360}, {"seconds", 0.6}}},
                             {"power_w", {{"min", 100}, {"mean", 250}, {"max", 400}}}};
      modify(record);
      validator.add(record);
      all.push_back(record);
    }
    validator.compute_scores();
    result.finished = true;
    temp_directory.write(directory + "/bench.json", bench::to_json_text(result));
    edit_records([&](std::vector<Json>& stored) { stored = all; }, directory);
  }

 private:
  static constexpr std::time_t kStartTime = 1'799'068'380;  ///< version1's 2027-01-04T13:13:00Z
};

}  // namespace mdmini::testing
