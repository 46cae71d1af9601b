// Finds the CUDA toolkits and host compilers of a matrix.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "model/backend.hpp"
#include "util/process.hpp"

namespace mdmini::perf {

struct Toolkit {
  std::filesystem::path nvcc;
  std::string version;  ///< "12.9.86"
  std::set<int> targets;
};

struct ToolkitSearch {
  Strings nvccs;                    ///< searched first
  std::filesystem::path directory;  ///< has one subdirectory per toolkit; --install adds to it
  bool install = false;
};

/// A toolkit for each name, such as "12.9" or "default". Throws MachineError if one is missing.
std::map<std::string, Toolkit> find_toolkits(const std::set<std::string>& names,
                                             const ToolkitSearch& search,
                                             const LogCallback& notify);

struct Compiler {
  std::filesystem::path path;  ///< empty if the choice is left to CMake
  std::string version;         ///< "12.2.0"
};

/// nvcc accepts only old compilers, and the C++23 host code needs a new one.
struct HostCompilers {
  Compiler cxx;
  Compiler cuda_host;
};

struct CompilerSearch {
  std::filesystem::path source;
  std::filesystem::path host_tree;  ///< if not empty, its C++ compiler is the default
  Strings cmake_options;
  bool install = false;
};

/// That of `search.host_tree`, or else the one that CMake would take. Throws MachineError.
Compiler find_default_cxx(const CompilerSearch& search);

/// The compilers for an `entry` of `host_compilers`, which may be kDefault. Throws MachineError
/// if one is missing, or if `entry` is the default and `nvcc` accepts no installed compiler.
HostCompilers find_host_compilers(const std::string& entry, const std::filesystem::path& nvcc,
                                  const CompilerSearch& search);

}  // namespace mdmini::perf
