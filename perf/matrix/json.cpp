// Comparisons, matrices and compatibility reports as JSON.
#include "record/json.hpp"
#include "perf/doctor/doctor.hpp"
#include "perf/matrix/matrix.hpp"

namespace mdmini {

/// A name becomes a path component, so it must not contain a separator.
static void map_name(JsonMapper& mapper, std::string& name) {
  mapper.map("name", name);
  if (!mapper.is_reading() || is_plain_name(name)) return;
  throw InputError(fmt::format("the name \"{:.60}\" is not a plain one", name));
}

void map_fields(JsonMapper& mapper, WorkloadConfig& workload) {
  map_name(mapper, workload.name);
  Json config = mapper.is_reading() ? Json() : Json::parse(workload.config);
  mapper.map("config", config);
  workload.config = dump_json(config);
}

void map_fields(JsonMapper& mapper, std::pair<std::string, cuda::CompiledKernel>& entry) {
  auto& [name, kernel] = entry;
  mapper.map("name", name);
  mapper.map("registers", kernel.registers);
  mapper.map("spill_store_bytes", kernel.spill_store_bytes);
  mapper.map_optional("spill_load_bytes", kernel.spill_load_bytes);
  mapper.map_optional("stack_bytes", kernel.stack_bytes);
  mapper.map_optional("shared_bytes", kernel.shared_bytes);
  mapper.map_optional("instructions", kernel.instructions);
  mapper.map_optional("code_hash", kernel.code_hash);
}

}  // namespace mdmini

