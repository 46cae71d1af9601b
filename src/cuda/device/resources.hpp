// Registers, spills and occupancy of this build's kernels.
#pragma once

#include <vector>

#include "kernels/common/launcher.hpp"
#include "model/record.hpp"

namespace mdmini::cuda {

/// The targets that this build has machine code for.
std::vector<int> get_sass_targets();

KernelResources get_resources(const kernels::KernelLaunch& kernel, const GpuProperties& gpu);

}  // namespace mdmini::cuda
