// Rows of cells, as the list builds of tiles and clusters search them.
#pragma once

#include "kernels/common/common.cuh"

namespace mdmini::kernels {

/// -1, 0 or 1 for a value before, in or after [begin, end).
__device__ inline int get_period(int value, int begin, int end) {
  return value < begin ? -1 : value >= end ? 1 : 0;
}

/// Periodic wrap of a value less than one period outside [begin, end).
__device__ inline int wrap(int value, int begin, int end) {
  return value + (value < begin ? end - begin : value >= end ? begin - end : 0);
}

/// A row of cells that spans the box along x, and the start of an index range in it.
struct alignas(16) BoxRow {
  std::uint32_t cell_offset;  ///< the row's offset in cell_start
  int begin;                  ///< particle indices
  int end;
  int first;  ///< the start of the range, unwrapped

  template <class F>
  __device__ static BoxRow load(const DeviceState<F>& state, int y, int z) {
    const Vec3i size = state.grid.size;
    const std::uint32_t cell_offset =
        state.grid.get_index({0, wrap(y, 0, size.y), wrap(z, 0, size.z)});
    return {cell_offset, int(state.cell_start[cell_offset]),
            int(state.cell_start[cell_offset + size.x]), 0};
  }

  /// The unwrapped index of the first particle in cell x.
  template <class F>
  [[nodiscard]] __device__ int get_cell_start(const DeviceState<F>& state, int x) const {
    const int size = state.grid.size.x;
    const int image = get_period(x, 0, size);
    return int(state.cell_start[cell_offset + x - image * size]) + image * (end - begin);
  }

  [[nodiscard]] __device__ int get_particle(int k) const { return wrap(first + k, begin, end); }
};

/// Cell dimensions, precomputed on the host.
struct CellGeometry {
  Vec3<float> width;
  Vec3<float> inverse_width;
  float radius2;  ///< squared list radius

  template <class F>
  static CellGeometry compute(const DeviceState<F>& state) {
    // Distance tests cancel terms of up to 3 * kExactCoordinateRange^2, which leaves an error below
    // 1e-3.
    CellGeometry geometry{{}, {}, state.parameters.list_radius2 + 1e-3F};
    for (int axis = 0; axis < 3; ++axis) {
      const float box_length = state.parameters.geometry.length_per_top_count[axis] * 0x1p32F;
      geometry.width[axis] = box_length / float(state.grid.size[axis] * state.grid.folds[axis]);
      geometry.inverse_width[axis] = 1 / geometry.width[axis];
    }
    return geometry;
  }
};

}  // namespace mdmini::kernels
