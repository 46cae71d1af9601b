// Packs a list that is buffered by shared-memory bank into the fewest chunks.
#pragma once

#include <bit>

#include "kernels/tiled/tile_lists.hpp"

namespace mdmini::kernels {

/// Chunk k of the buffer holds entry k of each of the eight banks. A bank that is shorter than the
/// list leaves gaps, and a longer one has a surplus. Gap r takes surplus entry r, or else padding.
/// The 64-bit values hold one byte for each bank.
class BankBalance {
 public:
  /// For banks of up to kMaxBufferChunks entries, there are at most 2 * kMaxBufferChunks + 7 gaps.
  static_assert(2 * kMaxBufferChunks + kChunkEntries < 128, "a prefix sum must fit seven bits");

  struct Location {
    int chunk;
    int bank;
  };

  MDMINI_HD BankBalance(std::uint64_t sizes, int chunk_count) : chunk_count_(chunk_count) {
    const std::uint64_t excess = (sizes | kSigns) - replicate(chunk_count);
    const std::uint64_t surplus = excess & ((excess & kSigns) >> 7) * 0x7f;
    surplus_ends_ = surplus * kOnes;
    gap_ends_ = (surplus + replicate(chunk_count) - sizes) * kOnes;
  }

  [[nodiscard]] MDMINI_HD int get_gap_count() const { return int(gap_ends_ >> 56); }
  [[nodiscard]] MDMINI_HD int get_surplus_count() const { return int(surplus_ends_ >> 56); }

  [[nodiscard]] MDMINI_HD Location find_gap(int rank) const {
    const Location found = find_bank(gap_ends_, rank);
    return {chunk_count_ - 1 - found.chunk, found.bank};
  }
  [[nodiscard]] MDMINI_HD Location find_surplus(int rank) const {
    const Location found = find_bank(surplus_ends_, rank);
    return {chunk_count_ + found.chunk, found.bank};
  }

 private:
  static constexpr std::uint64_t kOnes = 0x0101010101010101;
  static constexpr std::uint64_t kSigns = kOnes << 7;

  MDMINI_HD static std::uint64_t replicate(int byte) {
    const std::uint64_t half = std::uint32_t(byte) * std::uint32_t(kOnes);
    return half << 32 | half;
  }

  /// The first bank whose inclusive prefix sum exceeds `rank`, and that sum - rank - 1.
  MDMINI_HD static Location find_bank(std::uint64_t ends, int rank) {
    const std::uint64_t remaining = (ends | kSigns) - replicate(rank + 1);
    const int bank = std::popcount((~std::uint32_t(remaining) & std::uint32_t(kSigns)) |
                                   (~std::uint32_t(remaining >> 32) & std::uint32_t(kSigns)) >> 1);
    return {int(remaining >> (8 * bank & 63) & 0x7f), bank};
  }

  int chunk_count_;
  std::uint64_t surplus_ends_;
  std::uint64_t gap_ends_;
};

}  // namespace mdmini::kernels
