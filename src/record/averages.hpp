// Means and standard errors of the thermo rows of each segment. docs/running.md has the method.
#pragma once

#include <filesystem>

#include "model/record.hpp"

namespace mdmini {

/// Sets `averages` of each segment that has rows in `thermo_file` and is not a minimization (whose
/// `converged` is set). Reads the file once, in constant memory. Throws InputError.
void add_averages(const std::filesystem::path& thermo_file, std::size_t particle_count,
                  std::vector<SegmentResult>& segments);

}  // namespace mdmini
