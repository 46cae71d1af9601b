#pragma once

#include <xxhash.h>

#include <cstdint>
#include <span>

namespace mdmini {

/// XXH3 of the bytes of a contiguous container, seeded with the hash so far.
std::uint64_t chain_hash(std::uint64_t hash, const auto& values) {
  const std::span bytes = std::as_bytes(std::span(values));
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
}

}  // namespace mdmini
