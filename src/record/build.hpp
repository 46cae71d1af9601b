#pragma once

#include <string>

namespace mdmini {

/// The C++ side of the build; CudaBuild is the CUDA side.
struct HostBuild {
  std::string version;
  std::string commit;  ///< with "-dirty" after changes; "unknown" outside a git checkout
  std::string compiler;
  std::string type;
  std::string flags;
};

/// Defined in a source that describe_build.cmake writes.
extern const HostBuild kBuild;

}  // namespace mdmini
