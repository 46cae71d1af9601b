// What a comparison takes from the record of one process: a run's or a probe's.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/record.hpp"

namespace mdmini::perf {

constexpr const char* kOverall = "overall";
/// In Sample::workload: the kernel set that the config names, or that `auto` chose.
constexpr const char* kKernelsKey = "compute.kernels";

using Facts = std::map<std::string, std::string>;

struct Timing {
  std::string name;
  double seconds = 0;  ///< for each step of a run, or each operation of a probe
  std::int64_t calls = 0;
  std::optional<KernelResources> resources;
};

struct Sample {
  std::filesystem::path file;
  std::string started;
  std::string label;  ///< of the workload
  Facts workload;     ///< alike in samples that can be compared
  /// Alike within one side: device, driver, code, toolkit, flags, targets, host compiler, commit.
  Facts setup;
  /// Of system.file. It is not in `workload`, because the records of mdmini 0.1.0 lack it.
  std::string start_checksum;
  std::string gpu_uuid;
  std::string kernel_set;  ///< the one that ran; empty on the CPU
  bool has_auto_kernels = false;
  std::vector<std::string> tuning;  ///< the overrides that pin it
  std::string work;                 ///< rebuilds and list entries
  std::string fixed_hash;           ///< empty in other precisions
  int number_format = 0;
  double particles = 0;
  std::optional<double> sm_clock_mhz;
  std::set<std::string> throttle_reasons;
  std::vector<Timing> timings;  ///< a run's first is kOverall

  [[nodiscard]] const Timing* find(const std::string& name) const;
};

/// A record, or every record.json under a directory, in order of time. Throws InputError if there
/// is none, or one is malformed or of a run that did not finish.
std::vector<Sample> read_samples(const std::filesystem::path& path);

}  // namespace mdmini::perf