namespace mdmini::perf {
namespace {

/// JSON stores infinity as null.
auto as_percent(double& log_ratio) {
  return [&log_ratio](JsonMapper& mapper) {
    Json json = to_percent(log_ratio);
    mapper.map_value(json);
    log_ratio = json.is_null() ? HUGE_VAL : std::log1p(double(json) / 100);
  };
}

void map_status(JsonMapper& mapper, CellStatus& status) {
  std::string name(to_string(status));
  mapper.map("status", name);
  const auto names = get_enum_names(status);
  const auto* const found = std::ranges::find(names, name);
  status = found == names.end() ? CellStatus::Failed : CellStatus(found - names.begin());
}

}  // namespace

void map_fields(JsonMapper& mapper, Timing& timing) {
  mapper.map("seconds", timing.seconds);
  mapper.map_optional("calls", timing.calls);
  if (mapper.has_key("registers")) timing.resources.emplace();
  if (!timing.resources) return;
  KernelResources& resources = *timing.resources;
  mapper.map("registers", resources.registers);
  mapper.map_if("spill_store_bytes", resources.spill_store_bytes);
  mapper.map_if("spill_load_bytes", resources.spill_load_bytes);
  mapper.map_optional("local_bytes", resources.local_bytes);
  mapper.map_optional("occupancy", resources.occupancy);
  mapper.map_if(!resources.code_hash.empty(), "code_hash", resources.code_hash);
}

void map_fields(JsonMapper& mapper, ComparedTime& time) {
  Change& change = time.change;
  double low = change.estimate - change.margin;
  double high = change.estimate + change.margin;
  mapper.map("name", time.a.name);
  mapper.map("verdict", time.verdict);
  mapper.map_optional("affects_step", time.affects_step);
  mapper.map("change_percent", as_percent(change.estimate));
  mapper.map("interval_percent", std::array{as_percent(low), as_percent(high)});
  change.margin = high - change.estimate;
  mapper.map("detectable_percent", as_percent(change.detectable));
  mapper.map_optional("control_percent", as_percent(time.control));
  mapper.map_optional("control_failed", time.control_failed);
  mapper.map("cause", time.cause);
  mapper.map("a", time.a);
  mapper.map("b", time.b);
}

void map_fields(JsonMapper& mapper, ComparedWorkload& workload) {
  mapper.map("label", workload.label);
  mapper.map("hashes_differ", workload.hashes_differ);
  mapper.map("a", workload.evidence_a);
  mapper.map("b", workload.evidence_b);
  mapper.map("times", workload.times);
  mapper.map_optional("unmatched", workload.unmatched);
}

void map_fields(JsonMapper& mapper, Comparison& comparison) {
  double resolution_percent = 100 * comparison.resolution;
  double threshold_percent = 100 * comparison.threshold;
  const char* const status = comparison.has_failed()        ? "failed"
                             : comparison.is_inconclusive() ? "inconclusive"
                                                            : "ok";
  mapper.map("schema", std::string(kComparisonSchema));
  mapper.map("status", std::string(status));
  mapper.map("summary", summarize(comparison));
  mapper.map_optional("threshold_percent", threshold_percent);
  mapper.map_optional("resolution_percent", resolution_percent);
  mapper.map_optional("confidence", 1 - kAlpha);
  mapper.map_optional("workloads", comparison.workloads);
  comparison.threshold = threshold_percent / 100;
  comparison.resolution =
      std::isnan(resolution_percent) ? kDefaultResolution : resolution_percent / 100;
}

void map_fields(JsonMapper& mapper, Compiler& compiler) {
  if (!mapper.is_reading() && compiler.path.empty()) return;  // written as null
  std::string path = compiler.path;
  mapper.map("path", path);
  compiler.path = path;
  mapper.map("version", compiler.version);
}

void map_fields(JsonMapper& mapper, BuiltCell& cell) {
  CellConfig& config = cell.config;
  map_name(mapper, config.name);
  map_status(mapper, cell.status);
  cell.status = std::min(cell.status, CellStatus::Failed);  // the others are outcomes of a run
  mapper.map("message", cell.message);
  mapper.map_optional("toolkit", cell.toolkit_version);
  mapper.map_optional("host_compiler", config.host_compiler);
  mapper.map_optional("cxx_compiler", cell.compilers.cxx);
  mapper.map_optional("cuda_host_compiler", cell.compilers.cuda_host);
  mapper.map_optional("flags", config.flags);
  mapper.map("kernels_only", config.kernels_only);
  mapper.map_if("sass_target", config.sass);
  mapper.map_if("ptx_target", config.ptx);
  mapper.map_optional("changes", cell.changes);
  std::vector<std::pair<std::string, cuda::CompiledKernel>> kernels(cell.kernels.begin(),
                                                                    cell.kernels.end());
  mapper.map_optional("kernels", kernels);
  cell.kernels.insert(kernels.begin(), kernels.end());
}

void map_fields(JsonMapper& mapper, Matrix& matrix) {
  mapper.map("schema", std::string(kMatrixSchema));
  mapper.map_optional("status", std::string(matrix.get_status()));
  mapper.map_optional("gaps", matrix.gaps);
  mapper.map("workloads", matrix.workloads);
  mapper.map("cells", matrix.cells);
}

void map_fields(JsonMapper& mapper, WorkloadTimes& times) {
  mapper.map("atom_steps_per_s", times.atom_steps_per_s);
  mapper.map_if(!times.changes.empty(), "changes", times.changes);
}

void map_fields(JsonMapper& mapper, CellRun& cell_run) {
  mapper.map("cell", cell_run.cell);
  mapper.map("code", cell_run.code);
  map_status(mapper, cell_run.status);
  mapper.map("message", cell_run.message);
  mapper.map("workloads", cell_run.workloads);
}

void map_fields(JsonMapper& mapper, MatrixRun& run) {
  mapper.map("schema", std::string(kMatrixRunSchema));
  mapper.map("status", std::string(run.get_status()));
  mapper.map_optional("gaps", run.gaps);
  mapper.map("hashes_agree", run.hashes.empty() ? Json() : Json(run.hashes_agree()));
  mapper.map("hashes", run.hashes);
  mapper.map("trials", run.cell_runs);
}

std::string to_json_text(const CompatibilityReport& compatibility) {
  Json out = {{"schema", kDoctorSchema},
              {"fits", compatibility.fits()},
              {"message", compatibility.message()},
              {"build", describe_build_as_json(compatibility.build)},
              {"driver_cuda", compatibility.driver_cuda},
              {"gpus", Json::array()}};
  for (const GpuFit& fit : compatibility.gpus) {
    out["gpus"].push_back({{"device", mdmini::to_json(fit.device)},
                           {"runs", fit.runs()},
                           {"launched", fit.launched},
                           {"why_not_sass", fit.why_not_sass},
                           {"why_not_jit", fit.why_not_jit}});
  }
  return dump_json(out);
}

std::string to_json_text(const Comparison& comparison) {
  return dump_json(encode_json(comparison));
}
std::string to_json_text(const Matrix& matrix) { return dump_json(encode_json(matrix)); }
std::string to_json_text(const MatrixRun& run) { return dump_json(encode_json(run)); }

Comparison read_comparison(const Json& json) { return decode_json<Comparison>(json); }
MatrixRun read_matrix_run(const Json& json) { return decode_json<MatrixRun>(json); }

Matrix read_matrix(const Json& json) {
  require_schema(json, kMatrixSchema);
  return decode_json<Matrix>(json);
}

}  // namespace mdmini::perf
