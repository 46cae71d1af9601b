// Verifies a result directory from an untrusted source.
#pragma once

#include "perf/bench/result.hpp"

namespace mdmini::perf::bench {

/// In hexadecimal, as sha256sum prints it.
std::string compute_sha256(std::string_view bytes);
/// The checksums of the result files in `directory`, in the format of sha256sum.
std::string make_manifest(const std::filesystem::path& directory);

/// Recomputes the result from its records. Opens only the four result files, and follows no link.
/// Throws InputError if kBenchFile is missing or malformed, or a file is not a regular file.
Result verify(const std::filesystem::path& directory);

}  // namespace mdmini::perf::bench
