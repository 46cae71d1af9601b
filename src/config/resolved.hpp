#pragma once

#include "model/config.hpp"

namespace mdmini {

/// Each setting that affects the trajectory, as text, by dotted key. Checkpoints store it.
using Fingerprint = std::map<std::string, std::string>;

/// Identifies input files by name only; compute_fingerprint adds their checksums.
Fingerprint compute_config_fingerprint(const Config& config);

/// JSON with every default filled in and absolute paths. JSON is YAML, so parse_config returns the
/// same Config from any directory.
std::string dump_resolved_config(const Config& config);

}  // namespace mdmini
