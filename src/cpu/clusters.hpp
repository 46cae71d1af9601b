// The layout of the half lists of `fixed`.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/chunk_lists.hpp"
#include "physics/precisions.hpp"

namespace mdmini::cpu {

constexpr std::uint32_t kClusterSize = 4;

/// A thread's copy of one particle.
struct alignas(32) Site {
  /// A particle's 32-bit force is valid while its `bound` is below this.
  static constexpr std::uint32_t kBoundLimit = 1U << 14;

  struct Sum {
    Vec3<std::uint32_t> force;  ///< modulo 2^32
    std::uint32_t bound;        ///< on the sum of |force_div_r|; kBoundLimit is int32_sum_limit
  };

  Position<Fixed> position;  ///< on the force grid
  Sum sum;
};

/// Up to kClusterSize consecutive particles that share a list. The list begins with these members,
/// and goes on with each later particle that is within the list radius of any of them.
struct Cluster {
  std::uint32_t first;  ///< the index of its first member within the chunk
  std::uint32_t size;
  std::size_t list_begin;
  std::uint32_t list_size;
};

/// The clusters of one chunk. An entry is kScale times a Site's index, counted from the chunk's
/// first. The last list is followed by kGroup valid entries, so that loops may read whole vectors.
struct ChunkClusters {
  /// x86 scales an index by no more than 8 bytes.
  static constexpr std::uint32_t kScale = sizeof(Site) / 8;

  AlignedBuffer entries;
  std::size_t entry_count;
  std::uint32_t cluster_count;
  std::array<Cluster, kChunk> clusters;
};

}  // namespace mdmini::cpu
