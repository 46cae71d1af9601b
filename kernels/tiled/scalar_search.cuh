// The list build without tensor cores. In each of the 25 rows of its stencil, a thread tests only
// the cells that intersect the sphere of the list radius.
#pragma once

#include "kernels/tiled/distance_test.hpp"
#include "kernels/tiled/list_writer.cuh"
#include "kernels/tiled/tile_builder.cuh"

namespace mdmini::kernels {

template <class F>
class ScalarSearch {
 public:
  __device__ ScalarSearch(const TileBuilder<F>& builder, const TileLists& lists,
                          const TileRows& rows)
      : builder_(builder),
        lists_(lists),
        rows_(rows),
        own_(lists.shape.cells),
        all_(lists.shape.get_staged_cells()),
        columns_(all_.x + 1),
        tables_(reinterpret_cast<std::uint16_t*>(dynamic_shared + lists.capacity.max_halo_size +
                                                 2 * kPadding)),
        cell_offsets_(tables_ + blockDim.x * kWriterBytes / 2) {}

  /// Stages (x, y, z, |x|^2), so that a distance test is one addition and three FMAs, and the cell
  /// offsets.
  __device__ void stage(Vec3<float> fold_spacing) const {
    constexpr int kInFlight = 5;
    builder_.stage_halo(fold_spacing, [](int index, Vec3<float> at) {
      dynamic_shared[index] = {at.x, at.y, at.z, norm2(at)};
    });
    builder_.for_each_row([&](int r, int lane) {
      const BoxRow row = rows_.in_box[r];
      const int base = rows_.staged[r] - row.first;
      for_each_loaded<kInFlight>(
          lane, columns_, TileBuilder<F>::kLanesPerRow,
          [&](int c) { return builder_.get_column_start(row, c); },
          [&](int c, int start) { cell_offsets_[r * columns_ + c] = base + start; });
    });
  }

  /// With kShared, the threads of one particle search its rows round-robin.
  template <bool kShared>
  __device__ void build_list(int s, const CellGeometry& geometry, Vec3<float> fold_spacing) const {
    const int threads_per_atom = kShared ? lists_.shape.threads_per_atom : 1;
    const OwnParticle own = builder_.find_own_particle(s >> (__ffs(threads_per_atom) - 1));
    const int row = (own.z + kStencilRadius) * all_.y + own.y + kStencilRadius;
    const int self = own.shared_index;

    const float4 staged = dynamic_shared[self];
    const float slack =
        get_distance_slack(approximate_sqrt(staged.w) + approximate_sqrt(geometry.radius2));
    const float4 probe{-2 * staged.x, -2 * staged.y, -2 * staged.z,
                       staged.w - geometry.radius2 - slack};
    Vec3<float> at{staged.x, staged.y, staged.z};
    for (int axis = 0; axis < 3; ++axis)
      at[axis] -= fold_spacing[axis] * rintf(__fdividef(at[axis], fold_spacing[axis]));
    const float column = at.x * geometry.inverse_width.x + 0.5F * float(all_.x);
    const float off_y = at.y - (float(own.y) + 0.5F - 0.5F * float(own_.y)) * geometry.width.y;
    const float off_z = at.z - (float(own.z) + 0.5F - 0.5F * float(own_.z)) * geometry.width.z;
    const auto get_gap = [](float offset, int row_offset, float width) {
      return fmaxf(fabsf(offset - float(row_offset) * width) - 0.5F * width, 0);
    };

    ListWriter list(lists_.chunks + lists_.get_chunk_offset(rows_.header.item_warp, s),
                    int(lists_.capacity.max_neighbors), tables_);
    bool drops_neighbor = builder_.drops_neighbor(own);
    // Rows are searched in order of shared index, so one index suffices to resume after a flush.
    constexpr int kFull = kPadding + kMaxHalo + 1;
    int from = 0;
    int resume = 0;
    const auto search_row = [&](int dy, int dz) {
      const float gap_y = get_gap(off_y, dy, geometry.width.y);
      const float gap_z = get_gap(off_z, dz, geometry.width.z);
      const float half_chord2 = geometry.radius2 - gap_y * gap_y - gap_z * gap_z;
      if (half_chord2 <= 1e-6F) return;
      const float half_chord = approximate_sqrt(half_chord2) * geometry.inverse_width.x;
      const std::uint16_t* offsets = cell_offsets_ + (row + dz * all_.y + dy) * columns_;
      const int end = offsets[min(int(column + half_chord) + 1, all_.x)];
#pragma unroll 1
      for (int begin = max(from, int(offsets[max(int(column - half_chord), 0)])); begin < end;
           begin += 32) {
        const int count = min(32, end - begin);
        if (!list.has_capacity(count)) {
          resume = begin;
          from = kFull;
          break;
        }
        unsigned mask = test_distances(probe, begin, count);
        if (dy == 0 && dz == 0 && unsigned(self - begin) < 32)
          mask &= ~(1U << 31 >> (self - begin));
        if (drops_neighbor && dz == 0 && mask != 0) {
          mask &= mask - 1;
          drops_neighbor = abs(dy) == kStencilRadius;
        }
        list.add(mask, begin);
      }
    };
    do {
      from = resume;
      if constexpr (kShared) {
        for (int q = s & (threads_per_atom - 1); q < kStencilWidth * kStencilWidth;
             q += threads_per_atom) {
          search_row(q % kStencilWidth - kStencilRadius, q / kStencilWidth - kStencilRadius);
        }
      } else {
#pragma unroll 1
        for (int dz = -kStencilRadius; dz <= kStencilRadius; ++dz) {
#pragma unroll
          for (int dy = -kStencilRadius; dy <= kStencilRadius; ++dy) search_row(dy, dz);
        }
      }
      list.flush();
    } while (from == kFull);
    builder_.write_item(s, own, list.get_chunk_count());
  }

 private:
  /// Bit 31 - b is set if shared index begin + b is within the list radius, for b < count.
  __device__ static unsigned test_distances(float4 probe, int begin, int count) {
    constexpr int kTestedAtOnce = 4;  // the last may read beyond the halo
    unsigned mask = 0;
    int b = 0;
#pragma unroll 1
    do {
      for (int e = 0; e < kTestedAtOnce; ++e) {
        const float4 other = dynamic_shared[begin + b + e];
        const float excess = fmaf(
            probe.x, other.x, fmaf(probe.y, other.y, fmaf(probe.z, other.z, other.w + probe.w)));
        mask = __funnelshift_l(__float_as_uint(excess), mask, 1);  // its sign
      }
    } while ((b += kTestedAtOnce) < count);
    return mask >> (b - count) << (32 - count);
  }

  const TileBuilder<F>& builder_;
  const TileLists& lists_;
  const TileRows& rows_;
  Vec3i own_;  ///< cells
  Vec3i all_;
  int columns_;
  std::uint16_t* tables_;        ///< for ListWriter
  std::uint16_t* cell_offsets_;  ///< each cell's first shared index, by row and column
};

}  // namespace mdmini::kernels
