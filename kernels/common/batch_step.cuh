// The per-particle work that all kernel sets share: integration, measurement and force access.
#pragma once

#include "kernels/common/sums.cuh"
#include "kernels/common/thermostat.cuh"

namespace mdmini::kernels {

/// One step of the current batch. A measurement precedes the step with step_index 0.
template <class F>
class BatchStep {
 public:
  __device__ BatchStep(const DeviceState<F>& state, BatchState& batch, int step_index)
      : state_(state),
        batch_(batch),
        step_index_(step_index),
        position_buffer_index_(batch.position_buffer_index + step_index),
        velocity_buffer_index_(batch.velocity_buffer_index) {}

  [[nodiscard]] __device__ const Position<F>* get_positions() const {
    return state_.get_buffer(state_.positions, position_buffer_index_);
  }

  [[nodiscard]] __device__ Velocity<F>* get_velocities() const {
    return state_.get_buffer(state_.velocities, velocity_buffer_index_);
  }

  /// In a minimization. It is in the velocity buffer that is unused between sorts.
  [[nodiscard]] __device__ Real3<F>& get_stored_force(std::uint32_t i) const {
    return state_.get_buffer(state_.velocities, velocity_buffer_index_ + 1)[i].v;
  }

  /// Only a driven run can change the box. The kernel parameter costs no loads or registers.
  template <bool kDriven = true>
  [[nodiscard]] __device__ const BoxGeometry<F>& get_geometry() const {
    if constexpr (!kDriven) return state_.parameters.geometry;
    return batch_.boxes[step_index_ > 0 ? 1 : 0].template get_geometry<F>();
  }

  /// All threads of the block call this once if the step is active, and synchronize before
  /// `advance`.
  template <bool kDriven>
  __device__ void begin_advancing() const {
    if (!kDriven || threadIdx.x != blockDim.x - 1) return;  // the last warp has the least work
    get_rescaling() = is_rescaling() ? begin_rescaled_step(batch_, step_index_) : Rescaling{1, 1};
  }

  /// Integrates particle i, and returns its term of the thermostat's energy sum.
  template <bool kDriven>
  __device__ ExactSum advance(std::uint32_t i, ForceAccumulator3<F> pair_force) const {
    if (kDriven && state_.parameters.is_minimizing()) {
      get_stored_force(i) = pair_force.template as<typename F::Real>();
      return {};
    }
    return update_particle(i, [&](Position<F>& position, Velocity<F>& velocity,
                                  const std::uint32_t& id) {
      return step_particle<F, kDriven>(state_.parameters, get_geometry<kDriven>(), state_.texels,
                                       get_context(kDriven ? get_rescaling() : Rescaling{}),
                                       pair_force, position, velocity, id, state_.image_by_id);
    });
  }

  /// update(position, velocity, id) moves particle i, and returns a StepResult.
  template <class Update>
  __device__ ExactSum update_particle(std::uint32_t i, const Update& update) const {
    Position<F> position = get_positions()[i];
    Velocity<F> velocity = get_velocities()[i];
    const StepResult result = update(position, velocity, get_id(i));
    state_.get_buffer(state_.positions, position_buffer_index_ + 1)[i] = position;
    get_velocities()[i] = velocity;
    if (result.exceeds_half_skin)
      state_.get_displaced_indices()[atomicAdd(&batch_.displaced_counts[step_index_ & 1], 1U)] = i;
    // A benign race: this launch's other threads continue with either active_step_count.
    if (result.stale) batch_.stale = 1;
    if (result.stale || result.cause != InstabilityCause::None)
      batch_.active_step_count = step_index_ + 1;
    if (result.cause != InstabilityCause::None) record_instability(i, result.cause);
    return result.energy;
  }

  /// All threads of the block call this once, with the sum of what `advance` returned.
  template <bool kDriven>
  __device__ void finish_advancing(ExactSum energy) const {
    if (kDriven && state_.parameters.thermostat.kind != ThermostatKind::None) {
      const BlockSums<1> sums;
      sums.add(&energy);
      sums.add_to(&batch_.thermostats[is_rescaling() ? step_index_ % 3 : 0].sum);
    }
  }

  /// Adds the pairs of particle i to `thread_sum`, each multiplied by `weight`.
  template <class Neighbors>
  __device__ void observe_pairs_of(std::uint32_t i, int type, const Neighbors& neighbors,
                                   double weight, Observables& thread_sum) const {
    const auto sums = sum_pairs(state_.parameters, get_geometry(), type, neighbors);
    report_instability(i, observe_sums(state_.parameters, sums, weight, make_sink(thread_sum)));
  }

