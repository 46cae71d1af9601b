#include "util/host.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "util/errors.hpp"

namespace mdmini {

std::string get_cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name") && line.contains(": ")) {
      return line.substr(line.find(": ") + 2);
    }
  }
  return "CPU";
}

std::uint64_t read_cgroup_memory_limit(const std::filesystem::path& root) {
  std::uint64_t bytes = UINT64_MAX;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is ID:CONTROLLERS:PATH. Version 2 has one hierarchy, which lists no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && !controllers.contains("memory")) continue;
    const char* file = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
    // A scheduler or a container sets its limit on this process's cgroup or on a parent.
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      std::uint64_t limit = 0;
      if (std::ifstream(root / "sys/fs/cgroup" / controllers / group / file) >> limit) {
        bytes = std::min(bytes, limit);
      }
      if (group.empty()) break;
    }
  }
  return bytes;
}

std::uint64_t get_host_memory_bytes() {
  auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) {
    bytes = std::min<std::uint64_t>(bytes, limit.rlim_cur);
  }
  return std::min(bytes, read_cgroup_memory_limit("/"));
}

void require_memory(const std::string& what, double bytes, const std::string& where,
                    std::uint64_t available) {
  if (bytes <= static_cast<double>(available)) return;
  throw MachineError(fmt::format("{} need about {:.3g} GB of memory, and {} has {:.3g} GB", what,
                                 bytes / 1e9, where, static_cast<double>(available) / 1e9));
}

}  // namespace mdmini
