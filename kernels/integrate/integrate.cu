// The `integrate` stage (kicks, drift and the displacement check) and the `barostat` stage.
#include "kernels/common/batch_step.cuh"

namespace mdmini::kernels {

template <class F, bool kDriven>
__global__ void integrate_kernel(LaunchContext launch, DeviceState<F> state, Forces<F> forces,
                                 int step_index) {
  BatchState& batch = wait_for_dependency(launch);
  const BatchStep<F> step(state, batch, step_index);
  if (!mark_skipped_unless(launch, step_index < batch.active_step_count)) return;
  step.template begin_advancing<kDriven>();
  if (kDriven) __syncthreads();
  const std::size_t i = get_thread_index();
  ExactSum energy{};
  if (i < state.size) energy = step.template advance<kDriven>(i, consume_force(state, forces, i));
  step.template finish_advancing<kDriven>(energy);
}

template <class F>
void launch_integrate(Launcher& launcher, const DeviceState<F>& state, const Forces<F>& forces,
                      int step_index) {
  dispatch_flag(state.parameters.is_driven(), [&](auto driven) {
    launcher.launch<integrate_kernel<F, decltype(driven)::value>>(
        Stage::Integrate, LaunchDimensions::make_covering(state.size, 256), state, forces,
        step_index);
  });
}

/// One thread, between a batch's measurement and its first step.
template <class F>
__global__ void barostat_kernel(LaunchContext launch, DeviceState<F> state) {
  BatchState& batch = *launch.batch_state;
  const BarostatConstants& constants = state.parameters.barostat;
  // The terms that need no measurement overlap the preceding kernel, which has waited for the plan.
  // The store to shared memory keeps the compiler from moving them after the wait.
  __shared__ Rescaler rescaler;
  if (batch.rescales)
    rescaler =
        Rescaler(constants, state.parameters.thermostat, batch.boxes[0].barostat, batch.step);
  wait_for_dependency(launch);
  if (!mark_skipped_unless(launch, batch.rescales && batch.active_step_count > 0)) return;
  const BarostatState next =
      rescaler.rescale(state.measurements[batch.measurement_count].observables.get_virial());
  if (!constants.limits.contains(next.box_scale)) {
    batch.halt = Halt::BoxLimit;
    batch.active_step_count = 0;
    return;
  }
  batch.boxes[1].barostat = next;
  batch.boxes[1].get_geometry<F>().set_lengths(constants.lengths, next.box_scale);
  if (constants.listed.contains(next.box_scale)) return;
  batch.halt = Halt::LeftListedScales;
  batch.active_step_count = 1;
}

template <class F>
void launch_barostat(Launcher& launcher, const DeviceState<F>& state) {
  launcher.launch<barostat_kernel<F>>(Stage::Barostat, {1, 1}, state);
}

#define MDMINI_INSTANTIATE(F)                                                              \
  template void launch_integrate(Launcher&, const DeviceState<F>&, const Forces<F>&, int); \
  template void launch_barostat(Launcher&, const DeviceState<F>&);
MDMINI_FOR_EACH_PRECISION(MDMINI_INSTANTIATE)

}  // namespace mdmini::kernels
