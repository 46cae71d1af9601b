#include "perf/doctor/doctor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "cuda/device/diagnosis.hpp"
#include "record/build.hpp"

namespace mdmini::perf {
namespace {

std::pair<int, int> parse_major_minor(const std::string& version) {
  std::pair<int, int> parts;
  char dot = 0;
  std::istringstream(version) >> parts.first >> dot >> parts.second;
  return parts;
}

std::string describe_fit(const GpuFit& fit) {
  const GpuProperties& gpu = *fit.device.gpu;
  if (!fit.problem.empty())
    return fmt::format("On GPU {} it does not run at all: {}.", gpu.index, fit.problem);
  std::string line = fmt::format("On GPU {} it runs {}", gpu.index, fit.runs());
  line += fit.launched ? " (a kernel ran)." : " (by the versions; no kernel was tried).";
  if (!gpu.jit) return line;
  line += " The driver compiles the PTX at the first start, which is slow, and caches the result. ";
  if (fit.why_not_sass.empty()) return line + "Unset CUDA_FORCE_PTX_JIT to run natively.";
  return line + "To run natively, build with -DCMAKE_CUDA_ARCHITECTURES=" +
         std::to_string(gpu.compute_capability) + " and a toolkit that knows that target.";
}

}  // namespace

void GpuFit::record_launch(const std::optional<std::string>& error) {
  launched = true;
  problem = error.value_or("");
}

const char* GpuFit::runs() const {
  return !problem.empty() ? "not at all" : device.gpu->jit ? "by JIT" : "natively";
}

GpuFit predict_fit(const CudaBuild& build, const Device& device) {
  const int capability = device.gpu->compute_capability;
  GpuFit fit{device, "", "", ""};
  if (cuda::needs_jit(build, capability)) {
    fit.why_not_sass = fmt::format("no machine code for sm_{}", capability);
  }
  const bool has_ptx =
      !build.ptx_targets.empty() && std::ranges::min(build.ptx_targets) <= capability;
  if (!has_ptx) {
    fit.why_not_jit = fmt::format("no PTX for compute_{} or older", capability);
  } else if (parse_major_minor(build.toolkit) > parse_major_minor(device.gpu->driver_cuda)) {
    fit.why_not_jit = fmt::format("PTX from CUDA {} is too new for a driver of CUDA {}",
                                  build.toolkit, device.gpu->driver_cuda);
  }
  if (device.gpu->jit && !fit.why_not_jit.empty()) {
    fit.problem = has_ptx ? cuda::describe_new_ptx(build, device)
                          : cuda::describe_missing_code(build, device);
  }
  return fit;
}

bool CompatibilityReport::fits() const {
  const auto runs = [](const GpuFit& fit) { return fit.problem.empty(); };
  return gpus.empty() ? can_use_cpu : std::ranges::all_of(gpus, runs);
}

std::vector<std::string> CompatibilityReport::get_verdicts() const {
  if (gpus.empty())
    return {(can_use_cpu ? "It runs on the CPU: " : "It does not run on a GPU: ") + no_gpu_reason +
            '.'};
  std::vector<std::string> lines(gpus.size());
  std::ranges::transform(gpus, lines.begin(), describe_fit);
  return lines;
}

std::string CompatibilityReport::message() const {
  return fmt::format("{}", fmt::join(get_verdicts(), " "));
}

Document to_document(const CompatibilityReport& report) {
  Document out;
  out.add_table(
      "ll", {"This binary", fmt::format("mdmini {}, commit {}", kBuild.version, kBuild.commit)});
  out.add_row({"  host compiler", kBuild.compiler});
  out.add_row({"  CUDA toolkit", report.build ? report.build->toolkit : "none"});
  if (const auto& build = report.build) {
    out.add_row({"  machine code", cuda::format_target_list("sm_", build->sass_targets)});
    out.add_row({"  PTX", cuda::format_target_list("compute_", build->ptx_targets)});
    out.add_row({"  flags", build->flags});
    out.add_row({"This machine", ""});
    std::string driver = report.gpus.empty() ? "" : report.gpus[0].device.gpu->driver;
    driver += (driver.empty() ? "for CUDA up to " : ", for CUDA up to ") + report.driver_cuda;
    out.add_row({"  driver", report.driver_cuda.empty() ? "none" : driver});
  }
  for (const GpuFit& fit : report.gpus) {
    const Device& device = fit.device;
    out.add_row({fmt::format("  GPU {}", device.gpu->index),
                 fmt::format("{}, sm_{}, {:.1f} GB", device.name, device.gpu->compute_capability,
                             1e-9 * double(device.memory_bytes))});
    out.add_row({"    natively", fit.why_not_sass.empty() ? "yes" : "no: " + fit.why_not_sass});
    out.add_row({"    by JIT", fit.why_not_jit.empty() ? "yes" : "no: " + fit.why_not_jit});
  }
  for (const std::string& line : report.get_verdicts()) out.add_line(line);
  return out;
}

}  // namespace mdmini::perf
