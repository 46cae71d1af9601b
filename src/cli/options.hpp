// Options that several commands share.
#pragma once

#include "cli/command.hpp"
#include "sim/device.hpp"

namespace mdmini::cli {

/// Run directories are numbered with three digits.
constexpr std::int64_t kMaxRepeats = 999;

struct OutputOptions {
  std::string out;  ///< empty selects a new numbered directory
  bool force = false;

  void add_output_options(const Command& command) {
    command.add_option("--out", "DIR", out, "The output directory");
    command.add_flag("--force", force, "Replace the results in --out");
  }
};

struct SimulationOptions : OutputOptions {
  std::string device = get_default_verdict_device();
  Strings overrides;

  void add_simulation_options(
      const Command& command,
      const char* set_help = "Change a key of the config, as in integrate.steps=500") {
    command.add_option("--device", "DEVICE", device, "auto, cpu, gpu or gpu:N (" + device + ")");
    command.add_option("--set", "KEY=VALUE", overrides, set_help);
    add_output_options(command);
  }
  /// Checks the syntax of --device without opening it.
  void check_device() const {
    if (device != "cpu") parse_gpu_index(device);
  }
};

struct TimingOptions {
  std::int64_t repeats = 6;
  double threshold_percent = 0.5;
  double timeout_seconds = 600;

  void add_options(const Command& command) {
    command.add_number("--repeats", "N", repeats, 1, kMaxRepeats, "Timed runs per executable");
    command.add_number("--threshold", "PERCENT", threshold_percent, 0, 1e6,
                       "The smallest change that counts");
    command.add_number("--timeout", "SECONDS", timeout_seconds, 0.01, 1e9, "Limit per process");
  }
};

struct FleetOptions {
  double slow_percent = 3;

  void add_fleet_options(const Command& command) {
    command.add_number("--slow", "PERCENT", slow_percent, 0, 100,
                       "In a fleet, a GPU this far below the median is slow");
  }
};

}  // namespace mdmini::cli
