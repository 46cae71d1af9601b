// The `minimize` stage. It follows a step that has only stored each particle's pair force.
#include "kernels/common/batch_step.cuh"

namespace mdmini::kernels {

template <class F>
__global__ void minimizer_sum_kernel(LaunchContext launch, DeviceState<F> state, int step_index) {
  BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, step_index < batch.active_step_count)) return;
  const BatchStep<F> step(state, batch, step_index);
  const std::size_t i = get_thread_index();
  MinimizerSums terms{};
  if (i < state.size) {
    terms = prepare_minimizer_force(state.parameters, state.texels, batch.minimizer,
                                    step.get_positions()[i], step.get_velocities()[i].v,
                                    step.get_stored_force(i));
  }
  for (int distance = 1; distance < kWarp; distance *= 2)
    terms.max_force_bits = max(terms.max_force_bits, shuffle_xor(terms.max_force_bits, distance));
  if (threadIdx.x % kWarp == 0)
    atomicMax(&batch.minimizer_sums.max_force_bits, terms.max_force_bits);
  const BlockSums<MinimizerSums::kCount> sums;
  sums.add(terms.sums);
  sums.add_to(batch.minimizer_sums.sums);
}

/// One thread.
__global__ void minimizer_control_kernel(LaunchContext launch, MinimizerConstants constants,
                                         int step_index) {
  BatchState& batch = wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, step_index < batch.active_step_count)) return;
  batch.minimizer_move = advance_minimizer(constants, batch.minimizer_sums, batch.minimizer);
  batch.minimizer_sums = {};
  if (batch.minimizer.is_converged == 0) return;
  batch.halt = Halt::Converged;
  batch.active_step_count = step_index;
}

template <class F>
__global__ void minimizer_move_kernel(LaunchContext launch, DeviceState<F> state, int step_index) {
  BatchState& batch = wait_for_dependency(launch);
  const std::size_t i = get_thread_index();
  if (!mark_skipped_unless(launch, step_index < batch.active_step_count) || i >= state.size) return;
  const BatchStep<F> step(state, batch, step_index);
  step.update_particle(
      i, [&](Position<F>& position, Velocity<F>& velocity, const std::uint32_t& id) {
        return move_downhill(state.parameters, batch.minimizer_move, step.get_stored_force(i),
                             position, velocity, id, state.image_by_id);
      });
}

template <class F>
void launch_minimize(Launcher& launcher, const DeviceState<F>& state, int step_index) {
  const auto per_particle = LaunchDimensions::make_covering(state.size, 256);
  launcher.launch<minimizer_sum_kernel<F>>(Stage::Minimize, per_particle, state, step_index);
  launcher.launch<minimizer_control_kernel>(Stage::Minimize, {1, 1}, state.parameters.minimizer,
                                            step_index);
  launcher.launch<minimizer_move_kernel<F>>(Stage::Minimize, per_particle, state, step_index);
}

#define MDMINI_INSTANTIATE(F) template void launch_minimize(Launcher&, const DeviceState<F>&, int);
MDMINI_FOR_EACH_PRECISION(MDMINI_INSTANTIATE)

}  // namespace mdmini::kernels
