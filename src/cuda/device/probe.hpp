// Timings of the CUDA runtime and driver, with no simulation. docs/probe.md says what each covers.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "model/record.hpp"

namespace mdmini::cuda {

struct ProbeTime {
  std::string name;
  double seconds = 0;
  double amount = 0;  ///< work done in that time, if a rate applies
  std::string unit;   ///< of the amount
};

struct StartupProbe {
  Device device;
  std::optional<int> numa_node;
  std::vector<ProbeTime> times;
};

/// Data read back from the GPU differs from the expected values.
struct CorruptData : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Opens GPU `index`. It must be this process's first use of CUDA.
StartupProbe probe_startup(int index);

/// The driver's JIT cache must be switched on, and empty.
std::vector<ProbeTime> probe_device(const GpuProperties& gpu);

}  // namespace mdmini::cuda
