// Whether a build is compatible with this machine's driver and GPUs.
#pragma once

#include "model/record.hpp"
#include "util/document.hpp"

namespace mdmini::perf {

struct GpuFit {
  Device device;             ///< says whether the driver would compile PTX
  std::string why_not_sass;  ///< empty if the build's machine code can run here
  std::string why_not_jit;
  std::string problem;  ///< why it does not run, with the fix
  bool launched = false;

  /// Records a test launch, whose result overrides the prediction from the versions.
  void record_launch(const std::optional<std::string>& error);
  /// "natively", "by JIT" or "not at all".
  [[nodiscard]] const char* runs() const;
};

GpuFit predict_fit(const CudaBuild& build, const Device& device);

struct CompatibilityReport {
  std::optional<CudaBuild> build;
  std::string driver_cuda;  ///< empty with no driver
  std::vector<GpuFit> gpus;
  std::string no_gpu_reason;  ///< why there are none
  bool can_use_cpu = false;   ///< whether a run would fall back to the CPU

  [[nodiscard]] bool fits() const;
  /// The verdict, a line for each GPU.
  [[nodiscard]] std::vector<std::string> get_verdicts() const;
  [[nodiscard]] std::string message() const;
};

Document to_document(const CompatibilityReport& compatibility);
std::string to_json_text(const CompatibilityReport& compatibility);

}  // namespace mdmini::perf
