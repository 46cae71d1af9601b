#include "perf/probe/probe.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "perf/compare/statistics.hpp"
#include "record/json.hpp"
#include "record/output_directory.hpp"
#include "util/json.hpp"
#include "util/process.hpp"

namespace mdmini::perf {
namespace {

namespace fs = std::filesystem;

constexpr double kTimeoutSeconds = 300;

std::string format_operation_rate(double per_second, const std::string& unit) {
  if (unit.empty()) return "";
  const int power = std::clamp(int(std::log10(per_second) / 3), 1, 3);
  return fmt::format("{:.4g} {}{}{}/s", per_second / std::pow(1e3, power), " kMG"[power],
                     unit == "B" ? "" : " ", unit);
}

}  // namespace

std::string make_probe_record(const cuda::StartupProbe& probe,
                              const std::optional<CudaBuild>& build,
                              const std::optional<GpuState>& state) {
  Json out = {{"schema", kProbeSchema},
              {"status", "ok"},
              {"started", format_utc_time(std::time(nullptr))},
              {"device", mdmini::to_json(probe.device)},
              {"numa_node", probe.numa_node ? Json(*probe.numa_node) : Json()},
              {"build", describe_build_as_json(build)}};
  if (state) out["gpu_state"] = mdmini::to_json(*state);
  for (const auto& [name, seconds, amount, unit] : probe.times) {
    out["measurements"].push_back(
        {{"name", name}, {"seconds", seconds}, {"amount", amount}, {"unit", unit}});
  }
  return dump_json(out);
}

void run_probe(const fs::path& program, const std::string& device, const fs::path& directory) {
  const fs::path cache = directory / "jit-cache";
  fs::create_directories(cache);
  Strings environment = get_jit_environment(cache);
  environment.emplace_back("CUDA_MODULE_LOADING=LAZY");  // or the context would load the modules
  const ProcessResult exit =
      execute({program, "probe", "--device", device, "--record", directory / kRecordFile},
              environment, kTimeoutSeconds);
  fs::remove_all(cache);
  if (exit.has_code(ExitCode::CheckFailed)) throw cuda::CorruptData(exit.describe_failure());
  if (!exit.is_ok()) throw MachineError("the probe ended with " + exit.describe_failure());
}

Document make_probe_table(const std::vector<fs::path>& directories) {
  std::map<std::string, std::vector<double>> seconds;
  Json record;
  for (const fs::path& directory : directories) {
    record = read_json(directory / kRecordFile, [](Json json) { return json; });
    for (const Json& time : record.at("measurements"))
      seconds[time.at("name")].push_back(time.at("seconds"));
  }
  Document out;
  const auto get_field = [&](const char* pointer) {
    return to_plain_text(find_json(record, pointer));
  };
  out.add_line(fmt::format(
      "{}, NUMA node {}, driver {}, CUDA {}; processes: {}", get_field("/device/name"),
      record.at("numa_node").is_null() ? "unknown" : record.at("numa_node").dump(),
      get_field("/device/driver"), get_field("/build/cuda/toolkit"), directories.size()));
  out.add_table("lrrrr", {"operation", "median us", "min", "max", "rate"});
  for (const Json& time : record.at("measurements")) {
    const std::vector<double>& all = seconds.at(time.at("name"));
    const double median = compute_median(all);
    Document::Row row{time.at("name").get<std::string>()};
    for (const double value : {median, std::ranges::min(all), std::ranges::max(all)})
      row.push_back(fmt::format("{:.1f}", 1e6 * value));
    row.push_back(format_operation_rate(time.at("amount").get<double>() / median, time.at("unit")));
    out.add_row(row);
  }
  return out;
}

}  // namespace mdmini::perf
