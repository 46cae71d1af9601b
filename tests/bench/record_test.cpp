// Reading and writing record.json.
#include "record/json.hpp"
#include "tests/bench/result_fixture.hpp"

namespace mdmini::testing {
namespace {

class Record : public BenchResultFixture {
 protected:
  static Json round_trip(const Json& original) {
    return Json::parse(dump_json(encode_json(read_record(parse_json(original.dump())))));
  }

  Json read_cpu_record() {
    Json original = read_records()[0];
    original.erase("bench");
    original["build"]["cuda"]["host_compiler"] = "GNU 12.2.0";  // version 1 lacks the key
    return original;
  }
};

TEST_F(Record, ARoundTripKeepsEveryKeyAndNull) {
  Json original = read_cpu_record();
  EXPECT_EQ(round_trip(original), original);

  original.update(Json::parse(R"({"status": "stopped", "stopped_by": "SIGTERM", "notes": ["a"],
    "device": {"kind": "gpu", "name": "X1", "memory_bytes": 80000000000, "index": 1, "uuid": "GPU-1",
      "compute_capability": 90, "multiprocessors": 132, "max_sm_clock_mhz": 1980,
      "max_memory_clock_mhz": 2619, "driver": "580.1", "driver_cuda": "13.0", "code": "jit"},
    "gpu_state": {"samples": 7, "power_w": {"min": 1, "mean": 2, "max": 3},
      "energy": {"joules": 5, "seconds": 0.6}, "throttle_reasons": null},
    "backend": {"skin": 0.4, "rebuilds": 8, "list_entries": 9, "memory_bytes": 10,
      "kernel_set": "classic", "launch": {"block": 256, "tiles": "auto"}},
    "kernels": [{"name": "step", "calls": 90, "total_ms": 1.5, "function": "f", "code_hash": null,
      "instructions": null, "registers": 56, "spill_store_bytes": null, "spill_load_bytes": null,
      "local_bytes": 4, "shared_bytes": 8, "block": 256, "occupancy": 0.5}]})"));
  original["performance"]["atom_steps_per_s"] = nullptr;
  original["thermo"]["last"]["pressure_tensor"][2] = nullptr;
  original["last_step"] = std::numeric_limits<std::int64_t>::max();
  EXPECT_EQ(round_trip(original), original);
  const StoredRecord stored = read_record(original);
  EXPECT_EQ(stored.result.status, RunStatus::Stopped);
  EXPECT_TRUE(stored.device.gpu.value().jit);
  EXPECT_EQ(stored.result.backend.kernels.at(0).resources.value().shared_bytes, 8);
}

TEST_F(Record, ARoundTripKeeps100000PhysicsKeys) {
  Json original = read_cpu_record();
  for (int i = 0; i < 100'000; ++i) original["physics"][std::to_string(i)] = "1";
  EXPECT_TRUE(round_trip(original) == original);
}

TEST_F(Record, AValueOfTheWrongTypeOrRangeIsAnInputError) {
  for (const auto& [pointer, value] : {std::pair{"/n_particles", Json(-1)},
                                       {"/first_step", Json(0.5)},
                                       {"/last_step", Json(1e300)},
                                       {"/backend/threads", Json(4e9)},
                                       {"/precision", Json("half")},
                                       {"/kernels", Json::object()},
                                       {"/kernels/0/total_ms", Json()},
                                       {"/thermo/last/pressure_tensor", Json::array({1, 2})},
                                       {"/device", Json::object()}}) {
    Json malformed = read_cpu_record();
    malformed[Json::json_pointer(pointer)] = value;
    EXPECT_THROW(read_record(malformed), InputError) << pointer;
  }
}

}  // namespace
}  // namespace mdmini::testing
