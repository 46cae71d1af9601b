// The list build on tensor cores. A warp takes a group of 16 own particles, and tests them against
// blocks of 8 staged ones with one matrix product each (distance_test.hpp). The candidates in a z
// plane are one range of shared indices, so there is no per-thread geometry and no divergence.
//
// A result's column is the neighbor's shared-memory bank. So lane 4 g + w collects four sublists:
// those of particles g and g + 8, in banks 2 w and 2 w + 1. It appends them to the warp's buffer,
// whose chunk k holds entry k of every sublist, so that the step kernel has few bank conflicts.
#pragma once

#include "kernels/tiled/bank_balance.hpp"
#include "kernels/tiled/distance_test.hpp"
#include "kernels/tiled/tile_builder.cuh"

#ifdef MDMINI_HAS_TENSOR_CORES
namespace mdmini::kernels {

/// Orders a tile's particles by list length, in two classes, so that most warps of the step kernel
/// skip the last chunk of the longest lists. With several threads per atom it gains nothing.
struct LengthOrder {
  int threshold;    ///< the most chunks of a short list; the first group to finish sets it
  unsigned counts;  ///< of the long lists, and from bit 16 of the short ones
};

template <class F>
class TensorSearch {
 public:
  /// Lanes l and l + 16 own particle first_rank + l of the tile.
  __device__ TensorSearch(const TileBuilder<F>& builder, const TileLists& lists,
                          const TileRows& rows, LengthOrder& order, int first_rank, float radius,
                          int buffer_chunks)
      : builder_(builder),
        lists_(lists),
        rows_(rows),
        order_(order),
        buffer_chunks_(buffer_chunks),
        buffer_(reinterpret_cast<char*>(get_staged() + kPadding + lists.capacity.max_halo_size +
                                        kTensorOverrun) +
                get_warp_index() * buffer_chunks * kChunkBytes),
        is_active_(first_rank + lane_ % kGroupSize < builder.get_own_count()),
        slot_(first_rank + lane_ % kGroupSize),
        own_(builder.find_own_particle(min(slot_, builder.get_own_count() - 1))),
        own_blocks_{reduce_min(own_.shared_index) / kBlockSize,
                    reduce_max(own_.shared_index) / kBlockSize},
        z_(reduce_min(own_.z)),
        end_z_(reduce_max(own_.z) + kStencilWidth) {
    // Lane z has the first block to test in plane z, and lane 16 + z the end.
    const int first_y = reduce_min(own_.y);
    const int end_y = reduce_max(own_.y) + kStencilWidth;
    const int plane = min(lane_ % kGroupSize, end_z_ - 1) * lists.shape.get_staged_cells().y;
    plane_bounds_ = int(unsigned(lane_ < kGroupSize ? rows.staged[plane + first_y]
                                                    : rows.staged[plane + end_y] + kBlockSize - 1) /
                        kBlockSize);
    const DistanceProbe probe = make_probe(get_staged()[own_.shared_index], radius);
    const __half2 pair = lane_ < kGroupSize ? probe.xy : probe.z1;
    const int self = own_.shared_index | (builder.drops_neighbor(own_) ? kDropsBlock : 0);
    for (int h = 0; h < 2; ++h) {
      const int owner = lane_ / 4 + 8 * h;
      operands_[h] =
          shuffle(reinterpret_cast<const unsigned&>(pair), owner + lane_ % 2 * kGroupSize);
      offsets_[2 * h] = shuffle(probe.offset, owner);
      offsets_[2 * h + 1] = shuffle(probe.offset, owner + kGroupSize);
      selves_[h] = shuffle(self, owner);
    }
  }

  __device__ static SplitPosition* get_staged() {
    return reinterpret_cast<SplitPosition*>(dynamic_shared);
  }

  /// All lanes of the warp call this.
  __device__ void build_lists() {
    int chunk_count = 0;
    bool has_slot = false;
    for (bool is_complete = false; !is_complete; has_slot = true) {
      unsigned ends[kSublists]{};
      is_complete = fill_buffer(ends);
      const int added = balance_banks(ends);
      if (!has_slot && lists_.shape.threads_per_atom == 1)
        slot_ = allocate_slot(added, is_complete);
      if (is_active_) write_chunks(chunk_count, added);
      chunk_count += added;
      sync_warp();
    }
    const int threads = lists_.shape.threads_per_atom;
#pragma unroll 1
    for (int t = lane_ / kGroupSize; t < threads && is_active_; t += 2)
      builder_.write_item(slot_ * threads + t, own_, get_row(chunk_count + threads - 1 - t));
  }

 private:
  static constexpr int kSublists = 4;
  static constexpr int kBlockSize = 8;
  static constexpr int kMinMaskBits = 16;  ///< these blocks are tested without a branch
  static_assert(kMinMaskBits <= kMinBufferChunks && kMinMaskBits * kBlockSize <= kTensorOverrun);
  static constexpr int kMaxMaskBits = 24;  ///< a float holds such a mask exactly
  static constexpr int kChunkBytes = kGroupSize * sizeof(uint4);  ///< of all particles
  static constexpr int kDropsBlock = 1 << 16;  ///< fault injection: a flag in selves_

