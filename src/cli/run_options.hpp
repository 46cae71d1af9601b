// What `run` and `sweep` share.
#pragma once

#include <algorithm>
#include <cmath>

#include "cli/options.hpp"
#include "sim/recorded_run.hpp"

namespace mdmini::cli {

struct RunOptions : SimulationOptions {
  std::string config;
  bool resume = false;

  void add_run_options(const Command& command, const char* resume_help) {
    command.add_required("config", "CONFIG", config,
                         "A YAML file, or a built-in config such as lj.yaml");
    device = "auto";
    add_simulation_options(command);
    command.add_flag("--resume", resume, resume_help);
  }

  [[nodiscard]] RunRequest to_request() const {
    if (resume && force)
      throw InputError("--resume keeps results and --force removes them; give only one");
    if (resume && out.empty())
      throw InputError("--resume needs --out, the directory of the run to continue");
    using enum ExistingResults;
    return {config, overrides, device, out, resume ? Resume : force ? Replace : Refuse};
  }
};

inline std::string format_duration(double seconds) {
  const auto total = static_cast<std::int64_t>(std::min(std::ceil(seconds), 1e15));
  return total < 3600 ? fmt::format("{}:{:02}", total / 60, total % 60)
                      : fmt::format("{}:{:02}:{:02}", total / 3600, total / 60 % 60, total % 60);
}

inline std::string format_device(const Device& device) {
  if (!device.gpu) return "CPU, " + device.name;
  return fmt::format("GPU {}, {}{}", device.gpu->index, device.name,
                     device.gpu->jit ? ", with code compiled by the driver (JIT)" : "");
}

}  // namespace mdmini::cli
