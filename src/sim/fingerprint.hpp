#pragma once

#include "config/resolved.hpp"
#include "sim/prepare.hpp"

namespace mdmini {

/// The config's fingerprint, with checksums of the input files' contents.
Fingerprint compute_fingerprint(const Config& config, const InputFiles& files);

/// The fingerprint of the run that continues `checkpoint`. Throws InputError, naming the first
/// setting that differs, unless it affects only steps after the checkpoint's. Without
/// `files.start`, the starting file is compared by name only.
Fingerprint reconcile_fingerprints(const Config& config, const InputFiles& files,
                                   const Checkpoint& checkpoint);

/// See System::start_key. Positions enter with 32 bits and velocities as floats, so that the key
/// depends neither on the precision nor on the starting file's format.
std::uint64_t compute_start_key(const State& start);

}  // namespace mdmini
