// The neighbor lists and launchers of the `classic` and `atomic` kernel sets.
#pragma once

#include "kernels/common/device_state.hpp"

namespace mdmini::kernels {

/// Verlet lists of 32-bit particle indices in global memory.
template <class F>
struct VerletLists {
  Forces<F> forces;  ///< if scattered, the particle with the lower index lists a pair
  int threads_per_atom;
  int block;
  std::uint32_t capacity;
  std::uint32_t* counts;
  std::uint32_t* entries;
  cudaTextureObject_t cell_start;

  /// A warp's entries are interleaved for coalescing: those of one particle have stride kWarp.
  [[nodiscard]] MDMINI_HD std::size_t get_entry_offset(std::uint32_t particle) const {
    return std::size_t{particle} / kWarp * capacity * kWarp + particle % kWarp;
  }
};

/// `cell_array` backs the texture lists.cell_start.
template <class F>
void launch_verlet_list(Launcher&, const DeviceState<F>&, const VerletLists<F>&,
                        cudaArray_t cell_array);
template <class F>
void launch_verlet_measure(Launcher&, const DeviceState<F>&, const VerletLists<F>&);
template <class F>
void launch_verlet_step(Launcher&, const DeviceState<F>&, const VerletLists<F>&, int step_index);

}  // namespace mdmini::kernels
