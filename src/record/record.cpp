#include "record/record.hpp"

#include <array>

#include "model/state.hpp"
#include "record/json.hpp"
#include "record/thermo_log.hpp"

namespace mdmini {

void map_fields(JsonMapper& mapper, Thermo& row) {
  mapper.map_optional("step", row.step);
  mapper.map_optional("time", row.time);
  mapper.map_optional("temperature", row.temperature);
  mapper.map_optional("potential_energy", row.potential_energy);
  mapper.map_optional("kinetic_energy", row.kinetic_energy);
  mapper.map_optional("conserved", row.conserved);
  mapper.map_optional("pressure", row.pressure);
  mapper.map_optional("pressure_tensor", row.pressure_tensor);
  mapper.map_if(row.volume > 0, "volume", row.volume);
  mapper.map_if(row.volume > 0, "segment", row.segment);
}

void map_fields(JsonMapper& mapper, Estimate& estimate) {
  mapper.map_optional("mean", estimate.mean);
  mapper.map_optional("error", estimate.error);
}

void map_fields(JsonMapper& mapper, Averages& averages) {
  mapper.map("first_step", averages.first_step);
  mapper.map_optional("rows", averages.row_count);
  mapper.map_optional("discarded_rows", averages.discarded_row_count);
  mapper.map_optional("too_short", averages.is_too_short);
  mapper.map("temperature", averages.temperature);
  mapper.map("potential_energy", averages.potential_energy);
  mapper.map("kinetic_energy", averages.kinetic_energy);
  mapper.map("pressure", averages.pressure);
  mapper.map("density", averages.density);
  mapper.map("pressure_tensor", averages.pressure_tensor);
}

void map_fields(JsonMapper& mapper, SegmentResult& segment) {
  mapper.map("name", segment.name);
  mapper.map("first_step", segment.first_step);
  mapper.map("last_step", segment.last_step);
  mapper.map_if("converged", segment.converged);
  mapper.map_if(segment.has_ramp, "ramp", segment.has_ramp);
  mapper.map_if("averages", segment.averages);
}

void map_fields(JsonMapper& mapper, TimeSample& sample) {
  mapper.map_optional("steps", sample.steps);
  mapper.map_optional("seconds", sample.seconds);
}

void map_fields(JsonMapper& mapper, KernelTime& kernel) {
  constexpr const char* kRegistersKey = "registers";
  mapper.map("name", kernel.name);
  mapper.map_optional("calls", kernel.calls);
  mapper.map("total_ms", kernel.total_ms);
  if (mapper.has_key(kRegistersKey)) kernel.resources.emplace();
  if (!kernel.resources) return;
  KernelResources& resources = *kernel.resources;
  const auto map_machine_code = [&](const char* key, auto& value) {  // null after JIT
    const bool is_null = !mapper.is_reading() && resources.code_hash.empty();
    is_null ? mapper.map(key, Json()) : mapper.map_optional(key, value);
  };
  mapper.map_optional("function", resources.function);
  map_machine_code("code_hash", resources.code_hash);
  map_machine_code("instructions", resources.instructions);
  if (resources.code_hash.empty()) resources.instructions = 0;
  mapper.map(kRegistersKey, resources.registers);
  mapper.map_optional("spill_store_bytes", resources.spill_store_bytes);
  mapper.map_optional("spill_load_bytes", resources.spill_load_bytes);
  mapper.map_optional("local_bytes", resources.local_bytes);
  mapper.map_optional("shared_bytes", resources.shared_bytes);
  mapper.map_optional("block", resources.block);
  mapper.map("occupancy", resources.occupancy);
}

void map_fields(JsonMapper& mapper, Device& device) {
  std::string kind = device.gpu ? "gpu" : "cpu";
  mapper.map_optional("kind", kind);
  mapper.map("name", device.name);
  mapper.map_optional("memory_bytes", device.memory_bytes);
  if (kind != "gpu") return;
  GpuProperties& gpu = device.gpu ? *device.gpu : device.gpu.emplace();
  mapper.map_optional("index", gpu.index);
  mapper.map_optional("uuid", gpu.uuid);
  mapper.map_optional("compute_capability", gpu.compute_capability);
  mapper.map_optional("multiprocessors", gpu.multiprocessors);
  mapper.map_optional("max_sm_clock_mhz", gpu.max_sm_clock_mhz);
  mapper.map_optional("max_memory_clock_mhz", gpu.max_memory_clock_mhz);
  mapper.map_optional("driver", gpu.driver);
  mapper.map_optional("driver_cuda", gpu.driver_cuda);
  std::string code = gpu.jit ? "jit" : "sass";
  mapper.map_optional("code", code);
  gpu.jit = code == "jit";
}

void map_fields(JsonMapper& mapper, CudaBuild& cuda) {
  mapper.map_optional("toolkit", cuda.toolkit);
  mapper.map_optional("host_compiler", cuda.host_compiler);
  mapper.map_optional("cub", cuda.cub);
  mapper.map_optional("flags", cuda.flags);
  mapper.map_optional("sass_targets", cuda.sass_targets);
  mapper.map_optional("ptx_targets", cuda.ptx_targets);
}

void map_fields(JsonMapper& mapper, BuildDescription& build) {
  mapper.map_optional("version", build.version);
  mapper.map_optional("commit", build.commit);
  mapper.map_optional("type", build.type);
  mapper.map_optional("host_compiler", build.compiler);
  mapper.map_optional("host_flags", build.flags);
  mapper.map_if("cuda", build.cuda);
}

void map_fields(JsonMapper& mapper, GpuState::Range& range) {
  mapper.map_optional("min", range.min);
  mapper.map_optional("mean", range.mean);
  mapper.map_optional("max", range.max);
}

void map_fields(JsonMapper& mapper, GpuState& state) {
  mapper.map_optional("samples", state.samples);
  mapper.map_if("memory_clock_mhz", state.memory_clock_mhz);
  mapper.map_if("power_limit_w", state.power_limit_w);
  mapper.map_if("power_w", state.power_w);
  mapper.map_if("sm_clock_mhz", state.sm_clock_mhz);
  mapper.map_if("temperature_c", state.temperature_c);
  mapper.map_if(state.seconds > 0, "energy", [&](JsonMapper& energy) {
    energy.map("joules", state.joules);
    energy.map("seconds", state.seconds);
  });
  mapper.map_optional("throttle_reasons", state.throttle_reasons);
}

static void map_result(JsonMapper& mapper, StoredRecord& record) {
  RunResult& result = record.result;
  const bool is_valid = result.status == RunStatus::Ok || result.status == RunStatus::Stopped;
  mapper.map("last_step", result.last_step);
  mapper.map_if(result.status == RunStatus::Stopped, "stopped_by", record.stopped_by);
  mapper.map_if(is_valid, kStateHashKey, result.state_hash);
  mapper.map_if(!is_valid, "error", result.error);
  mapper.map_if(result.first_thermo || result.last_thermo, "thermo", [&](JsonMapper& thermo) {
    thermo.map_if("first", result.first_thermo);
    thermo.map_if("last", result.last_thermo);
  });
  mapper.map_if(!result.segments.empty(), "segments", result.segments);
  mapper.map("performance", [&](JsonMapper& performance) {
    performance.map_if(is_valid, "atom_steps_per_s", result.performance.atom_steps_per_s);
    performance.map_optional("wall_seconds", record.wall_seconds);
    performance.map_optional("startup_seconds", record.startup_seconds);
    performance.map_optional("tuning_seconds", result.performance.tuning_seconds);
    performance.map_optional("warmup", result.performance.warmup);
    performance.map_if(is_valid, "samples", result.performance.samples);
  });
  mapper.map("kernels", result.backend.kernels);
  mapper.map("backend", [&](JsonMapper& backend) {
    backend.map_optional("skin", result.backend.skin);
    backend.map("rebuilds", result.backend.rebuilds);
    backend.map("list_entries", result.backend.list_entries);
    backend.map_optional("memory_bytes", result.backend.memory_bytes);
    backend.map_if("threads", result.backend.threads);
    backend.map_if("kernel_set", result.backend.kernel_set);
    backend.map_if(!record.launch.is_null(), "launch", record.launch);
  });
}

void map_fields(JsonMapper& mapper, StoredRecord& record) {
  mapper.map("schema", record.schema);
  mapper.map("status", record.status);
  mapper.map_optional("started", record.started);
  const bool is_run = record.schema == kRunSchema;
  if (is_run) {
    record.result.status = RunStatus::Failed;
    for (const RunStatus status : {RunStatus::Ok, RunStatus::Stopped, RunStatus::Unstable}) {
      if (record.status == to_string(status)) record.result.status = status;
    }
    mapper.map("n_particles", record.n_particles);
    mapper.map("precision", record.precision);
    mapper.map("first_step", record.first_step);
    if (record.status != "running") map_result(mapper, record);
    mapper.map_optional("notes", record.notes);
  }
  mapper.map(kDeviceKey, record.device);
  mapper.map_if(record.device_shared_by > 1, "device_shared_by", record.device_shared_by);
  mapper.map_if("gpu_state", record.gpu_state);
  mapper.map_optional(kBuildKey, record.build);
  if (!is_run) return;
  mapper.map("versions", [&](JsonMapper& versions) {
    versions.map("number_format", record.number_format);
    versions.map_optional("thermo_csv", record.thermo_log_version);
  });
  mapper.map_optional("config_name", record.config_name);
  mapper.map_optional("config", record.config);
  mapper.map("physics", record.physics);
}

StoredRecord to_stored_record(const RunRecord& record) {
  StoredRecord stored;
  static_cast<RecordFields&>(stored) = record;
  stored.status = record.result ? to_string(record.result->status) : "running";
  stored.started = format_utc_time(record.started);
  if (record.result) stored.result = *record.result;
  if (stored.result.backend.kernel_set) stored.launch = to_json(stored.result.backend.launch);
  stored.build = {kBuild, record.cuda};
  stored.number_format = kNumberFormatVersion;
  stored.thermo_log_version = kThermoLogVersion;
  stored.config_name = record.config.name;
  stored.config = to_json(record.config);
  return stored;
}

StoredRecord read_record(const Json& json, std::string_view schema) {
  require_schema(json, schema);
  return decode_json<StoredRecord>(json);
}

Json to_json(const Device& device) { return encode_json(device); }

Json to_json(const GpuState& state) { return encode_json(state); }

Json describe_build_as_json(const std::optional<CudaBuild>& cuda) {
  return encode_json(BuildDescription{kBuild, cuda});
}

std::string format_utc_time(std::time_t time) {
  std::tm fields{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&time, &fields))};
}

