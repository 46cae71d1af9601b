// The `list` stage on tiles: builds each tile's halo and its particles' lists.
#include "kernels/tiled/scalar_search.cuh"
#include "kernels/tiled/tensor_search.cuh"

namespace mdmini::kernels {

static_assert(0.5F * (TileShape::kMaxFolds - 1) * (2 * kExactCoordinateRange + 1) +
                  kExactCoordinateRange <
              kMaxTestCoordinate);

template <class F, bool kShared>
__global__ void __launch_bounds__(kMaxBlock)
    tiled_list_kernel(LaunchContext launch, DeviceState<F> state, TileLists lists,
                      CellGeometry geometry, Vec3<float> fold_spacing) {
  BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, batch.rebuild)) return;
  __shared__ TileRows rows;
  const TileBuilder<F> builder(state, lists, batch, rows);
  if (!builder.prepare_tile()) return;
  const ScalarSearch<F> search(builder, lists, rows);
  search.stage(fold_spacing);
  __syncthreads();
  for (int s = int(threadIdx.x); s < rows.header.item_count; s += int(blockDim.x))
    search.template build_list<kShared>(s, geometry, fold_spacing);
}

/// It is empty in code for targets before sm_80.
template <class F>
__global__ void __launch_bounds__(kMaxBlock)
    tensor_list_kernel(LaunchContext launch, DeviceState<F> state, TileLists lists, float radius,
                       Vec3<float> fold_spacing, int buffer_chunks) {
#ifdef MDMINI_HAS_TENSOR_CORES
  BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, batch.rebuild)) return;
  __shared__ TileRows rows;
  __shared__ LengthOrder order;
  const TileBuilder<F> builder(state, lists, batch, rows);
  if (!builder.prepare_tile()) return;
  SplitPosition* staged = TensorSearch<F>::get_staged();
  builder.stage_halo(fold_spacing, [&](int index, Vec3<float> at) {
    staged[index] = split_position(at, norm2(at));
  });
  static_assert(kTensorOverrun <= kMinListBlock);
  constexpr float kOutOfRange = 6e4F;
  if (threadIdx.x < kTensorOverrun) {
    staged[kPadding + rows.header.halo_size + threadIdx.x] = split_position({}, kOutOfRange);
  }
  if (threadIdx.x == 0) order = {};
  __syncthreads();
  for (int rank = get_warp_index() * kGroupSize; rank < builder.get_own_count();
       rank += int(blockDim.x / kWarp * kGroupSize)) {
    TensorSearch<F>(builder, lists, rows, order, rank, radius, buffer_chunks).build_lists();
  }
#endif
}

bool has_tensor_list_kernel() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, tensor_list_kernel<Fixed>),
        "reading the list kernel's attributes");
  return attributes.ptxVersion >= 80;
}

template <class F>
void launch_tiled_list(Launcher& launcher, const DeviceState<F>& state, const TileLists& lists,
                       ListBuild build) {
  const CellGeometry geometry = CellGeometry::compute(state);
  Vec3<float> fold_spacing{};
  for (int axis = 0; axis < 3; ++axis)
    fold_spacing[axis] = geometry.width[axis] * float(lists.shape.get_staged_cells()[axis]) + 1;
  const auto dimensions = get_tile_launch_dimensions(
      lists.shape, build.block, build.get_shared_bytes(lists.shape, lists.capacity.max_halo_size));
  if (build.uses_tensor_cores()) {
    return launcher.launch<tensor_list_kernel<F>>(Stage::List, dimensions, state, lists,
                                                  std::sqrt(state.parameters.list_radius2),
                                                  fold_spacing, build.buffer_chunks);
  }
  dispatch_flag(lists.shape.threads_per_atom > 1, [&](auto shared) {
    launcher.launch<tiled_list_kernel<F, decltype(shared)::value>>(Stage::List, dimensions, state,
                                                                   lists, geometry, fold_spacing);
  });
}

#define MDMINI_INSTANTIATE(F) \
  template void launch_tiled_list(Launcher&, const DeviceState<F>&, const TileLists&, ListBuild);
MDMINI_FOR_EACH_PRECISION(MDMINI_INSTANTIATE)

}  // namespace mdmini::kernels
