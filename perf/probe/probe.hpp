// `mdmini probe`'s processes and records.
#pragma once

#include <filesystem>

#include "cuda/device/probe.hpp"
#include "record/gpu_monitor.hpp"
#include "util/document.hpp"

namespace mdmini::perf {

/// The record of one process.
std::string make_probe_record(const cuda::StartupProbe& probe,
                              const std::optional<CudaBuild>& build,
                              const std::optional<GpuState>& state);

/// Runs `program probe --record` with a JIT cache of its own, and leaves the record in `directory`.
/// Throws MachineError or cuda::CorruptData.
void run_probe(const std::filesystem::path& program, const std::string& device,
               const std::filesystem::path& directory);

/// Each operation's median over the records in `directories`.
Document make_probe_table(const std::vector<std::filesystem::path>& directories);

}  // namespace mdmini::perf
