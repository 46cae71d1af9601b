// Bussi's and the MTTK thermostat have no kernel: each block of a step derives its rescaling from
// the kinetic energy that the step before has summed.
#pragma once

#include "kernels/common/common.cuh"

namespace mdmini::kernels {

/// The thermostat at the start of step `step_index` of the batch, which is at least 1.
__device__ inline Thermostat compute_thermostat(const BatchState& batch, int step_index) {
  const std::int64_t previous_step = batch.step + step_index - 1;
  Thermostat thermostat = batch.thermostats[(step_index - 1) % 3];
  thermostat.advance(batch.thermostat_constants,
                     batch.noise_ring[std::uint32_t(previous_step) % kNoiseRingSize],
                     previous_step);
  return thermostat;
}

/// One thread of each block calls this. It is not inlined, so that it costs the step no registers.
static __device__ __noinline__ Rescaling begin_rescaled_step(BatchState& batch, int step_index) {
  const Thermostat thermostat =
      step_index > 0 ? compute_thermostat(batch, step_index) : batch.thermostats[0];
  if ((blockIdx.x | blockIdx.y | blockIdx.z) == 0) {
    if (step_index > 0) batch.thermostats[step_index % 3].state = thermostat.state;
    batch.thermostats[(step_index + 1) % 3].sum = {};
  }
  return thermostat.rescaling;
}

}  // namespace mdmini::kernels
