#include "perf/bench/disclosure.hpp"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <fstream>
#include <random>
#include <thread>

#include "perf/bench/verify.hpp"
#include "record/json.hpp"
#include "util/file.hpp"
#include "util/host.hpp"

namespace mdmini::perf::bench {
namespace {

/// The environment variables that affect performance.
constexpr std::array kVariables{"CUDA_VISIBLE_DEVICES",
                                "CUDA_FORCE_PTX_JIT",
                                "CUDA_MODULE_LOADING",
                                "CUDA_LAUNCH_BLOCKING",
                                "CUDA_DEVICE_MAX_CONNECTIONS",
                                "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
                                "OMP_NUM_THREADS",
                                "OMP_PROC_BIND",
                                "OMP_PLACES",
                                "OMP_WAIT_POLICY",
                                "LD_PRELOAD"};

std::string read_os_name() {
  std::ifstream release("/etc/os-release");
  for (std::string key, value; std::getline(std::getline(release, key, '='), value);) {
    std::erase(value, '"');
    if (key == "PRETTY_NAME") return value;
  }
  return "";
}

}  // namespace

std::string redact_paths(const std::string& text) {
  std::string redacted = text;
  for (std::size_t slash = 0; (slash = redacted.find('/', slash)) != std::string::npos; ++slash) {
    const std::size_t end = std::min(redacted.find_first_of(" \t\n\v\f\r", slash), redacted.size());
    if (end == slash + 1) continue;
    slash = redacted.find_last_of(" \t\n\v\f\r=", slash) + 1;  // npos + 1 is 0
    redacted.replace(slash, end - slash, "<path>");
  }
  return redacted;
}

Json disclose(const std::optional<CudaBuild>& cuda, const std::string& requested_device) {
  utsname system{};
  uname(&system);
  BuildDescription build{kBuild, cuda};
  build.flags = redact_paths(build.flags);
  if (cuda) build.cuda->flags = redact_paths(cuda->flags);
  std::map<std::string, std::string> environment;
  for (const char* name : kVariables) {
    if (const char* value = std::getenv(name)) environment[name] = redact_paths(value);
  }
  std::random_device random;
  const Json disclosure = encode_json([&](JsonMapper& mapper) {
    mapper.map("run_id", fmt::format("{:08x}{:08x}", random(), random()));
    mapper.map("executable_sha256", compute_sha256(MappedFile("/proc/self/exe").bytes()));
    mapper.map("requested_device", std::string(requested_device));
    mapper.map(kBuildKey, build);
    mapper.map("environment", environment);
    mapper.map("machine", [&](JsonMapper& machine) {
      machine.map("cpu", get_cpu_name());
      machine.map("cpu_threads", std::thread::hardware_concurrency());
      machine.map("memory_bytes", get_host_memory_bytes());
      machine.map("os", read_os_name());
      machine.map("kernel", std::string(system.release));
      machine.map("glibc", std::string(gnu_get_libc_version()));
    });
  });
  return parse_json(dump_json(disclosure));  // which replaces invalid UTF-8
}

}  // namespace mdmini::perf::bench
