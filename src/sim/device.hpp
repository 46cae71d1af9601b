#pragma once

#include "model/skin.hpp"
#include "sim/simulation.hpp"

namespace mdmini {

/// N for "gpu:N", and 0 for "gpu" and "auto". Any other word is an InputError.
int parse_gpu_index(const std::string& request);

/// The default of the commands that give a verdict: "gpu" in a build with CUDA, so that a dead
/// driver cannot pass on the CPU, and "auto" in any other.
std::string get_default_verdict_device();

/// Opens "auto", "cpu", "gpu" or "gpu:N"; any other word is an InputError. "auto" takes the CPU
/// only where there is no driver or GPU, and says so. Nothing before this call touches CUDA.
Device choose_device(const std::string& request, const LogCallback& notify);

BackendFactory get_backend_factory(const Device& device, const LogCallback& notify = ignore_log);

/// The settings of runs that share a GPU. They apply to systems of any size, and the config's own
/// `compute` keys take precedence.
struct SharedTuning {
  double skin = kDefaultSkin;  ///< in the engine's units
  /// Launch shapes are ranked as if a run had only 1 / gpu_divisor of the multiprocessors.
  int gpu_divisor = 1;

  bool operator==(const SharedTuning&) const = default;
};

BackendFactory get_backend_factory(const Device& device, const SharedTuning& tuning,
                                   const LogCallback& notify = ignore_log);

/// The device of a sweep.
struct SharedDevice {
  Device device;
  std::size_t run_count = 1;             ///< the most that use it at a time
  std::optional<SharedTuning> tuning{};  ///< without it, each run tunes itself
};

/// Generous estimates for one run, in bytes.
struct MemoryEstimate {
  double host = 0;     ///< threads, the initial state and output buffers
  double backend = 0;  ///< particles and neighbor lists
};
MemoryEstimate estimate_memory(const InitialState& start, const ComputeConfig& compute);

}  // namespace mdmini
