// A thread block's tile: its positions staged in shared memory, and the traversal of its lists.
#pragma once

#include "kernels/common/batch_step.cuh"
#include "kernels/tiled/tile_lists.hpp"

namespace mdmini::kernels {

extern __shared__ float4 dynamic_shared[];

__device__ inline unsigned get_tile_index() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

template <class F>
__device__ Coord3<F> get_tile_center(const TileLists& lists) {
  const auto get_coordinate = [](unsigned tile, std::uint64_t half_tile) {
    return typename F::Coord((2 * tile + 1) * half_tile >> (64 - kCoordBits<F>));
  };
  return {get_coordinate(blockIdx.x, lists.half_tile.x),
          get_coordinate(blockIdx.y, lists.half_tile.y),
          get_coordinate(blockIdx.z, lists.half_tile.z)};
}

inline LaunchDimensions get_tile_launch_dimensions(const TileShape& shape, int block,
                                                   std::size_t shared_bytes) {
  return {dim3(shape.tiles.x, shape.tiles.y, shape.tiles.z), block, shared_bytes};
}

/// Positions relative to the tile's centre, in shared memory, addressed by list entry.
template <class F>
class StagedPositions {
 public:
  struct Particle {
    Real3<F> at;
    int type;
  };

  MDMINI_HD static unsigned get_capacity(const TileLists& lists) {
    return kPadding +
           (lists.capacity.max_halo_size + kStagedAtOnce - 1) / kStagedAtOnce * kStagedAtOnce;
  }
  static std::size_t get_byte_count(const TileLists& lists) {
    return get_capacity(lists) * kStagedBytes<F>;
  }

  __device__ explicit StagedPositions(const TileLists& lists) : capacity_(get_capacity(lists)) {}

  __device__ void store(unsigned entry, Real3<F> at, int type) const {
    if constexpr (kIsFloat) {
      get_element<float4>(entry) = {plain(at.x), plain(at.y), plain(at.z), __int_as_float(type)};
    } else {
      get_element<double2>(entry) = {at.x, at.y};
      get_element<double>(16 * capacity_ + entry / 2) = at.z;
      get_element<std::uint8_t>(24 * capacity_ + entry / 16) = type;
    }
  }

  [[nodiscard]] __device__ Particle load(unsigned entry) const {
    if constexpr (kIsFloat) {
      const float4 all = get_element<float4>(entry);
      return {{all.x, all.y, all.z}, __float_as_int(all.w)};
    } else {
      const double2 xy = get_element<double2>(entry);
      return {{xy.x, xy.y, get_element<double>(16 * capacity_ + entry / 2)},
              get_element<std::uint8_t>(24 * capacity_ + entry / 16)};
    }
  }

 private:
  static constexpr bool kIsFloat = kStagedBytes<F> == 16;

  template <class T>
  [[nodiscard]] __device__ T& get_element(unsigned byte) const {
    return *reinterpret_cast<T*>(reinterpret_cast<char*>(dynamic_shared) + byte);
  }

  unsigned capacity_;
};

/// The constructor reads only the list build's output, so a step calls it before it waits for the
/// preceding kernel (programmatic dependent launch).
template <class F>
class Tile {
 public:
  __device__ Tile(const DeviceState<F>& state, const TileLists& lists, TileHeader header)
      : state_(state), lists_(lists), staged_(lists), header_(header) {
    read_particles(get_first_shared_index());
    read_item(int(threadIdx.x));
  }

  [[nodiscard]] __device__ bool is_empty() const { return header_.item_count == 0; }

  /// Fills shared memory with the padding, the tile and its halo.
  __device__ void stage(const BoxGeometry<F>& geometry, const Position<F>* positions) {
    const MinimumImage<F> origin(geometry, get_tile_center<F>(lists_));
    const int stride = int(blockDim.x) * kStagedPerLane;
#pragma unroll 1
    for (int first = get_first_shared_index(); has_shared_indices(first); first += stride) {
#pragma unroll
      for (int base = 0; base < kStagedPerLane; base += kInFlight) {
        Position<F> position[kInFlight];
        for (int e = 0; e < kInFlight; ++e) position[e] = positions[particles_[base + e]];
        if (base + kInFlight == kStagedPerLane) read_particles(first + stride);
        sync_warp();  // or ptxas waits for some loads before it issues the others
        for (int e = 0; e < kInFlight; ++e) {
          staged_.store((kPadding + first + (base + e) * kWarp) * kEntryScale,
                        origin.get_tile_coordinates(position[e].at), int(position[e].type));
        }
      }
    }
    if (threadIdx.x < kPadding)
      staged_.store(threadIdx.x * kEntryScale,
                    {kPaddingCoordinate, kPaddingCoordinate, kPaddingCoordinate}, 0);
  }

  /// Prefetches this thread's velocity to L1, and the first loads of a later block to L2.
  __device__ void prefetch(const Velocity<F>* velocities) const {
    if (int(threadIdx.x) < header_.item_count) prefetch_to_l1(velocities + item_.x);
    const unsigned next_tile = get_tile_index() + kTilesAhead;
    if (threadIdx.x < blockDim.x - kWarp || next_tile >= gridDim.x * gridDim.y * gridDim.z) return;
    const TileHeader next = lists_.headers[next_tile];
    const int lane = int(threadIdx.x % kWarp);
#pragma unroll 1
    for (int offset = lane * kWarp; offset < next.halo_size; offset += kWarp * kWarp) {
      prefetch_to_l2(lists_.halos + std::size_t{next.halo_warp} * kWarp + offset);
    }
#pragma unroll 1
    for (int s = 8 * lane; s < next.item_count; s += 8 * kWarp) {
      prefetch_to_l2(lists_.items + std::size_t{next.item_warp} * kWarp + s);
      prefetch_to_l2(lists_.chunks + lists_.get_chunk_offset(next.item_warp, s));
    }
  }

