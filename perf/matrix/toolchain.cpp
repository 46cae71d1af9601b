#include "perf/matrix/toolchain.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "config/matrix.hpp"
#include "util/json.hpp"

namespace mdmini::perf {
namespace {

namespace fs = std::filesystem;

std::optional<Toolkit> query_toolkit(const std::string& name) {
  const auto nvcc = find_program(name);
  if (!nvcc) return std::nullopt;
  const ProcessResult version = execute({*nvcc, "--version"});
  const std::size_t offset = version.output.find(", V");
  if (!version.is_ok() || offset == std::string::npos) return std::nullopt;
  Toolkit toolkit{*nvcc, "", {}};
  std::istringstream(version.output.substr(offset + 3)) >> toolkit.version;
  std::istringstream codes(execute({*nvcc, "--list-gpu-code"}).output);
  for (int target = 0; codes.ignore(1000, '_') >> target;) toolkit.targets.insert(target);
  return toolkit;
}

/// In order of preference: those of --nvcc, then CMake's default, then the rest.
std::vector<Toolkit> list_installed_toolkits(const ToolkitSearch& search) {
  std::vector<Toolkit> found;
  for (const std::string& nvcc : search.nvccs) {
    const auto toolkit = query_toolkit(nvcc);
    if (!toolkit) throw InputError("--nvcc " + nvcc + ": is not a working nvcc");
    found.push_back(*toolkit);
  }
  const char* const chosen = std::getenv("CUDACXX");
  Strings candidates{chosen != nullptr ? chosen : "nvcc", "/usr/local/cuda/bin/nvcc"};
  for (const fs::path& parent : {search.directory, fs::path("/usr/local"), fs::path("/opt")}) {
    std::error_code ignored;
    const std::set<fs::path> directories(fs::directory_iterator(parent, ignored), {});
    for (const fs::path& directory : directories) candidates.push_back(directory / "bin/nvcc");
  }
  for (const std::string& candidate : candidates) {
    if (const auto toolkit = query_toolkit(candidate)) found.push_back(*toolkit);
  }
  return found;
}

Toolkit install_toolkit(const std::string& version, const fs::path& prefix,
                        const LogCallback& notify) {
  if (!find_program("micromamba")) {
    throw MachineError("--install needs micromamba on the PATH; see https://mamba.readthedocs.io");
  }
  if (fs::exists(prefix)) {
    throw MachineError(fmt::format("{} has no nvcc {} that runs; remove it, to install that there",
                                   prefix.string(), version));
  }
  notify(fmt::format("installing CUDA {} from conda-forge into {}", version, prefix.string()));
  // cuda-nvcc would also bring conda's gcc and sysroot.
  const ProcessResult exit =
      execute({"micromamba", "create", "--yes", "--prefix", prefix, "--override-channels",
               "--channel", "conda-forge", "cuda-version=" + version, "cuda-nvcc-impl"});
  const auto toolkit = exit.is_ok() ? query_toolkit(prefix / "bin/nvcc") : std::nullopt;
  if (toolkit) return *toolkit;
  fs::remove_all(prefix);
  throw MachineError(
      fmt::format("cannot install CUDA {}. micromamba said:\n{}", version, exit.output));
}

/// For the C++23 host code, as in CMakeLists.txt.
constexpr int kMinGccVersion = 13;

Compiler find_compiler(const std::string& name) {
  const auto path = find_program(name);
  if (!path) throw MachineError("found no " + name + "; install it, or put it on the PATH");
  Compiler compiler{*path, ""};
  std::istringstream(execute({*path, "-dumpfullversion", "-dumpversion"}).output) >>
      compiler.version;
  return compiler;
}

/// The value that CMake would give `variable`: from the last -D among `cmake_options`, or else from
/// the environment. Empty if neither sets it.
std::string get_cmake_setting(const Strings& cmake_options, const std::string& variable,
                              const char* environment_variable) {
  const char* const inherited = std::getenv(environment_variable);
  std::string value = inherited != nullptr ? inherited : "";
  for (const std::string& option : cmake_options) {
    if (option.substr(0, option.find_first_of(":=")) != "-D" + variable) continue;
    value = option.substr(option.find('=') + 1);
  }
  return value;
}

Compiler find_cuda_host(const fs::path& nvcc, const Compiler& cxx, const CompilerSearch& search) {
  const std::string name =
      get_cmake_setting(search.cmake_options, "CMAKE_CUDA_HOST_COMPILER", "CUDAHOSTCXX");
  if (!name.empty()) return find_compiler(name);
  const fs::path script = fs::absolute(search.source / ".ci/cuda-host-compiler");
  if (!fs::exists(script)) return {};  // the source of mdmini 0.1.0
  Strings command{script, nvcc, cxx.path};
  if (search.install) command.insert(command.begin() + 1, "--install");
  ProcessResult exit = execute(command);
  if (exit.output.ends_with('\n')) exit.output.pop_back();
  if (!exit.is_ok()) {
    throw MachineError(fmt::format("found no host compiler for {}{}:\n{}", nvcc.string(),
                                   search.install ? "" : " (--install gets one)", exit.output));
  }
  // The last line, after any installer's log.
  return find_compiler(exit.output.substr(exit.output.rfind('\n') + 1));
}

}  // namespace

Compiler find_default_cxx(const CompilerSearch& search) {
  Strings options = search.cmake_options;
  const fs::path cache_file = search.host_tree / "CMakeCache.txt";
  if (!search.host_tree.empty() && fs::exists(cache_file)) {
    std::istringstream cache(read_text(cache_file));
    for (std::string line; std::getline(cache, line);) options.push_back("-D" + line);
  }
  const std::string name = get_cmake_setting(options, "CMAKE_CXX_COMPILER", "CXX");
  return find_compiler(name.empty() ? "c++" : name);
}

HostCompilers find_host_compilers(const std::string& entry, const fs::path& nvcc,
                                  const CompilerSearch& search) {
  if (entry == kDefault) {
    const Compiler cxx = find_default_cxx(search);
    return {cxx, find_cuda_host(nvcc, cxx, search)};
  }
  const Compiler named = find_compiler(entry);
  const long major_version = std::strtol(named.version.c_str(), nullptr, 10);
  return {major_version >= kMinGccVersion ? named : find_default_cxx(search), named};
}

std::map<std::string, Toolkit> find_toolkits(const std::set<std::string>& names,
                                             const ToolkitSearch& search,
                                             const LogCallback& notify) {
  const std::vector<Toolkit> all = list_installed_toolkits(search);
  std::map<std::string, Toolkit> chosen;
  Strings missing;
  for (const std::string& name : names) {
    const auto found = std::ranges::find_if(all, [&](const Toolkit& toolkit) {
      return name == kDefault || toolkit.version.starts_with(name + '.');
    });
    if (found != all.end()) {
      chosen[name] = *found;
    } else if (search.install && name != kDefault) {
      chosen[name] = install_toolkit(name, fs::absolute(search.directory / name), notify);
    } else {
      missing.push_back(name);
    }
  }
  if (missing.empty()) return chosen;
  throw MachineError(
      fmt::format("found no CUDA {}; name its nvcc with --nvcc, get it from conda-forge with "
                  "--install, or select other cells with --only",
                  fmt::join(missing, " and no CUDA ")));
}

}  // namespace mdmini::perf
