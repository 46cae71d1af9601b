// The neighbor lists and launchers of the `tiled` kernel set.
#pragma once

#include "kernels/common/device_state.hpp"

namespace mdmini::kernels {

/// A tile is a box of whole cells. One thread block owns its particles, and stages them in shared
/// memory with a halo: two rows of cells on each side in y and z, and `halo_cells` cells in x.
struct TileShape {
  Vec3i tiles;  ///< in the whole box
  Vec3i cells;  ///< per tile
  int halo_cells;
  int threads_per_atom;
  int block;
  /// As in CellGrid; they divide `tiles`. A block owns one tile in each fold, so that a dilute
  /// system or a box of mostly vacuum fills its blocks.
  Vec3i folds{1, 1, 1};

  static constexpr int kMaxRowsAlong = 12;
  static constexpr int kMaxFolds = 7;  ///< odd; the list build's half precision limits it

  [[nodiscard]] MDMINI_HD Vec3i get_staged_cells() const {
    return cells + Vec3i{2 * halo_cells, 4, 4};
  }
  [[nodiscard]] Vec3i get_block_counts() const {
    return {tiles.x / folds.x, tiles.y / folds.y, tiles.z / folds.z};
  }
  /// Whether a halo is longer than the box, and so can hold two periodic images of a particle.
  [[nodiscard]] MDMINI_HD bool has_images(int axis) const {
    return get_staged_cells()[axis] > tiles[axis] * cells[axis];
  }
  [[nodiscard]] MDMINI_HD bool has_images() const {
    return has_images(0) || has_images(1) || has_images(2);
  }
};

/// If a shape has images, the bits of a halo entry from this one on select the image.
constexpr int kImageShift = 26;

/// A list entry is a 16-bit byte offset into shared memory: shared index * kEntryScale.
constexpr int kEntryScale = 16;
constexpr int kChunkEntries = 8;  ///< entries per 128-bit load
/// Dummy particles beyond any cutoff, one per shared-memory bank. They precede the halo and pad the
/// lists.
constexpr int kPadding = 8;
constexpr int kMaxHalo = 65536 / kEntryScale - 2 * kPadding;
/// A warp stages this many particles per iteration, even past the end of the halo.
constexpr int kStagedAtOnce = 6 * kWarp;

/// One thread's work: a particle, or 1 / threads_per_atom of its neighbors.
struct alignas(8) WorkItem {
  std::uint32_t particle;
  std::uint16_t entry;  ///< the particle's own list entry
  std::uint16_t chunk_count;
};

struct alignas(16) TileHeader {
  std::uint32_t halo_warp;  ///< the tile's offset in `halos`, in units of kWarp
  std::uint32_t item_warp;  ///< its offset in `items`, in units of kWarp
  int halo_size;
  int item_count;
};

/// The list build bump-allocates storage per tile, so memory is O(N) even if most tiles are empty.
struct TileLists {
  TileShape shape;
  Vec3<std::uint64_t> half_tile;    ///< as a fraction of the box
  Vec3<std::uint64_t> half_period;  ///< of a fold, as a fraction of the box
  bool is_wrapped;                  ///< whether the shape has folds or images
  std::uint32_t particle_mask;      ///< the bits of a halo entry that index the particle
  ListCapacity capacity;            ///< max_neighbors is a multiple of kChunkEntries
  TileHeader* headers;
  std::uint32_t* halos;  ///< shared index -> particle and image; gaps hold any valid entry
  WorkItem* items;
  uint4* chunks;

  /// A warp's chunks are interleaved for coalescing: those of one work item have stride kWarp.
  [[nodiscard]] MDMINI_HD std::size_t get_chunk_offset(std::uint32_t item_warp,
                                                       unsigned item) const {
    const std::uint32_t per_warp = capacity.max_neighbors * (kWarp / kChunkEntries);
    return std::size_t{item_warp + item / kWarp} * per_warp + item % kWarp;
  }
};

/// The windows of neighbors that a ListWriter buffers between flushes.
constexpr int kWindows = 32;
constexpr int kWriterBytes = 2 * (kWindows + 1);

/// On tensor cores, a warp builds the lists of this many particles at a time.
constexpr int kGroupSize = 16;
constexpr int kTensorOverrun = 128;  ///< it may test this many shared indices beyond the halo
constexpr int kMinBufferChunks = 16;
constexpr int kMaxBufferChunks = 56;

constexpr int kMinListBlock = 4 * kWarp;

/// How the list build is launched.
struct ListBuild {
  int block;
  int buffer_chunks = 0;  ///< chunks that a warp buffers per particle, or 0 without tensor cores

  [[nodiscard]] bool uses_tensor_cores() const { return buffer_chunks > 0; }

  /// Both builds stage 16 bytes for each particle. The scalar one adds 2 for each cell.
  [[nodiscard]] std::size_t get_shared_bytes(const TileShape& shape, std::size_t halo) const {
    if (uses_tensor_cores()) {
      const std::size_t chunks = std::size_t(block / kWarp) * kGroupSize * buffer_chunks;
      return 16 * (kPadding + halo + kTensorOverrun + chunks);
    }
    const std::size_t cells = (shape.get_staged_cells() + Vec3i{1, 0, 0}).product();
    return 16 * (halo + 2 * kPadding) + std::size_t{kWriterBytes} * block + 2 * cells;
  }
};

/// Shared memory per staged particle in the step kernel.
template <class F>
constexpr int kStagedBytes = sizeof(typename F::Real) == 4 ? 16 : 25;

/// Whether the code that the current device runs has the list build on tensor cores.
bool has_tensor_list_kernel();
template <class F>
void launch_tiled_list(Launcher&, const DeviceState<F>&, const TileLists&, ListBuild);
template <class F>
void launch_tiled_measure(Launcher&, const DeviceState<F>&, const TileLists&);
template <class F>
void launch_tiled_step(Launcher&, const DeviceState<F>&, const TileLists&, int step_index);

}  // namespace mdmini::kernels
