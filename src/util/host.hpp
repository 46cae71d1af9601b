// Facts about the machine that this process runs on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace mdmini {

std::string get_cpu_name();

/// The lowest memory limit of this process's cgroups, v1 or v2, in the file system at `root`.
std::uint64_t read_cgroup_memory_limit(const std::filesystem::path& root);

/// Physical memory, or this process's address-space or cgroup limit if that is less.
std::uint64_t get_host_memory_bytes();

/// Throws MachineError if `bytes`, which `what` needs, is more than `available` in `where`.
void require_memory(const std::string& what, double bytes, const std::string& where,
                    std::uint64_t available);

}  // namespace mdmini