  /// Chunk k of a particle goes to its thread k % threads_per_atom, as that thread's chunk `row`.
  [[nodiscard]] __device__ int get_row(int k) const {
    return k >> (__ffs(lists_.shape.threads_per_atom) - 1);
  }

  template <class T>
  [[nodiscard]] __device__ T& get_buffered(unsigned byte) const {
    return *reinterpret_cast<T*>(buffer_ + byte);
  }

  /// Searches on from block_ in plane z_. Returns false if the buffer is full before the end.
  /// `ends` gets the byte offset in the buffer at which each sublist would continue.
  __device__ bool fill_buffer(unsigned (&ends)[kSublists]) {
    for (int e = 0; e < kSublists; ++e) ends[e] = 4 * lane_ + e % 2 * 2;
#pragma unroll 1
    for (; z_ < end_z_; ++z_) {
      block_ = max(block_, shuffle(plane_bounds_, z_));
      const int end = shuffle(plane_bounds_, z_ + kGroupSize);
#pragma unroll 1
      while (block_ < end) {
        const int block_count = min(mask_bits_, max(kMinMaskBits, (end - block_ + 3) & ~3));
        unsigned masks[kSublists]{};
        test_blocks(block_count, masks);
        if (own_blocks_.x < block_ + block_count && block_ <= own_blocks_.y) remove_selves(masks);
        unsigned counts[kSublists];
        for (int e = 0; e < kSublists; ++e) counts[e] = __popc(masks[e]);
        const int max_count = get_warp_max(counts);
        if (get_warp_max(ends) >= (buffer_chunks_ + 1 - max_count) * kChunkBytes) {
          mask_bits_ = kMinMaskBits;  // so that an empty buffer holds any mask
          return false;
        }
        append_entries(masks, ends, max_count);
        for (int e = 0; e < kSublists; ++e) ends[e] += counts[e] * kChunkBytes;
        block_ += block_count;
      }
    }
    return true;
  }

  __device__ static int get_warp_max(const unsigned (&values)[kSublists]) {
    return reduce_max(int(max(max(values[0], values[1]), max(values[2], values[3]))));
  }

  /// Bit b of a mask is set if its bank of block_ + b is in range. `count` is a multiple of 4.
  __device__ void test_blocks(int count, unsigned (&masks)[kSublists]) const {
    unsigned first = get_shared_address(get_staged() + block_ * kBlockSize + lane_);
    force_into_register(first);
#pragma unroll
    for (int b = kMaxMaskBits - 4; b >= 0; b -= 4) {
      if (b >= kMinMaskBits && b >= count) continue;
      unsigned blocks[4];
      load_matrices(first + b * kBlockSize * kEntryScale, blocks);
      for (int k = 3; k >= 0; --k) {
        float excess[kSublists];
        multiply_add_matrices(operands_, blocks[k], offsets_, excess);
        for (int e = 0; e < kSublists; ++e)
          masks[e] = __funnelshift_l(__float_as_uint(excess[e]), masks[e], 1);  // its sign
      }
    }
  }

  __device__ void remove_selves(unsigned (&masks)[kSublists]) const {
    for (int e = 0; e < kSublists; ++e) {
      const int self = selves_[e / 2];
      const bool drops_block = kInjectsFaults && self >= kDropsBlock;
      const unsigned index = kInjectsFaults ? self % kDropsBlock : self;
      const bool is_own_bank = int(index % kBlockSize) == lane_ % 4 * 2 + e % 2 || drops_block;
      masks[e] &= ~__funnelshift_lc(0, unsigned(is_own_bank), index / kBlockSize - block_);
    }
  }

  /// Writes `count` entries to each sublist; those past its end are overwritten later. As a float,
  /// a mask has its highest bit's index in the exponent, whose position is that of a block in an
  /// entry. That avoids the slow instruction that counts leading zeros.
  __device__ void append_entries(const unsigned (&masks)[kSublists],
                                 const unsigned (&ends)[kSublists], int count) const {
    static_assert(kBlockSize * kEntryScale == 1 << 7);
    const int first_entry = ((block_ - 127) * kBlockSize + lane_ % 4 * 2) * kEntryScale;
    float remaining[kSublists];
    for (int e = 0; e < kSublists; ++e) remaining[e] = float(masks[e]);
#pragma unroll
    for (int k = 0; k < kMaxMaskBits; ++k) {
      if (k >= count) break;
      for (int e = 0; e < kSublists; ++e) {
        const unsigned highest = __float_as_uint(remaining[e]) & 0x7f800000U;
        remaining[e] -= __uint_as_float(highest);
        get_buffered<std::uint16_t>(ends[e] + e / 2 * kChunkBytes / 2 + k * kChunkBytes) =
            std::uint16_t((highest >> 16) + (first_entry + e % 2 * kEntryScale));
      }
    }
  }

