// The Verlet list build: one thread per particle, with the cell offsets in a 3D texture.
#include "kernels/common/common.cuh"
#include "kernels/verlet/verlet_lists.hpp"
#include "physics/neighbor/neighbor_search.hpp"

namespace mdmini::kernels {

__global__ void stamp_kernel(LaunchContext launch) { wait_for_dependency(launch); }

/// A memcpy node cannot exit early, so it runs in every batch.
void launch_cell_copy(Launcher& launcher, CellGrid grid, std::uint32_t* cell_start,
                      cudaArray_t array) {
  launcher.launch<stamp_kernel>(Stage::CellCopy, {1, 1});
  const StageRange range(Stage::CellCopy);
  cudaMemcpy3DParms copy{};
  copy.srcPtr = make_cudaPitchedPtr(cell_start, grid.get_row_stride() * sizeof(std::uint32_t),
                                    grid.get_row_stride(), grid.size.y);
  copy.dstArray = array;
  copy.extent = make_cudaExtent(grid.get_row_stride(), grid.size.y, grid.size.z);
  copy.kind = cudaMemcpyDeviceToDevice;
  check(cudaMemcpy3DAsync(&copy, launcher.get_stream()), "copying the cells to a 3D array");
  launcher.end_overlap();
}

template <class F>
__global__ void verlet_list_kernel(LaunchContext launch, DeviceState<F> state,
                                   VerletLists<F> lists) {
  BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, batch.rebuild) || get_thread_index() >= state.size) return;
  const auto i = std::uint32_t(get_thread_index());
  const Position<F>* positions = state.get_buffer(state.positions, batch.position_buffer_index);
  const Coord3<F> at = positions[i].at;
  const MinimumImage<F> origin(state.parameters.geometry, at);
  std::uint32_t* entries = lists.entries + lists.get_entry_offset(i);
  std::uint32_t count = 0;

  const auto get_cell_start = [&](Vec3i cell) {
    return tex3D<unsigned>(lists.cell_start, float(cell.x), float(cell.y), float(cell.z));
  };
  for_each_nearby_range(
      state.grid.size, state.grid.get_cell(at), get_cell_start, [&](auto begin, auto end) {
#pragma unroll 4
        for (std::uint32_t j = lists.forces.scattered ? max(begin, i + 1) : begin; j < end; ++j) {
          if (norm2(origin.get_approximate_separation(fetch(positions + j).at)) <
                  state.parameters.list_radius2 &&
              j != i) {
            if (count < lists.capacity) entries[std::size_t{count} * kWarp] = j;
            ++count;
          }
        }
      });

  if (count > lists.capacity) {
    atomicMax(&batch.required.max_neighbors, count);
    report_overflow(batch);
  } else if (is_injected(state.parameters.injected_fault, InjectedFault::DroppedNeighbor) &&
             count > 0 &&
             state.get_buffer(state.ids, batch.velocity_buffer_index)[i] == kFaultParticleId) {
    --count;
    entries[std::size_t{count / 2} * kWarp] = entries[std::size_t{count} * kWarp];
  }
  lists.counts[i] = count;
}

template <class F>
void launch_verlet_list(Launcher& launcher, const DeviceState<F>& state,
                        const VerletLists<F>& lists, cudaArray_t cell_array) {
  launch_cell_copy(launcher, state.grid, state.cell_start, cell_array);
  launcher.launch<verlet_list_kernel<F>>(
      Stage::List, LaunchDimensions::make_covering(state.size, 128), state, lists);
}

#define MDMINI_INSTANTIATE(F)                                                               \
  template void launch_verlet_list(Launcher&, const DeviceState<F>&, const VerletLists<F>&, \
                                   cudaArray_t);
MDMINI_FOR_EACH_PRECISION(MDMINI_INSTANTIATE)

}  // namespace mdmini::kernels
