#include "perf/doctor/doctor.hpp"
#include "cli/report_directory.hpp"
#include "cuda/backend.hpp"
#include "record/gpu_monitor.hpp"
#include "util/file.hpp"

namespace mdmini::cli {
namespace {

struct DoctorOptions {
  std::string device = "auto";
  std::string json;
  bool no_launch = false;
};

void examine_gpus(const DoctorOptions& options, perf::CompatibilityReport& compatibility) {
  if (const auto reason = cuda::check_gpu_availability()) {
    compatibility.no_gpu_reason = *reason;
    compatibility.can_use_cpu = options.device == "auto";
    return;
  }
  std::vector<Device> devices =
      options.device == "auto" ? cuda::list_devices()
                               : std::vector{cuda::find_device(parse_gpu_index(options.device))};
  for (Device& device : devices) {
    if (device.gpu->driver.empty()) GpuMonitor(device).wait_until_ready(device);
    perf::GpuFit& fit =
        compatibility.gpus.emplace_back(perf::predict_fit(*compatibility.build, device));
    if (options.no_launch) continue;
    try {
      cuda::open_device(device.gpu->index);
      fit.record_launch(std::nullopt);
    } catch (const MachineError& error) {
      fit.record_launch(error.what());
    }
  }
}

ExitCode execute_doctor(const DoctorOptions& options, Console& console) {
  if (is_same_file(options.json, "/proc/self/exe")) {
    throw InputError("--json " + options.json + ": is this executable; choose another file");
  }
  perf::CompatibilityReport compatibility;
  compatibility.build = cuda::describe_build();
  if (options.device != "cpu") parse_gpu_index(options.device);
  try {
    compatibility.driver_cuda = cuda::get_driver_cuda_version();
    if (options.device == "cpu") {
      compatibility.no_gpu_reason = "--device cpu was given";
      compatibility.can_use_cpu = true;
    } else {
      examine_gpus(options, compatibility);
    }
  } catch (const MachineError& error) {
    compatibility.no_gpu_reason = error.what();
  }
  console.print(perf::to_document(compatibility).to_text());
  if (!compatibility.fits()) console.note_if_quiet(compatibility.message());
  if (!options.json.empty()) write_text(options.json, perf::to_json_text(compatibility));
  return compatibility.fits() ? ExitCode::Ok : ExitCode::Machine;
}

}  // namespace

void add_doctor(const Command& program) {
  const auto [command, options] = program.add_command(
      "doctor", "Check that this executable is compatible with the driver and GPUs",
      execute_doctor);
  command.add_option("--device", "DEVICE", options.device,
                     "auto (the default: every GPU), gpu, gpu:N or cpu");
  command.add_option("--json", "FILE", options.json, "Also write the report as JSON");
  command.add_flag("--no-launch", options.no_launch, "Compare versions only; launch no kernel");
}

}  // namespace mdmini::cli
