// The `plan` stage: commits the preceding batch, and selects the stages of the next.
#include "kernels/common/thermostat.cuh"

namespace mdmini::kernels {

/// Adds the last batch's timestamps to `timers`, and clears them. Its last stage ends at `now`.
__device__ void collect_timestamps(Timestamp* timestamps, Timestamp now, Timers& timers) {
  for (int i = int(threadIdx.x);; i += kWarp) {
    const Timestamp start = timestamps[i];
    const Timestamp next = timestamps[i + 1];
    const bool has_more = vote_all(next != 0);
    if (start != 0) {
      constexpr Timestamp kStageMask = (Timestamp{1} << kTimestampStageBits) - 1;
      const Timestamp elapsed = ((next != 0 ? next : now) & ~kStageMask) - (start & ~kStageMask);
      atomicAdd(&timers.nanoseconds[(start & kStageMask) - 1], elapsed >> kTimestampStageBits);
      atomicAdd(&timers.calls[(start & kStageMask) - 1], 1ULL);
      timestamps[i] = 0;
    }
    if (!has_more) return;
  }
}

__device__ void commit_batch(BatchState& batch) {
  if (batch.measure && batch.records) {
    if (batch.instability == Instability::kNone) ++batch.measurement_count;
    batch.next_measurement += batch.measure_every;
  }
  if (batch.measure && batch.rescales && batch.active_step_count > 0) {
    batch.next_rescaling += batch.rescale_every;
    batch.boxes[0] = batch.boxes[1];
  }
  if (batch.thermostat_constants.is_rescaling() && batch.active_step_count > 0)
    batch.thermostats[0] = compute_thermostat(batch, batch.active_step_count);
  batch.step += batch.active_step_count;
  batch.position_buffer_index ^= batch.active_step_count & 1;
  if (batch.active_step_count > 0 && batch.stale != 0) {
    batch.lifetime_sum += batch.step - batch.built_at;
    batch.expired_count += 1;
  }
  batch.active_step_count = 0;
  batch.displaced_counts[0] = batch.displaced_counts[1] = 0;
  batch.rebuild = batch.measure = false;
}

__device__ void select_stages(BatchState& batch, Measurement* measurements, int step_count) {
  if (!batch.can_run()) return;
  const bool has_steps = batch.step < batch.target;
  batch.records = batch.step == batch.next_measurement && (has_steps || step_count == 0);
  batch.rescales = batch.step == batch.next_rescaling && has_steps;
  batch.measure = batch.records || batch.rescales;
  const std::int64_t next = min(batch.next_measurement + (batch.records ? batch.measure_every : 0),
                                batch.next_rescaling + (batch.rescales ? batch.rescale_every : 0));
  batch.active_step_count =
      int(min(std::int64_t{step_count}, min(batch.target, next) - batch.step));
  if (batch.measure) {
    measurements[batch.measurement_count] = {
        batch.step, {}, batch.thermostats[0].save(), batch.boxes[0].barostat, {}};
  }
  batch.thermostats[0].sum = batch.thermostats[0].sum.normalize();
  if (batch.stale == 0 || (batch.active_step_count == 0 && step_count > 0)) return;
  batch.rebuild = true;
  batch.stale = 0;
  batch.built_at = batch.step;
  batch.position_buffer_index ^= 1;
  batch.velocity_buffer_index ^= 1;
  batch.row_cursor = 0;
  batch.required = {};
}

/// The warp draws the noise of kWarp steps at a time, until the ring covers `step_count` steps.
__device__ void draw_noise_ahead(BatchState& batch, int step_count) {
  if (batch.thermostat_constants.kind != ThermostatKind::Bussi) return;
  sync_warp();
  std::int64_t end = batch.noise_end;
  for (; end < batch.step + step_count; end += kWarp) {
    const std::int64_t step = end + threadIdx.x;
    batch.noise_ring[std::uint32_t(step) % kNoiseRingSize] =
        BussiNoise::draw(batch.thermostat_constants, step);
  }
  sync_warp();
  if (threadIdx.x == 0) batch.noise_end = end;
}

/// One warp. If `measurements` is null, it only commits.
__global__ void plan_kernel(LaunchContext launch, Measurement* measurements, int step_count) {
  trigger_dependent_launch();
  wait_for_preceding_kernel();
  BatchState& batch = *launch.batch_state;
  const Timestamp now = shuffle(read_timestamp(launch.stage), 0);
  collect_timestamps(launch.timestamp, now, batch.timers);
  if (threadIdx.x == 0) {
    *launch.timestamp = now;
    commit_batch(batch);
    if (measurements != nullptr) select_stages(batch, measurements, step_count);
  }
  draw_noise_ahead(batch, step_count);
}

void launch_plan(Launcher& launcher, Measurement* measurements, int step_count, bool is_first) {
  launcher.begin_batch();
  if (is_first) launcher.end_overlap();
  launcher.launch<plan_kernel>(Stage::Plan, {1, kWarp}, measurements, step_count);
}

void launch_commit(Launcher& launcher) {
  launcher.begin_batch();
  launcher.end_overlap();
  launcher.launch<plan_kernel>(Stage::Host, {1, kWarp}, static_cast<Measurement*>(nullptr), 0);
}

__global__ void empty_kernel() {}

cudaError_t launch_empty_kernel(cudaStream_t stream) {
  empty_kernel<<<1, 1, 0, stream>>>();
  return cudaGetLastError();
}

}  // namespace mdmini::kernels