std::string dump_record(const RunRecord& record) {
  return dump_json(encode_json(to_stored_record(record)));
}

std::optional<EarlierRun> read_earlier_run(const std::filesystem::path& file,
                                           const RunRecord& current,
                                           std::size_t segment_index) try {
  const StoredRecord record = read_json(file, [](const Json& json) { return read_record(json); });
  // The round trip through text replaces invalid UTF-8, as it did in the earlier record.
  const auto difference = find_difference(encode_json(record.physics),
                                          parse_json(dump_json(encode_json(current.physics))));
  const Json segments = find_json(record.config, "/protocol");
  const Json current_segments =
      find_json(parse_json(dump_json(to_json(current.config))), "/protocol");
  const Json& settings = segment_index < segments.size() ? segments[segment_index] : record.config;
  const auto thermo_every = decode_json<std::int64_t>(find_json(settings, "/output/thermo/every"));
  return EarlierRun{
      record.status,
      record.first_step,
      record.result.last_step,
      std::max<std::int64_t>(1, thermo_every),
      !segments.empty() && std::mismatch(segments.begin(), segments.end(), current_segments.begin(),
                                         current_segments.end())
                                   .first == segments.end(),
      difference ? std::optional(difference->path.substr(1)) : std::nullopt};
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace mdmini
