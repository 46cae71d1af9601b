#include "perf/probe/probe.hpp"
#include "cli/report_directory.hpp"
#include "cuda/backend.hpp"
#include "perf/matrix/matrix.hpp"
#include "util/file.hpp"

namespace mdmini::cli {
namespace {

struct ProbeOptions : OutputOptions {
  std::string device = "gpu";
  std::string record;  ///< set only in a worker process
  std::int64_t repeats = 4;
};

void record_probe(const ProbeOptions& options, int index) {
  cuda::StartupProbe probe = cuda::probe_startup(index);
  GpuMonitor monitor(probe.device);
  monitor.wait_until_ready(probe.device);
  monitor.set_sampling(true);
  const std::vector<cuda::ProbeTime> times = cuda::probe_device(*probe.device.gpu);
  probe.times.insert(probe.times.end(), times.begin(), times.end());
  write_text(options.record,
             perf::make_probe_record(probe, cuda::describe_build(), monitor.take()));
}

void run_probe_processes(const ProbeOptions& options, int index, Console& console) {
  ReportDirectory directory(options, {kProbeFile}, perf::kRunsDirectory);
  cuda::find_device(index);  // throws before earlier results are removed

  const fs::path out = directory.prepare();
  std::vector<fs::path> runs;
  for (std::int64_t i = 0; i < options.repeats; ++i) {
    console.show_progress(double(i) / double(options.repeats), "probing");
    runs.push_back(out / perf::kRunsDirectory / fmt::format("{:03}", i + 1));
    perf::run_probe(fs::read_symlink("/proc/self/exe"), options.device, runs.back());
  }
  console.end_progress();
  const Document table = perf::make_probe_table(runs);
  directory.write(kProbeFile, table.to_markdown());
  console.print(table.to_text() + "\nresults: " + out.string());
}

ExitCode execute_probe(const ProbeOptions& options, Console& console) {
  if (options.device == "cpu") throw InputError("--device cpu: probe times a GPU's driver");
  const int index = parse_gpu_index(options.device);
  try {
    options.record.empty() ? run_probe_processes(options, index, console)
                           : record_probe(options, index);
  } catch (const cuda::CorruptData& error) {
    console.note(error.what());
    return ExitCode::CheckFailed;
  }
  return ExitCode::Ok;
}

}  // namespace

void add_probe(const Command& program) {
  const auto [command, options] = program.add_command(
      "probe", "Time the runtime and driver: start-up, JIT, allocation, copies, launches, atomics",
      execute_probe);
  command.add_option("--device", "DEVICE", options.device, "gpu (the default) or gpu:N");
  options.add_output_options(command);
  command.add_number("--repeats", "N", options.repeats, 1, kMaxRepeats, "Worker processes");
  command.add_option("--record", "FILE", options.record, "");
}

}  // namespace mdmini::cli
