// The `step` stage (forces, kicks, drift and the displacement check, fused) and `measure` on tiles.
#include "kernels/tiled/tile.cuh"

namespace mdmini::kernels {

template <class F, CoefficientStorage kStorage, bool kDriven>
__global__ void __launch_bounds__(kMaxBlock)
    tiled_step_kernel(LaunchContext launch, DeviceState<F> state, TileLists lists, int step_index) {
  // The plan and the lists are visible before the wait, because an intervening kernel has waited
  // for them. active_step_count may still decrease.
  const bool may_run = step_index < launch.batch_state->active_step_count;
  const BatchStep<F> step(state, *launch.batch_state, step_index);
  const TileHeader header = lists.headers[get_tile_index()];
  if (header.item_count == 0 && get_tile_index() != 0) return;  // block 0 must wait and timestamp
  Tile<F> tile(state, lists, may_run ? header : TileHeader{});
  const bool is_active = step_index < wait_for_dependency(launch, may_run).active_step_count;
  if (is_active) step.template begin_advancing<kDriven>();
  tile.stage(step.template get_geometry<kDriven>(), step.get_positions());
  if (!mark_skipped_unless(launch, is_active) || tile.is_empty()) return;
  __syncthreads();
  tile.prefetch(step.get_velocities());
  ExactSum energy{};
  tile.template for_each_item<kStorage>([&](std::uint32_t i, bool is_leader, int /*type*/,
                                            const auto& /*neighbors*/, ForceAccumulator3<F> force) {
    if (is_leader) energy += step.template advance<kDriven>(i, force);
  });
  step.template finish_advancing<kDriven>(energy);
}

template <class F>
LaunchDimensions get_step_dimensions(const TileLists& lists) {
  return get_tile_launch_dimensions(lists.shape, lists.shape.block,
                                    StagedPositions<F>::get_byte_count(lists));
}

template <class F>
void launch_tiled_step(Launcher& launcher, const DeviceState<F>& state, const TileLists& lists,
                       int step_index) {
  const auto launch = [&](auto storage, auto driven) {
    launcher.launch<tiled_step_kernel<F, decltype(storage)::value, decltype(driven)::value>>(
        Stage::Step, get_step_dimensions<F>(lists), state, lists, step_index);
  };
  // Each variant costs compile time, so only the commonest have one for plain NVE.
  using enum CoefficientStorage;
  const PairTable<F>& pairs = state.parameters.pairs;
  if (pairs.storage != Table) {
    return dispatch_flag(state.parameters.is_driven(), [&](auto driven) {
      pairs.storage == OneType ? launch(StorageConstant<OneType>{}, driven)
                               : launch(StorageConstant<TwoTypes>{}, driven);
    });
  }
  if constexpr (kIsFixed<F>) {
    if (pairs.refined_storage == PlainTable)
      return launch(StorageConstant<PlainTable>{}, std::true_type{});
    if (pairs.refined_storage == OneTypeXplor)
      return launch(StorageConstant<OneTypeXplor>{}, std::true_type{});
    if (pairs.refined_storage == TwoTypesShifted)
      return launch(StorageConstant<TwoTypesShifted>{}, std::true_type{});
  }
  launch(StorageConstant<Table>{}, std::true_type{});
}

/// Energy, pressure and on-step velocities. It modifies no state, so output cannot change a run.
template <class F, CoefficientStorage kStorage>
__global__ void __launch_bounds__(kMaxBlock)
    tiled_measure_kernel(LaunchContext launch, DeviceState<F> state, TileLists lists) {
  BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, batch.measure)) return;
  Tile<F> tile(state, lists, lists.headers[get_tile_index()]);
  if (tile.is_empty()) return;
  const BatchStep<F> step(state, batch, 0);
  tile.stage(step.get_geometry(), step.get_positions());
  const ObservedSums sums;
  __syncthreads();
  tile.template for_each_item<kStorage>([&](std::uint32_t i, bool is_leader, int type,
                                            const auto& half_list, ForceAccumulator3<F> force) {
    Observables pairs{};
    step.observe_pairs_of(i, type, half_list, 1, pairs);
    sums.add(pairs.sums);
    step.observe(i, is_leader, force, sums);
  });
  step.finish_observing(sums);
}

template <class F>
void launch_tiled_measure(Launcher& launcher, const DeviceState<F>& state, const TileLists& lists) {
  dispatch_coefficient_storage(state.parameters.pairs.storage, [&](auto storage) {
    launcher.launch<tiled_measure_kernel<F, decltype(storage)::value>>(
        Stage::Measure, get_step_dimensions<F>(lists), state, lists);
  });
}

#define MDMINI_INSTANTIATE(F)                                                               \
  template void launch_tiled_step(Launcher&, const DeviceState<F>&, const TileLists&, int); \
  template void launch_tiled_measure(Launcher&, const DeviceState<F>&, const TileLists&);
MDMINI_FOR_EACH_PRECISION(MDMINI_INSTANTIATE)

}  // namespace mdmini::kernels
