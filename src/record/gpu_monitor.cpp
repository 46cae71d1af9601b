#include "record/gpu_monitor.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <utility>

#include "util/stopwatch.hpp"

namespace mdmini {
namespace {

/// By bit of nvmlClocksThrottleReasons. Bit 0 means idle, which slows no work.
constexpr std::array kThrottleReasons{
    "",           "application_clocks", "power_cap",      "hw_slowdown",   "sync_boost",
    "sw_thermal", "hw_thermal",         "hw_power_brake", "display_clocks"};

class Nvml {
 public:
  Nvml(const std::string& library, const std::string& uuid)
      : library_(dlopen(library.c_str(), RTLD_NOW)),
        is_initialized_(call("nvmlInit_v2")),
        has_device_(is_initialized_ && call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device_)) {}
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() {
    if (is_initialized_) call("nvmlShutdown");
  }

  [[nodiscard]] bool has_device() const { return has_device_; }

  std::string get_driver_version() {
    std::array<char, 96> text{};
    if (is_initialized_) call("nvmlSystemGetDriverVersion", text.data(), unsigned(text.size() - 1));
    return text.data();
  }

  void add_sample(GpuState& state) {
    const auto read = [&](auto& reading, double unit, const char* function, auto... selector) {
      unsigned raw = 0;
      if (!call(function, device_, selector..., &raw)) return;
      const double value = unit * raw;
      auto& range = reading ? *reading : reading.emplace(GpuState::Range{value, 0, value});
      range.min = std::min(range.min, value);
      range.max = std::max(range.max, value);
      range.mean += (value - range.mean) / ++range.count;
    };
    constexpr int kSmClock = 1;
    constexpr int kMemoryClock = 2;
    constexpr int kDieSensor = 0;
    read(state.sm_clock_mhz, 1, "nvmlDeviceGetClockInfo", kSmClock);
    read(state.memory_clock_mhz, 1, "nvmlDeviceGetClockInfo", kMemoryClock);
    read(state.temperature_c, 1, "nvmlDeviceGetTemperature", kDieSensor);
    read(state.power_w, 1e-3, "nvmlDeviceGetPowerUsage");
    read(state.power_limit_w, 1e-3, "nvmlDeviceGetEnforcedPowerLimit");
    if (unsigned long long total = 0;
        call("nvmlDeviceGetTotalEnergyConsumption", device_, &total)) {
      const double seconds = stopwatch_.restart();
      const unsigned long long previous_total = std::exchange(millijoules_, total);
      if (state.samples > 0 && previous_total > 0) {
        state.joules += 1e-3 * double(total - previous_total);
        state.seconds += seconds;
      }
    }
    state.samples += 1;

    unsigned long long bits = 0;
    if (!call("nvmlDeviceGetCurrentClocksThrottleReasons", device_, &bits)) return;
    if (!state.throttle_reasons) state.throttle_reasons.emplace();
    for (std::size_t bit = 1; bit < kThrottleReasons.size(); ++bit) {
      if ((bits >> bit & 1) != 0) state.throttle_reasons->insert(kThrottleReasons[bit]);
    }
  }

 private:
  /// Returns whether the NVML function `name` exists and succeeded.
  template <class... Args>
  bool call(const char* name, Args... args) {
    void* const function = library_ != nullptr ? dlsym(library_, name) : nullptr;
    return function != nullptr && reinterpret_cast<int (*)(Args...)>(function)(args...) == 0;
  }

  void* library_;
  void* device_ = nullptr;
  bool is_initialized_;
  bool has_device_;
  unsigned long long millijoules_ = 0;  ///< at the last sample
  Stopwatch stopwatch_;
};

}  // namespace

GpuMonitor::GpuMonitor(const Device& device, const std::string& library) {
  if (!device.gpu) return;
  thread_ = std::async(std::launch::async, &GpuMonitor::poll_nvml, this, library, device.gpu->uuid);
}

GpuMonitor::~GpuMonitor() { set_phase(Phase::Finished); }

void GpuMonitor::poll_nvml(const std::string& library, const std::string& uuid) {
  Nvml nvml(library, uuid);
  driver_.set_value(nvml.get_driver_version());
  while (nvml.has_device()) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return phase_ != Phase::Idle; });
    if (phase_ == Phase::Finished) return;
    {
      const std::lock_guard state_lock(state_mutex_);
      lock.unlock();
      nvml.add_sample(state_);
    }
    lock.lock();
    changed_.wait_for(lock, std::chrono::milliseconds(100), [&] { return phase_ != Phase::Busy; });
  }
}

void GpuMonitor::set_phase(Phase phase) {
  const std::lock_guard lock(mutex_);
  if (phase_ == phase) return;
  phase_ = phase;
  changed_.notify_one();
}

void GpuMonitor::wait_until_ready(Device& device) {
  if (!thread_.valid()) return;
  const std::string driver = driver_.get_future().get();
  if (device.gpu->driver.empty()) device.gpu->driver = driver;
}

void GpuMonitor::set_sampling(bool is_busy) { set_phase(is_busy ? Phase::Busy : Phase::Idle); }

std::optional<GpuState> GpuMonitor::take() {
  set_phase(Phase::Idle);
  const std::lock_guard state_lock(state_mutex_);
  const GpuState state = std::exchange(state_, {});
  return state.samples > 0 ? std::optional(state) : std::nullopt;
}

}  // namespace mdmini