  /// Fills the gaps of this lane's particle in the buffer, and returns its number of chunks.
  __device__ int balance_banks(const unsigned (&ends)[kSublists]) const {
    static_assert(kChunkBytes == 1 << 8, "byte 1 of an end is the sublist's size");
    const unsigned packed = __byte_perm(__byte_perm(ends[0], ends[1], 0x51),
                                        __byte_perm(ends[2], ends[3], 0x51), 0x5410);
    const auto gather = [&](int w) {
      return __byte_perm(shuffle(packed, lane_ % 8 * 4 + w), shuffle(packed, lane_ % 8 * 4 + w + 1),
                         (lane_ & 8) == 0 ? 0x5410 : 0x7632);
    };
    const unsigned low = gather(0);
    const unsigned high = gather(2);
    const int chunk_count = int((sum_bytes(low + high) + kChunkEntries - 1) / kChunkEntries);
    const BankBalance balance(std::uint64_t{high} << 32 | low, chunk_count);
    const auto get_entry = [&](BankBalance::Location at) -> std::uint16_t& {
      return get_buffered<std::uint16_t>(at.chunk * kChunkBytes + lane_ % kGroupSize * 16 +
                                         at.bank * 2);
    };
    sync_warp();
#pragma unroll 1
    for (int rank = lane_ / kGroupSize; rank < balance.get_gap_count(); rank += 2) {
      const BankBalance::Location gap = balance.find_gap(rank);
      const BankBalance::Location surplus = balance.find_surplus(rank);
      get_entry(gap) = rank < balance.get_surplus_count() ? get_entry(surplus)
                                                          : std::uint16_t(gap.bank * kEntryScale);
    }
    sync_warp();
    return chunk_count;
  }

  /// Long lists take the tile's slots from the front, and short ones from the back.
  __device__ int allocate_slot(int chunk_count, bool is_complete) const {
    int threshold = (reduce_sum(chunk_count) + kWarp / 8) / kWarp;
    if (lane_ == 0) {
      const int earlier = atomicCAS(&order_.threshold, 0, threshold);
      if (earlier != 0) threshold = earlier;
    }
    const bool is_long = chunk_count > shuffle(threshold, 0) || !is_complete;
    // The long lists are in the low half of the vote, and the short ones in the high half.
    const unsigned vote = vote_ballot(is_active_ && is_long == (lane_ < kGroupSize));
    unsigned counts = __popc(vote & 0xffffU) | __popc(vote >> 16) << 16;
    if (lane_ == 0) counts = atomicAdd(&order_.counts, counts);
    const int shift = is_long ? 0 : 16;
    const int rank = int(shuffle(counts, 0) >> shift & 0xffffU) +
                     __popc(vote >> shift & ((1U << lane_ % kGroupSize) - 1));
    return is_long ? rank : builder_.get_own_count() - 1 - rank;
  }

  /// Copies `count` buffered chunks to the particle's list, after its `first` chunks. Entry e of
  /// work item s is from bank e ^ s % 8, so eight consecutive work items read eight banks.
  __device__ void write_chunks(int first, int count) const {
    const int threads = lists_.shape.threads_per_atom;
    const int end =
        min(count, int(lists_.capacity.max_neighbors / kChunkEntries) * threads - first);
    const int stride = max(threads, 2);  // between the chunks that one lane copies for one thread
#pragma unroll 1
    for (int start = lane_ / kGroupSize; start < stride; start += 2) {
      const int s = slot_ * threads + ((first + start) & (threads - 1));
      const unsigned order = 0x3210 ^ (s & 3) * 0x2222;
      const unsigned from = lane_ % kGroupSize * 16 + (s & 4) * 2;
      uint4* to = lists_.chunks + lists_.get_chunk_offset(rows_.header.item_warp, s) +
                  get_row(first + start) * kWarp;
#pragma unroll 1
      for (int k = start; k < end; k += stride, to += get_row(stride) * kWarp) {
        const auto low = get_buffered<uint2>(k * kChunkBytes + from);
        const auto high = get_buffered<uint2>(k * kChunkBytes + (from ^ 8));
        *to = {__byte_perm(low.x, low.y, order), __byte_perm(low.y, low.x, order),
               __byte_perm(high.x, high.y, order), __byte_perm(high.y, high.x, order)};
      }
    }
  }

  const TileBuilder<F>& builder_;
  const TileLists& lists_;
  const TileRows& rows_;
  LengthOrder& order_;
  int lane_ = int(threadIdx.x % kWarp);
  int buffer_chunks_;
  char* buffer_;  ///< by chunk, then by particle
  bool is_active_;
  int slot_;  ///< the particle's index in the order of the work items
  OwnParticle own_;
  int2 own_blocks_;  ///< the first and the last block with a particle of the group
  int z_;
  int end_z_;
  int plane_bounds_ = 0;
  int block_ = 0;
  int mask_bits_ = kMaxMaskBits;
  unsigned operands_[2]{};  ///< of particles g and g + 8
  int selves_[2]{};         ///< their shared indices
  float offsets_[kSublists]{};
};

}  // namespace mdmini::kernels
#endif
