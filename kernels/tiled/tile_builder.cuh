// What both list builds share: a tile's rows, its storage and its halo. The halo is a set of rows,
// each an index range of the sorted particles.
#pragma once

#include <cub/warp/warp_scan.cuh>

#include "kernels/cells/box_row.cuh"
#include "kernels/tiled/tile.cuh"
#include "physics/neighbor/neighbor_search.hpp"

namespace mdmini::kernels {

/// An own row's coordinates in the tile, and the offset of its first particle in the staged row.
struct alignas(4) OwnRow {
  std::uint16_t offset;
  std::uint8_t y, z;
};

struct OwnParticle {
  int shared_index;
  std::uint32_t particle;
  int y, z;  ///< as in OwnRow
};

/// A block's static shared memory.
struct TileRows {
  static constexpr int kMaxOwn = TileShape::kMaxRowsAlong * TileShape::kMaxRowsAlong;
  static constexpr int kMaxStaged = (TileShape::kMaxRowsAlong + 4) * (TileShape::kMaxRowsAlong + 4);

  BoxRow in_box[kMaxStaged];
  int staged[kMaxStaged + 1];  ///< each row's size; after the scan, its first shared index
  int own[kMaxOwn + 1];        ///< the same for the tile's own rows and particles
  OwnRow own_rows[kMaxOwn];    ///< in serpentine order, so that consecutive rows are adjacent
  std::uint8_t group_rows[kMaxHalo / kGroupSize + 1];  ///< the own row in which each group starts
  TileHeader header;
};

/// An in-place exclusive scan by one warp, starting at `carry`. values[count] gets the total.
__device__ inline void scan_in_warp(int* values, int count, int carry) {
  __shared__ cub::WarpScan<int>::TempStorage storage;  // empty: the scan uses shuffles
  for (int i = int(threadIdx.x % kWarp); i / kWarp * kWarp <= count; i += kWarp) {
    int prefix = 0;
    int total = 0;
    cub::WarpScan<int>(storage).ExclusiveSum(i < count ? values[i] : 0, prefix, total);
    if (i <= count) values[i] = carry + prefix;
    carry += total;
  }
}

template <class F>
class TileBuilder {
 public:
  static constexpr int kLanesPerRow = 8;

  __device__ TileBuilder(const DeviceState<F>& state, const TileLists& lists, BatchState& batch,
                         TileRows& rows)
      : state_(state),
        lists_(lists),
        batch_(batch),
        rows_(rows),
        own_(lists.shape.cells),
        all_(lists.shape.get_staged_cells()) {}

  /// Finds the rows and allocates storage. Returns false if the tile is empty or does not fit. All
  /// threads of the block call this.
  [[nodiscard]] __device__ bool prepare_tile() const {
    find_rows();
    __syncthreads();
    if (threadIdx.x < kWarp) allocate_tile_storage();
    __syncthreads();
    if (rows_.header.item_count == 0) return false;
    for (int r = int(threadIdx.x); r < own_.y * own_.z; r += int(blockDim.x)) {
      for (int group = (rows_.own[r] + kGroupSize - 1) / kGroupSize;
           group * kGroupSize < rows_.own[r + 1]; ++group) {
        rows_.group_rows[group] = std::uint8_t(r);
      }
    }
    return true;
  }

  /// Calls visit(row index, lane) with kLanesPerRow lanes for each staged row.
  template <class Visit>
  __device__ void for_each_row(const Visit& visit) const {
    for (int r = int(threadIdx.x / kLanesPerRow); r < all_.y * all_.z;
         r += int(blockDim.x / kLanesPerRow)) {
      visit(r, int(threadIdx.x % kLanesPerRow));
    }
  }

  /// Writes the halo, and calls store(shared index, coordinates) for each of its particles. The
  /// tiles of different folds lie `fold_spacing` apart, so that no pair joins two of them.
  template <class Store>
  __device__ void stage_halo(Vec3<float> fold_spacing, const Store& store) const {
    if (lists_.is_wrapped) {
      stage_rows<true>(fold_spacing, store);
    } else {
      stage_rows<false>(fold_spacing, store);
    }
  }

  [[nodiscard]] __device__ int get_own_count() const { return rows_.own[own_.y * own_.z]; }

  [[nodiscard]] __device__ OwnParticle find_own_particle(int rank) const {
    int r = rows_.group_rows[rank / kGroupSize];
    while (rows_.own[r + 1] <= rank) ++r;
    const OwnRow own = rows_.own_rows[r];
    const int row = (own.z + kStencilRadius) * all_.y + own.y + kStencilRadius;
    const int k = own.offset + rank - rows_.own[r];
    return {rows_.staged[row] + k, std::uint32_t(rows_.in_box[row].get_particle(k)), own.y, own.z};
  }

  /// The unwrapped index of the first particle in a column of the tile.
  [[nodiscard]] __device__ int get_column_start(const BoxRow& row, int column) const {
    return row.get_cell_start(state_, int(blockIdx.x) * own_.x - lists_.shape.halo_cells + column);
  }

  /// Fault injection: whether the list of `own` must lose a neighbor.
  [[nodiscard]] __device__ bool drops_neighbor(const OwnParticle& own) const {
    return is_injected(state_.parameters.injected_fault, InjectedFault::DroppedNeighbor) &&
           state_.get_buffer(state_.ids, batch_.velocity_buffer_index)[own.particle] ==
               kFaultParticleId;
  }

  /// Writes work item s, or reports that its list has overflowed.
  __device__ void write_item(int s, const OwnParticle& own, int chunk_count) const {
    lists_.items[std::size_t{rows_.header.item_warp} * kWarp + s] = {
        own.particle, std::uint16_t(own.shared_index * kEntryScale), std::uint16_t(chunk_count)};
    if (unsigned(chunk_count * kChunkEntries) > lists_.capacity.max_neighbors) {
      atomicMax(&batch_.required.max_neighbors, chunk_count * kChunkEntries);
      report_overflow(batch_);
    }
  }

