// The description of the machine in a result. It is shared, so it has no user name and no path.
#pragma once

#include "model/record.hpp"
#include "util/json.hpp"

namespace mdmini::perf::bench {

/// All but `device` and `started`, which the runner adds. `requested_device` is that of --device.
Json disclose(const std::optional<CudaBuild>& cuda, const std::string& requested_device);

/// Replaces each word that has a slash with "<path>", keeping a prefix that ends in "=".
std::string redact_paths(const std::string& text);

}  // namespace mdmini::perf::bench
