// A GPU's clocks, temperature and throttling, from NVML if the machine has it.
#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <set>

#include "model/record.hpp"

namespace mdmini {

struct GpuState {
  struct Range {
    double min = 0;
    double mean = 0;
    double max = 0;
    int count = 0;
  };
  int samples = 0;
  /// Each is empty if the GPU does not report it.
  std::optional<Range> sm_clock_mhz, memory_clock_mhz, temperature_c, power_w, power_limit_w;
  std::optional<std::set<std::string>> throttle_reasons;
  double joules = 0;  ///< from the first sample to the last, if the GPU has an energy counter
  double seconds = 0;
};

/// Polls NVML on a background thread, since its calls are slow. A no-op for a CPU or without NVML.
class GpuMonitor {
 public:
  explicit GpuMonitor(const Device& device, const std::string& library = "libnvidia-ml.so.1");
  GpuMonitor(const GpuMonitor&) = delete;
  GpuMonitor& operator=(const GpuMonitor&) = delete;
  ~GpuMonitor();

  /// Waits for NVML to initialize, so that it is not timed. Fills in a missing driver version.
  void wait_until_ready(Device& device);
  /// While `is_busy`, samples immediately and then at 10 Hz.
  void set_sampling(bool is_busy);
  /// Stops sampling, and returns the samples since the last call, if any.
  std::optional<GpuState> take();

 private:
  enum class Phase { Idle, Busy, Finished };

  void poll_nvml(const std::string& library, const std::string& uuid);
  void set_phase(Phase phase);

  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::Idle;
  std::promise<std::string> driver_;
  std::mutex state_mutex_;
  GpuState state_;
  std::future<void> thread_;
};

}  // namespace mdmini
