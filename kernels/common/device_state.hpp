// The device arrays (owned by src/cuda) and the launchers that all kernel sets share.
#pragma once

#include "kernels/common/launcher.hpp"
#include "physics/neighbor/cell_grid.hpp"

namespace mdmini::kernels {

/// The external field's texels, in a 3D texture. A double is stored as two ints.
template <class T>
struct TextureTexels {
  static constexpr bool kCanFilter = std::is_same_v<T, float>;
  cudaTextureObject_t texture;
  bool filters;  ///< whether the texture interpolates

#ifdef __CUDACC__
  [[nodiscard]] __device__ T at(int x, int y, int z) const {
    if constexpr (std::is_same_v<T, double>) {
      const auto halves = tex3D<int2>(texture, float(x) + 0.5F, float(y) + 0.5F, float(z) + 0.5F);
      return __hiloint2double(halves.y, halves.x);
    } else {
      return filtered(float(x) + 0.5F, float(y) + 0.5F, float(z) + 0.5F);
    }
  }
  [[nodiscard]] __device__ float filtered(float x, float y, float z) const {
    return tex3D<float>(texture, x, y, z);
  }
#endif
};

template <class F>
struct DeviceState {
  StepParameters<F> parameters;
  TextureTexels<typename F::Real> texels;

  std::uint32_t size;
  Position<F>* positions;  ///< double buffer of 2 * size, as are velocities and ids
  Velocity<F>* velocities;
  std::uint32_t* ids;
  Vec3i* image_by_id;

  CellGrid grid;
  std::uint32_t* cell_count;
  std::uint32_t* cell_start;
  std::uint32_t* rank;  ///< each particle's index within its cell

  Measurement* measurements;
  Coord3<F>* position_by_id;
  Real3<F>* velocity_by_id;
  Real3<F>* force_by_id;  ///< null until forces are first requested

  /// The input of the pair check. It aliases `rank`, which is unused between sorts.
  [[nodiscard]] MDMINI_HD std::uint32_t* get_displaced_indices() const { return rank; }

  template <class T>
  [[nodiscard]] MDMINI_HD T* get_buffer(T* buffers, int index) const {
    return (index & 1) != 0 ? buffers + size : buffers;
  }
};

/// The pair forces that a force kernel passes to the `integrate` and `measure` stages.
template <class F>
struct Forces {
  typename F::ForceAccumulator* values;  ///< structure of arrays: all x, then all y, then all z
  bool scattered;  ///< half lists: each pair force is added to both particles with atomics

  [[nodiscard]] MDMINI_HD auto* get_address(std::size_t size, std::size_t axis,
                                            std::size_t i) const {
    return values + size * axis + i;
  }
};

/// Begins a batch. Only with step_count == 0 does it rebuild and measure at the target step.
/// `is_first` is false for a batch that follows another in the same graph.
void launch_plan(Launcher&, Measurement* measurements, int step_count, bool is_first);
/// Commits the last batch, so that the host can read the BatchState.
void launch_commit(Launcher&);
/// The `bin`, `scan` and `sort` stages.
template <class F>
void launch_cell_sort(Launcher&, const DeviceState<F>&);
template <class F>
void launch_integrate(Launcher&, const DeviceState<F>&, const Forces<F>&, int step_index);
template <class F>
void launch_barostat(Launcher&, const DeviceState<F>&);
template <class F>
void launch_minimize(Launcher&, const DeviceState<F>&, int step_index);
template <class F>
void launch_pair_check(Launcher&, const DeviceState<F>&, int step_index);
/// Fails if this build has no code that the device can run.
cudaError_t launch_empty_kernel(cudaStream_t);
/// CUB_VERSION, as nvcc saw it.
int get_cub_version();

}  // namespace mdmini::kernels