  /// Calls body(particle, is_leader, type, half_list, pair_force) for each work item, with warps
  /// converged: a thread beyond the last item has no neighbors. The threads of one particle each
  /// traverse part of its list; all get the total force, and one is the leader. `half_list` visits
  /// the neighbors with a higher shared index, which over all tiles is each pair once.
  template <CoefficientStorage kStorage, class Body>
  __device__ void for_each_item(const Body& body) {
    crash_if_injected(state_);
    constexpr int kGroup = kStorage == CoefficientStorage::OneType ? 8 : 4;  // as registers allow
    const int threads_per_atom = lists_.shape.threads_per_atom;
    for (int s = int(threadIdx.x); s / kWarp * kWarp < header_.item_count;
         read_item(s += int(blockDim.x))) {
      const unsigned entry = item_.y & 0xffffU;
      const auto self = staged_.load(entry);
      const auto neighbor = [&](unsigned other_entry) {
        const auto other = staged_.load(other_entry);
        return Neighbor<F>{other.at - self.at, other.type};
      };
      bool is_repeat = false;  // a second traversal reloads the first chunk, to free registers
      const auto neighbors = [&](const auto& visit) {
        for_each_chunk(
            s, is_repeat ? __ldcs(get_list(s)) : first_chunk_, [&](const unsigned* entries) {
#pragma unroll
              for (int first = 0; first < kChunkEntries; first += kGroup) {
                visit_group<F, kGroup>(visit, [&](int e) { return neighbor(entries[first + e]); });
              }
            });
        is_repeat = true;
      };
      const auto half_list = [&](const auto& visit) {
        for_each_chunk(s, __ldcs(get_list(s)), [&](const unsigned* entries) {
#pragma unroll
          for (int e = 0; e < kChunkEntries; ++e) {
            if (entries[e] <= entry) continue;
            const Neighbor<F> other = neighbor(entries[e]);
            visit(other.separation, other.type);
          }
        });
      };
      const ForceAccumulator3<F> force = sum_over_lanes(
          sum_pair_forces<F, kStorage>(state_.parameters.pairs, self.type, neighbors),
          threads_per_atom);
      body(item_.x, s < header_.item_count && (s & (threads_per_atom - 1)) == 0, self.type,
           half_list, force);
    }
  }

 private:
  static constexpr int kStagedPerLane = kStagedAtOnce / kWarp;
  static constexpr int kInFlight = 96 / sizeof(Position<F>);
  static constexpr int kTilesAhead = 256;

  /// A warp stages consecutive shared indices, and continues while the first is in the halo.
  __device__ static int get_first_shared_index() {
    return int(threadIdx.x / kWarp * kWarp * kStagedPerLane + threadIdx.x % kWarp);
  }

  [[nodiscard]] __device__ bool has_shared_indices(int first) const {
    return (first & -kWarp) < header_.halo_size;
  }

  __device__ void read_particles(int first) {
    if (!has_shared_indices(first)) return;
    const std::uint32_t* halo = lists_.halos + std::size_t{header_.halo_warp} * kWarp + first;
    for (int e = 0; e < kStagedPerLane; ++e) particles_[e] = __ldcs(halo + e * kWarp);
  }

  [[nodiscard]] __device__ const uint4* get_list(int s) const {
    return lists_.chunks + lists_.get_chunk_offset(header_.item_warp, s);
  }

  __device__ void read_item(int s) {
    item_ = {};
    first_chunk_ = {};
    if (s >= header_.item_count) return;
    item_ = __ldcs(reinterpret_cast<const uint2*>(lists_.items) +
                   std::size_t{header_.item_warp} * kWarp + s);
    first_chunk_ = __ldcs(get_list(s));  // speculative: the list may be empty
    prefetch_to_l2(get_list(s) + kWarp);
  }

  /// Calls use(entries) for each chunk of work item s.
  template <class Use>
  __device__ void for_each_chunk(int s, uint4 chunk, const Use& use) const {
    const int chunks = int(item_.y >> 16);
    const uint4* from = get_list(s);
#pragma unroll 1
    for (int remaining = chunks; remaining > 0; --remaining) {
      if (is_injected(state_.parameters.injected_fault, InjectedFault::WrongSlot) &&
          remaining == chunks) {
        chunk.y &= ~unsigned{kEntryScale};
      }
      const unsigned words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
      unsigned entries[kChunkEntries];
      for (int e = 0; e < kChunkEntries; ++e) {
        entries[e] = words[e / 2] >> e % 2 * 16 & 0xffffU;
        force_into_register(entries[e]);  // so that the next chunk can reuse the registers
      }
      if (remaining > 2) prefetch_to_l2(from + 2 * kWarp);
      from += kWarp;
      if (remaining > 1) chunk = __ldcs(from);
      use(entries);
    }
  }

  const DeviceState<F>& state_;
  const TileLists& lists_;
  StagedPositions<F> staged_;
  TileHeader header_;
  std::uint32_t particles_[kStagedPerLane]{};  ///< those that this thread stages next
  uint2 item_{};                               ///< a WorkItem, in two registers
  uint4 first_chunk_{};
};

}  // namespace mdmini::kernels
