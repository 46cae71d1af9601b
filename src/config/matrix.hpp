// The YAML file of `mdmini matrix build`. docs/matrix.md is the reference.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace mdmini {

/// Selects CMake's default toolkit or host compiler, or no extra flags.
constexpr const char* kDefault = "default";

/// One build.
struct CellConfig {
  std::string name;  ///< safe as a file name
  std::string toolkit;
  std::optional<int> sass;  ///< 90 for sm_90
  std::optional<int> ptx;
  std::string host_compiler;
  std::vector<std::string> flags;  ///< for nvcc
  bool kernels_only = false;
};

struct WorkloadConfig {
  std::string name;    ///< safe as a file name
  std::string config;  ///< resolved JSON that refers to no input file
  std::string file{};  ///< the config that it was read from; empty if built in
};

struct MatrixConfig {
  std::vector<CellConfig> cells;
  std::vector<WorkloadConfig> workloads;
};

/// Letters, digits and "+-._", and no leading dot or dash.
bool is_plain_name(const std::string& name);

/// Throws InputError, naming the file, the line and the key.
MatrixConfig load_matrix(const std::string& file);

}  // namespace mdmini
