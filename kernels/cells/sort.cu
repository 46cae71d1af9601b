// A counting sort into cells: `bin` counts the particles per cell, `scan` computes the cell
// offsets, and `sort` scatters. The plan has already flipped the double buffers, so the source is
// index + 1.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/version.cuh>

#include "kernels/common/common.cuh"

namespace mdmini::kernels {

constexpr int kSortBlock = 256;
constexpr int kScanBlock = 128;

template <class F>
__global__ void bin_kernel(LaunchContext launch, DeviceState<F> state) {
  const std::size_t i = get_thread_index();
  const BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, batch.rebuild) || i >= state.size) return;
  const Position<F> position =
      state.get_buffer(state.positions, batch.position_buffer_index + 1)[i];
  state.rank[i] =
      atomicAdd(&state.cell_count[state.grid.get_index(state.grid.get_cell(position.at))], 1);
}

/// An exclusive scan of the cell counts, which it then zeroes. Only a row must be contiguous, so
/// each block scans one row and allocates its range with one atomic. That is one launch, which can
/// exit early; a device-wide scan is two launches, which cannot.
__global__ void __launch_bounds__(kScanBlock)
    scan_kernel(LaunchContext launch, int row_stride, std::uint32_t* cell_count,
                std::uint32_t* cell_start) {
  BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, batch.rebuild)) return;
  using Reduce = cub::BlockReduce<std::uint32_t, kScanBlock>;
  using Scan = cub::BlockScan<std::uint32_t, kScanBlock, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Reduce::TempStorage reduce_storage;
  __shared__ Scan::TempStorage scan_storage;
  __shared__ std::uint32_t row_start;
  cell_count += std::size_t{blockIdx.x} * row_stride;
  cell_start += std::size_t{blockIdx.x} * row_stride;

  std::uint32_t thread_sum = 0;
  for (int i = int(threadIdx.x); i < row_stride; i += kScanBlock) thread_sum += cell_count[i];
  const std::uint32_t row_total = Reduce(reduce_storage).Sum(thread_sum);
  if (threadIdx.x == 0) row_start = atomicAdd(&batch.row_cursor, row_total);
  __syncthreads();

  std::uint32_t start = row_start;
  for (int first = 0; first < row_stride; first += kScanBlock) {
    const int i = first + int(threadIdx.x);
    std::uint32_t prefix = 0;
    std::uint32_t total = 0;
    Scan(scan_storage).ExclusiveSum(i < row_stride ? cell_count[i] : 0, prefix, total);
    if (i < row_stride) {
      cell_start[i] = start + prefix;
      cell_count[i] = 0;
    }
    start += total;
    __syncthreads();
  }
}

template <class F>
__global__ void sort_kernel(LaunchContext launch, DeviceState<F> state) {
  const std::size_t i = get_thread_index();
  const BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, batch.rebuild) || i >= state.size) return;
  const int position_buffer_index = batch.position_buffer_index;
  const int velocity_buffer_index = batch.velocity_buffer_index;
  const Position<F> position = state.get_buffer(state.positions, position_buffer_index + 1)[i];
  const Velocity<F> velocity = state.get_buffer(state.velocities, velocity_buffer_index + 1)[i];
  const std::uint32_t id = state.get_buffer(state.ids, velocity_buffer_index + 1)[i];
  const std::uint32_t to =
      state.cell_start[state.grid.get_index(state.grid.get_cell(position.at))] + state.rank[i];
  state.get_buffer(state.positions, position_buffer_index)[to] = position;
  state.get_buffer(state.velocities, velocity_buffer_index)[to] = {
      velocity.v, state.parameters.displacement_check.pack_reference_position(position.at)};
  state.get_buffer(state.ids, velocity_buffer_index)[to] = id;
}

template <class F>
void launch_cell_sort(Launcher& launcher, const DeviceState<F>& state) {
  const auto per_particle = LaunchDimensions::make_covering(state.size, kSortBlock);
  launcher.launch<bin_kernel<F>>(Stage::Bin, per_particle, state);
  launcher.launch<scan_kernel>(Stage::Scan, {unsigned(state.grid.get_row_count()), kScanBlock},
                               state.grid.get_row_stride(), state.cell_count, state.cell_start);
  launcher.launch<sort_kernel<F>>(Stage::Sort, per_particle, state);
}

int get_cub_version() { return CUB_VERSION; }

#define MDMINI_INSTANTIATE(F) template void launch_cell_sort(Launcher&, const DeviceState<F>&);
MDMINI_FOR_EACH_PRECISION(MDMINI_INSTANTIATE)

}  // namespace mdmini::kernels