  /// If `is_leader`, adds the single-particle terms of particle i, and exports it if requested. All
  /// lanes of a warp call this together.
  __device__ void observe(std::uint32_t i, bool is_leader, ForceAccumulator3<F> pair_force,
                          const ObservedSums& sums) const {
    Observables thread_sum{};
    if (is_leader) {
      const Position<F> position = get_positions()[i];
      StepContext context = get_context(batch_.thermostats[0].rescaling);
      context.is_first_step |= state_.parameters.is_minimizing();
      const OnStepState<F> on_step = apply_second_half_kick<F, true>(
          state_.parameters, state_.texels, context, position, get_velocities()[i].v, pair_force);
      if (batch_.exporting) {
        state_.position_by_id[get_id(i)] = position.at;
        state_.velocity_by_id[get_id(i)] = on_step.velocity;
        if (state_.force_by_id != nullptr) state_.force_by_id[get_id(i)] = on_step.force;
      }
      report_instability(i, observe_particle(state_.parameters, int(position.type), on_step,
                                             make_sink(thread_sum)));
    }
    sums.add(thread_sum.sums);
  }

  /// All threads of the block call this once.
  __device__ void finish_observing(const ObservedSums& sums) const {
    sums.add_to(state_.measurements[batch_.measurement_count].observables.sums);
  }

 private:
  struct AddExcess {
    const BatchStep& step;

    __device__ bool operator()(int k, double term) const {
      atomic_add(&step.state_.measurements[step.batch_.measurement_count].excess[k], term);
      return step.state_.parameters.is_minimizing();
    }
  };
  __device__ ObservableSink<AddExcess> make_sink(Observables& thread_sum) const {
    return {thread_sum, {*this}};
  }

  /// An instability that a measurement finds cancels all steps of the batch.
  __device__ void report_instability(std::uint32_t i, InstabilityCause cause) const {
    if (cause == InstabilityCause::None) return;
    record_instability(i, cause);
    batch_.active_step_count = 0;
  }
  __device__ void record_instability(std::uint32_t i, InstabilityCause cause) const {
    atomicMin(&batch_.instability, Instability::encode(get_id(i), cause));
    batch_.unstable_at = batch_.step + step_index_;
  }
  [[nodiscard]] __device__ bool is_rescaling() const {
    return state_.parameters.thermostat.is_rescaling() &&
           !is_injected(state_.parameters.injected_fault, InjectedFault::NeverLaunched);
  }
  __device__ static Rescaling& get_rescaling() {
    __shared__ Rescaling rescaling;
    return rescaling;
  }
  [[nodiscard]] __device__ StepContext get_context(Rescaling rescaling) const {
    const std::int64_t step = batch_.step + step_index_;
    return {step, step == batch_.loaded_at, rescaling};
  }
  [[nodiscard]] __device__ const std::uint32_t& get_id(std::uint32_t i) const {
    return state_.get_buffer(state_.ids, velocity_buffer_index_)[i];
  }

  const DeviceState<F>& state_;
  BatchState& batch_;
  int step_index_;
  int position_buffer_index_;
  int velocity_buffer_index_;
};

/// Reads the force on particle i, and zeroes it for the next step if forces are scattered.
template <class F>
__device__ ForceAccumulator3<F> consume_force(const DeviceState<F>& state, const Forces<F>& forces,
                                              std::size_t i) {
  const auto component = [&](int axis) -> auto& {
    return *forces.get_address(state.size, axis, i);
  };
  const ForceAccumulator3<F> force{component(0), component(1), component(2)};
  if (forces.scattered) component(0) = component(1) = component(2) = 0;
  return force;
}

template <class F>
__device__ void scatter_force(const DeviceState<F>& state, const Forces<F>& forces, std::size_t i,
                              ForceAccumulator3<F> force) {
  for (int axis = 0; axis < 3; ++axis)
    atomic_add(forces.get_address(state.size, axis, i), force[axis]);
}

/// The end of a measure kernel whose forces are in memory. All threads call it.
template <class F>
__device__ void finish_measurement(const DeviceState<F>& state, const Forces<F>& forces,
                                   const BatchStep<F>& step, std::size_t i, bool is_leader,
                                   const ObservedSums& sums) {
  step.observe(i, is_leader, is_leader ? consume_force(state, forces, i) : ForceAccumulator3<F>{},
               sums);
  step.finish_observing(sums);
}

/// The `step_index` of the force launch that precedes a measurement.
constexpr int kForMeasurement = -1;

__device__ inline bool needs_forces(const BatchState& batch, int step_index) {
  return step_index == kForMeasurement ? batch.measure : step_index < batch.active_step_count;
}

/// Fault injection: an out-of-bounds store.
template <class F>
__device__ void crash_if_injected(const DeviceState<F>& state) {
  if (is_injected(state.parameters.injected_fault, InjectedFault::Crash))
    state.rank[std::size_t{1} << 44] = 0;
}

}  // namespace mdmini::kernels
