// A tile's coordinate frame, also in a folded grid and with several periodic images in a halo.
#pragma once

#include "kernels/common/common.cuh"
#include "kernels/tiled/tile_lists.hpp"

namespace mdmini::kernels {

template <class F>
__device__ Coord3<F> get_tile_center(const TileLists& lists) {
  const auto get_coordinate = [](unsigned tile, std::uint64_t half_tile) {
    return typename F::Coord((2 * tile + 1) * half_tile >> (64 - kCoordBits<F>));
  };
  return {get_coordinate(blockIdx.x, lists.half_tile.x),
          get_coordinate(blockIdx.y, lists.half_tile.y),
          get_coordinate(blockIdx.z, lists.half_tile.z)};
}

/// In a folded grid, a block owns one tile in each fold. Each particle is staged relative to the
/// nearest of their centres, which is the same for any two neighbors.
template <class F>
struct NearestFold {
  Vec3i index{};
  Coord3<F> center;

  __device__ NearestFold(const TileLists& lists, Coord3<F> at) : center(get_tile_center<F>(lists)) {
    for (int axis = 0; axis < 3; ++axis) {
      const std::uint64_t half_period = lists.half_period[axis];
      index[axis] = int(__umulhi(get_top_bits(at[axis] - center[axis]) + get_top_bits(half_period),
                                 lists.shape.folds[axis]));
      center[axis] += index[axis] * typename F::Coord(2 * half_period >> (64 - kCoordBits<F>));
    }
  }
};

/// The bits of a halo entry that select an image along `axis`. `offset` is from the tile's centre,
/// in units of 2^-32 box lengths. An image beyond a quarter of the box stays on its side of the
/// centre until the next rebuild, and a nearer one stays the minimum image.
__device__ inline std::uint32_t encode_image_side(std::int64_t offset, int axis) {
  constexpr std::int64_t kQuarter = 1 << 30;
  return (offset > kQuarter ? 1U : offset < -kQuarter ? 2U : 0U) << (kImageShift + 2 * axis);
}

/// The step kernel's coordinates of a halo entry, for a shape that is folded or has images.
template <class F>
__device__ Real3<F> get_wrapped_coordinates(const BoxGeometry<F>& geometry, const TileLists& lists,
                                            Coord3<F> position, std::uint32_t entry) {
  using Real = Plain<typename F::Real>;
  Real3<F> at = MinimumImage<F>(geometry, NearestFold<F>(lists, position).center)
                    .get_tile_coordinates(position);
  for (int axis = 0; axis < 3; ++axis) {
    // Exact in the 32-bit formats, because the length and the result are in kExactCoordinateRange.
    const Real length = kCoordBits<F> == 32 ? Real(geometry.grid_points[axis]) * kGridSpacing
                                            : geometry.length_per_count[axis] * Real(0x1p64);
    const std::uint32_t side = (entry & ~lists.particle_mask) >> (kImageShift + 2 * axis);
    const Real x = plain(at[axis]);
    at[axis] = x < 0 ? ((side & 1U) != 0 ? x + length : x) : ((side & 2U) != 0 ? x - length : x);
  }
  return at;
}

}  // namespace mdmini::kernels
