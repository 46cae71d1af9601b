// Writes a thread's neighbor list in an order that avoids most bank conflicts in the step kernel.
//
// Shared memory serves 16-byte loads to eight lanes at a time, conflict-free only if their indices
// differ modulo 8. So entry e of each chunk is, where possible, an index congruent to e + lane. The
// writer buffers neighbors in windows of eight consecutive indices, one per bank, and then emits
// the banks round-robin.
#pragma once

#include "kernels/common/common.cuh"
#include "kernels/tiled/tile_lists.hpp"

namespace mdmini::kernels {

class ListWriter {
 public:
  /// `tables` has kWriterBytes for each thread of the block.
  __device__ ListWriter(uint4* chunks, int capacity, std::uint16_t* tables)
      : chunks_(chunks),
        capacity_(capacity),
        table_(tables + threadIdx.x / kWarp * (kWindows + 1) * kWarp + threadIdx.x % kWarp) {}

  [[nodiscard]] __device__ bool has_capacity(int count) const {
    return windows_ * kBanks + count <= kWindows * kBanks;
  }

  /// Bit 31 - b of `mask` selects shared index first + b.
  __device__ void add(unsigned mask, int first) {
    for (first += get_rotation(); mask != 0; mask <<= kBanks, first += kBanks) {
      const int leading_zeros = __clz(int(mask));
      mask <<= leading_zeros;
      first += leading_zeros;
      const unsigned replicated = __byte_perm(mask, 0, 0x3333);
      const unsigned by_bank = __funnelshift_r(replicated, replicated, first);
      for (int bank = 0; bank < kBanks; ++bank) {
        banks_[bank] = __funnelshift_l(by_bank << bank, banks_[bank], 1);
      }
      set_window(windows_++, first);
    }
  }

  /// Writes the buffered entries as whole chunks, or only counts them if they exceed capacity_.
  __device__ void flush() {
    std::uint64_t sizes = 0;  // a byte for each bank
    int entries = 0;
    for (int bank = 0; bank < kBanks; ++bank) {
      sizes |= std::uint64_t(__popc(banks_[bank])) << 8 * bank;
      entries += __popc(banks_[bank]);
    }
    const int count = (entries + kChunkEntries - 1) / kChunkEntries;
    if ((chunk_count_ + count) * kChunkEntries <= capacity_)
      write_bank_interleaved(chunks_ + chunk_count_ * kWarp, count, sizes);
    chunk_count_ += count;
    windows_ = 0;
    for (unsigned& bank : banks_) bank = 0;
  }

  [[nodiscard]] __device__ int get_chunk_count() const { return chunk_count_; }

 private:
  static constexpr int kBanks = kChunkEntries;

  /// Shared index i is in bank (i + get_rotation()) % 8.
  __device__ static int get_rotation() { return kBanks - int(threadIdx.x % kBanks); }

  __device__ void set_window(int window, int rotated) const {
    table_[window * kWarp] = std::uint16_t((rotated + kBanks - 1) * kEntryScale);
  }

  __device__ unsigned pop_window(int bank) {
    const int bit = 31 - __clz(int(banks_[bank]));
    banks_[bank] &= ~(1U << (bit & 31));
    return (table_ + (windows_ - 1) * kWarp)[-bit * kWarp];
  }

  /// Packs the 16-bit entries of window `low` in `bank` and window `high` in bank + 1.
  __device__ static unsigned pack_entries(unsigned low, unsigned high, int bank) {
    const unsigned banks = (bank + (bank + 1) * 0x10000U) * kEntryScale;
    constexpr unsigned kBankBits = (kBanks - 1) * kEntryScale * 0x10001U;
    return ((low + (high << 16) - banks) & ~kBankBits) + banks -
           get_rotation() * kEntryScale * 0x10001U;
  }

  /// A bank with fewer than `count` entries leaves padding, which other banks' surplus overwrites.
  __device__ void write_bank_interleaved(uint4* chunks, int count, std::uint64_t sizes) {
    set_window(windows_, get_rotation());  // an empty bank pops a padding entry
    const auto pop_pair = [&](int bank) {
      return pack_entries(pop_window(bank), pop_window(bank + 1), bank);
    };
#pragma unroll 1
    for (int k = 0; k < count; ++k) {
      chunks[k * kWarp] = {pop_pair(0), pop_pair(2), pop_pair(4), pop_pair(6)};
    }
    insert_compiler_barrier();  // the stores below alias `chunks` through another type
    int short_bank = -1;
    int gap = count;
#pragma unroll
    for (int bank = 0; bank < kBanks; ++bank) {
      while (banks_[bank] != 0) {
        for (; gap >= count; sizes >>= 8, ++short_bank) gap = int(sizes & 0xffU);
        reinterpret_cast<std::uint16_t*>(chunks + gap++ * kWarp)[short_bank] =
            std::uint16_t(pack_entries(pop_window(bank), 0, bank));
      }
    }
  }

  uint4* chunks_;
  int capacity_;
  std::uint16_t* table_;      ///< each window's position, interleaved within a warp
  unsigned banks_[kBanks]{};  ///< one bit per window; the latest is bit 0
  int windows_ = 0;
  int chunk_count_ = 0;
};

}  // namespace mdmini::kernels