 private:
  /// The unwrapped cell coordinates of staged row r.
  [[nodiscard]] __device__ Vec3i get_row_cell(int r) const {
    return {0, int(blockIdx.y) * own_.y + r % all_.y - kStencilRadius,
            int(blockIdx.z) * own_.z + r / all_.y - kStencilRadius};
  }

  __device__ void find_rows() const {
    for (int r = int(threadIdx.x); r < all_.y * all_.z; r += int(blockDim.x)) {
      const Vec3i cell = get_row_cell(r);
      BoxRow row = BoxRow::load(state_, cell.y, cell.z);
      row.first = get_column_start(row, 0);
      const int own_begin = get_column_start(row, lists_.shape.halo_cells);
      const int own_end = get_column_start(row, lists_.shape.halo_cells + own_.x);
      rows_.staged[r] = get_column_start(row, all_.x) - row.first;
      rows_.in_box[r] = row;
      const int y = r % all_.y - kStencilRadius;
      const int z = r / all_.y - kStencilRadius;
      if (y < 0 || y >= own_.y || z < 0 || z >= own_.z) continue;
      const int own_row = z * own_.y + (z % 2 == 0 ? y : own_.y - 1 - y);
      rows_.own[own_row] = own_end - own_begin;
      rows_.own_rows[own_row] = {std::uint16_t(own_begin - row.first), std::uint8_t(y),
                                 std::uint8_t(z)};
    }
  }

  /// One warp bump-allocates the tile's storage. On overflow, the header is empty.
  __device__ void allocate_tile_storage() const {
    scan_in_warp(rows_.staged, all_.y * all_.z, kPadding);
    scan_in_warp(rows_.own, own_.y * own_.z, 0);
    sync_warp();
    if (threadIdx.x != 0) return;
    TileHeader header{0, 0, rows_.staged[all_.y * all_.z] - kPadding,
                      get_own_count() * lists_.shape.threads_per_atom};
    if (header.item_count == 0) {
      header = {};
    } else {
      const unsigned halo_warps = (header.halo_size + kWarp - 1) / kWarp;
      const unsigned item_warps = (header.item_count + kWarp - 1) / kWarp;
      header.halo_warp = atomicAdd(&batch_.required.halo_warps, halo_warps);
      header.item_warp = atomicAdd(&batch_.required.item_warps, item_warps);
      atomicMax(&batch_.required.max_halo_size, header.halo_size);
      if (unsigned(header.halo_size) > lists_.capacity.max_halo_size ||
          header.halo_warp + halo_warps > lists_.capacity.halo_warps ||
          header.item_warp + item_warps > lists_.capacity.item_warps) {
        report_overflow(batch_);
        header = {};
      }
    }
    lists_.headers[get_tile_index()] = rows_.header = header;
  }

  template <bool kWrapped, class Store>
  __device__ void stage_rows(Vec3<float> fold_spacing, const Store& store) const {
    constexpr int kInFlight = 4;
    const Position<F>* positions =
        state_.get_buffer(state_.positions, batch_.position_buffer_index);
    const MinimumImage<F> origin(state_.parameters.geometry, get_tile_center<F>(lists_));
    std::uint32_t* halo = lists_.halos + std::size_t{rows_.header.halo_warp} * kWarp;
    for_each_row([&](int r, int lane) {
      const BoxRow row = rows_.in_box[r];
      const int base = rows_.staged[r];
      for_each_loaded<kInFlight>(
          lane, rows_.staged[r + 1] - base, kLanesPerRow,
          [&](int k) { return positions[row.get_particle(k)]; },
          [&](int k, const Position<F>& position) {
            std::uint32_t entry = row.get_particle(k);
            if constexpr (kWrapped) {
              const Vec3i cell = get_row_cell(r);
              const Vec3i image{get_period(row.first + k, row.begin, row.end),
                                get_period(cell.y, 0, state_.grid.size.y),
                                get_period(cell.z, 0, state_.grid.size.z)};
              store(base + k, unwrap_position(position.at, image, fold_spacing, entry));
            } else {
              store(base + k, origin.get_approximate_separation(position.at));
            }
            halo[base + k - kPadding] = entry;
          });
    });
  }

  /// The coordinates of one periodic image of a particle, whose sides it adds to the halo `entry`.
  __device__ Vec3<float> unwrap_position(Coord3<F> position, Vec3i image, Vec3<float> fold_spacing,
                                         std::uint32_t& entry) const {
    const BoxGeometry<F>& geometry = state_.parameters.geometry;
    const NearestFold<F> fold(lists_, position);
    Vec3<float> at = MinimumImage<F>(geometry, fold.center).get_approximate_separation(position);
    for (int axis = 0; axis < 3; ++axis) {
      const int middle_fold = lists_.shape.folds[axis] / 2;
      at[axis] += float(fold.index[axis] - middle_fold) * fold_spacing[axis];
      if (!lists_.shape.has_images(axis)) continue;
      const std::int64_t offset = image[axis] * (std::int64_t{1} << 32) +
                                  get_top_bits(position[axis]) - get_top_bits(fold.center[axis]);
      at[axis] = float(offset) * geometry.length_per_top_count[axis];
      entry |= encode_image_side(offset, axis);
    }
    return at;
  }

  const DeviceState<F>& state_;
  const TileLists& lists_;
  BatchState& batch_;
  TileRows& rows_;
  Vec3i own_;  ///< cells
  Vec3i all_;
};

}  // namespace mdmini::kernels
