#include "perf/compare/sample.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "record/json.hpp"
#include "record/output_directory.hpp"

namespace mdmini::perf {
namespace {

namespace fs = std::filesystem;

void read_setup(const StoredRecord& record, Sample& sample) {
  sample.started = record.started;
  sample.setup = {{"device", record.device.name},
                  {"commit", record.build.commit},
                  {"host compiler", record.build.compiler + " " + record.build.flags}};
  const auto& gpu = record.device.gpu;
  if (!gpu) return;
  const CudaBuild cuda = record.build.cuda.value_or(CudaBuild{});
  sample.gpu_uuid = gpu->uuid;
  sample.setup["driver"] = gpu->driver + " (CUDA " + gpu->driver_cuda + ")";
  sample.setup["code"] = gpu->jit ? "jit" : "sass";
  sample.setup["toolkit"] = cuda.toolkit;
  sample.setup["nvcc host compiler"] = cuda.host_compiler;
  sample.setup["flags"] = cuda.flags;
  sample.setup["targets"] = fmt::format("sm [{}], PTX [{}]", fmt::join(cuda.sass_targets, ","),
                                        fmt::join(cuda.ptx_targets, ","));
  const GpuState state = record.gpu_state.value_or(GpuState{});
  if (state.sm_clock_mhz && state.sm_clock_mhz->mean >= 0)
    sample.sm_clock_mhz = state.sm_clock_mhz->mean;
  if (state.throttle_reasons) sample.throttle_reasons = *state.throttle_reasons;
}

void read_workload(const StoredRecord& record, Sample& sample) {
  sample.workload = record.physics;
  if (const auto entry = sample.workload.extract("system.file.contents")) {
    sample.start_checksum = entry.mapped();
  }
  sample.workload["n_particles"] = std::to_string(record.n_particles);
  sample.workload["precision"] = to_string(record.precision);
  sample.workload["first_step"] = std::to_string(record.first_step);
  sample.workload["last_step"] = std::to_string(record.result.last_step);
  std::string& kernels = sample.workload[kKernelsKey] =
      find_text(record.config, "/compute/kernels");
  if (const auto used = record.result.backend.kernel_set) sample.kernel_set = to_string(*used);
  sample.has_auto_kernels = kernels == "auto";
  if (sample.has_auto_kernels) kernels = sample.kernel_set.empty() ? "tiled" : sample.kernel_set;
  // Of output.checkpoint, only `every` interrupts the timed steps on a fixed schedule.
  Json output = record.config.contains("output") ? record.config.at("output") : Json::object();
  output.erase("checkpoint");
  sample.workload["output"] = to_plain_text(output);
  sample.workload["output.checkpoint.every"] = find_text(record.config, "/output/checkpoint/every");
  sample.label =
      fmt::format("{}, {} particles, {}, {}", fs::path(record.config_name).filename().string(),
                  record.n_particles, to_string(record.precision), kernels);
}

void read_run(const StoredRecord& record, Sample& sample) {
  const auto& [performance, backend] = std::tie(record.result.performance, record.result.backend);
  if (record.result.status != RunStatus::Ok) {
    throw InputError(fmt::format("the run's status is {:.40}; expected ok", record.status));
  }
  if (record.device_shared_by > 1) {
    throw InputError(
        fmt::format("the run shared its device in a sweep (device_shared_by is {}), so its timings "
                    "cannot be compared",
                    record.device_shared_by));
  }
  read_workload(record, sample);
  if (record.precision == Precision::Fixed) {
    sample.fixed_hash = record.result.state_hash;
    if (sample.fixed_hash.empty()) throw InputError("state_hash is empty");
  }
  sample.number_format = record.number_format;
  sample.particles = require_positive("n_particles", double(record.n_particles));
  if (!std::isnan(backend.skin))
    sample.tuning.push_back("compute.skin=" + to_plain_text(backend.skin));
  if (!record.launch.is_null())
    sample.tuning.push_back("compute.launch=" + to_plain_text(record.launch));
  if (backend.threads) sample.tuning.push_back(fmt::format("compute.threads={}", *backend.threads));
  sample.work = fmt::format("{} rebuilds, {} list entries", backend.rebuilds, backend.list_entries);

  double steps = 0;
  for (const TimeSample& time : performance.samples)
    steps += require_positive("steps", double(time.steps));
  if (steps == 0) throw InputError("the run timed no step");
  const double rate =
      require_positive("atom_steps_per_s", performance.atom_steps_per_s.value_or(NAN));
  sample.timings.push_back({kOverall, sample.particles / rate, 0, {}});
  for (const auto& [name, calls, total_ms, resources] : backend.kernels) {
    if (total_ms == 0) continue;
    if (resources && resources->spill_store_bytes && !resources->spill_load_bytes) {
      throw InputError("is malformed: spill_load_bytes is missing");
    }
    sample.timings.push_back(
        {name, 1e-3 * require_positive("total_ms", total_ms) / steps, calls, resources});
  }
}

void read_probe(const Json& measurements, Sample& sample) {
  sample.label = "probe";
  sample.workload = {{"schema", std::string(kProbeSchema)}};
  for (const Json& entry : measurements) {
    sample.timings.push_back({entry.at("name"), get_positive_number(entry, "seconds"), 0, {}});
  }
  if (sample.timings.empty()) throw InputError("the probe has no measurements");
}

Sample read_sample(const fs::path& file) {
  return read_json(file, [&](const Json& json) {
    const bool is_probe = find_text(json, "/schema") == kProbeSchema;
    const StoredRecord record = read_record(json, is_probe ? kProbeSchema : kRunSchema);
    Sample sample;
    sample.file = file;
    is_probe ? read_probe(json.at("measurements"), sample) : read_run(record, sample);
    read_setup(record, sample);
    return sample;
  });
}

}  // namespace

const Timing* Sample::find(const std::string& name) const {
  const auto found = std::ranges::find(timings, name, &Timing::name);
  return found == timings.end() ? nullptr : &*found;
}

std::vector<Sample> read_samples(const fs::path& path) {
  if (!fs::is_directory(path)) return {read_sample(path)};
  std::vector<Sample> samples;
  std::set<fs::path> seen;  // a link such as "latest" must not count a record twice
  for (const auto& entry : fs::recursive_directory_iterator(path)) {
    // One level of links, so that a set can be gathered with ln -s.
    const fs::path file = entry.is_directory() ? entry.path() / kRecordFile : entry.path();
    if (file.filename() != kRecordFile || !fs::exists(file)) continue;
    if (seen.insert(fs::canonical(file)).second) samples.push_back(read_sample(file));
  }
  if (samples.empty()) throw InputError(path.string() + ": holds no " + kRecordFile);
  std::ranges::sort(samples, {}, [](const Sample& s) { return std::tie(s.started, s.file); });
  return samples;
}

}  // namespace mdmini::perf
