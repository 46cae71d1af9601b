#include "cuda/scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cuda/capacity.hpp"
#include "model/cells.hpp"
#include "model/reduced_system.hpp"

namespace mdmini::cuda {

std::optional<KernelConfig> refit_kernel_config(TuningProblem problem, const KernelConfig& config,
                                                double skin) {
  problem.requested_set = config.set;
  problem.user_launch = {
      config.shape.tiles, config.shape.block, config.shape.threads_per_atom, {}, {}};
  for (const KernelConfig& result : rank_kernel_configs(problem, skin)) {
    if (result.set == config.set && result.shape.folds == config.shape.folds) return result;
  }
  return std::nullopt;
}

void Scheduler::load(const State& state, std::int64_t rescale_every) {
  const kernels::Timers timers = batch_.timers;
  batch_ = {};
  batch_.timers = timers;
  segment_start_ = state.get_segment_start();
  batch_.step = batch_.loaded_at = resized_at_ = halted_at_ = graph_changed_at_ = state.step;
  batch_.rescale_every = rescale_every;
  batch_.next_rescaling = rescale_every > 0 ? round_up(state.step, rescale_every) : kMaxStep;
  batch_.boxes[0].barostat = batch_.boxes[1].barostat = state.barostat;
  batch_.minimizer = state.minimizer;
  batch_.stale = 1;
  batch_.instability = Instability::kNone;
  batch_.noise_end = state.step;
  batch_.thermostats[0] = Thermostat::restore(state.thermostat);
  has_lists_ = false;
  if (is_configured_) return;
  problem_.density =
      estimate_local_density(state, problem_.box_lengths, problem_.get_list_radius2(config_.skin));
  configure(rank_kernel_configs(problem_, config_.skin).front());
}

void Scheduler::set_box(Vec3d box_lengths, double r_cut) {
  problem_.density *= problem_.box_lengths.product() / box_lengths.product();
  problem_.box_lengths = box_lengths;
  problem_.r_cut = r_cut;
  if (!is_configured_) return;
  // A tuned configuration is better than the cost model's choice, until the box has changed much.
  // Its cells fit the list radius closely, so in a smaller box the skin shrinks to keep them.
  const double ratio = box_lengths.x / chosen_problem_.box_lengths.x;
  const double skin = chosen_config_.skin;
  const double scaled_skin = skin * ratio + (chosen_problem_.r_cut * ratio - r_cut);
  const auto refitted =
      std::abs(ratio - 1) < 0.03
          ? refit_kernel_config(problem_, chosen_config_,
                                has_user_skin_ ? skin : std::clamp(scaled_skin, 0.6 * skin, skin))
          : std::nullopt;
  if (!refitted) return configure(rank_kernel_configs(problem_, skin).front());
  config_ = *refitted;
  device_.configure(problem_, config_);
  allocate_lists(allocated_);
}

void Scheduler::configure(const KernelConfig& config) {
  if (const auto note = describe_fallback(problem_, config.set); note && log_ && !is_sampling_) {
    std::exchange(log_, nullptr)(*note);  // at most once
  }
  if (config_.skin > 0) list_lifetime_ = std::max(1.0, list_lifetime_ * config.skin / config_.skin);
  chosen_config_ = config_ = config;
  chosen_problem_ = problem_;
  batch_size_ = get_target_batch_size();
  device_.configure(problem_, config_);
  allocate_lists(estimate_capacity(problem_, config_));
  is_configured_ = true;
}

void Scheduler::advance(std::int64_t target, std::int64_t interval,
                        const MeasurementCallback& callback) {
  constexpr int kMaxRows = kernels::kMaxMeasurements - 2;
  interval = batch_.measure_every = std::min(interval, kMaxStep);
  batch_.next_measurement = round_up(batch_.step + 1, interval);
  while (batch_.step < target && batch_.minimizer.is_converged == 0) {
    const bool all_rows_fit = (target - batch_.step) / interval < kMaxRows;
    batch_.target = all_rows_fit ? target : batch_.step + interval * kMaxRows;
    update_batch_size();
    constexpr std::size_t kMinParticlesForSynchronization = 4'000'000;
    if (problem_.particle_count >= kMinParticlesForSynchronization && !problem_.user_launch.batch) {
      run_one_batch(callback);
    } else {
      run_many_batches(interval, callback);
    }
  }
}

/// An empty launch costs in proportion to its grid, and a synchronization the same at any size. So
/// for a large system the host selects the stages, and queues a few milliseconds of steps at most.
void Scheduler::run_one_batch(const MeasurementCallback& callback) {
  constexpr std::size_t kMaxParticleSteps = 16'000'000;
  const int step_count =
      int(std::clamp<std::size_t>(kMaxParticleSteps / problem_.particle_count, 1, batch_size_));
  run_batches(1,
              {.step_count = step_count,
               .has_rebuild = batch_.stale != 0,
               .has_measurement =
                   batch_.step == batch_.next_measurement || batch_.step == batch_.next_rescaling},
              callback);
}

void Scheduler::run_many_batches(std::int64_t interval, const MeasurementCallback& callback) {
  // A batch ends when its lists become stale, or at a measurement. Too few batches cost another
  // synchronization, and too many cost some empty launches.
  const std::int64_t rescale_every = batch_.rescale_every > 0 ? batch_.rescale_every : kMaxStep;
  const std::int64_t measure_every = std::min(interval, rescale_every);
  const int step_count = int(std::min<std::int64_t>(batch_size_, measure_every));
  auto remaining = double(batch_.target - batch_.step);
  // A minimization or a barostat may halt at any step, which wastes the batches behind it.
  if (batch_.rescale_every > 0 || batch_.minimizer.time_step > 0)
    remaining = std::min(remaining, 64 + 0.5 * double(batch_.step - halted_at_));
  const double batch_count =
      remaining / std::min<double>(list_lifetime_, step_count) +
      (measure_every > step_count ? 0.8 * remaining / double(measure_every) : 0);
  // A longer graph saves a microsecond for each batch, and takes a millisecond to instantiate.
  const bool repeats =
      problem_.particle_count < 100'000 && !is_sampling_ && batch_.step - graph_changed_at_ >= 2000;
  run_batches(std::llround(0.98 * batch_count + 0.5), {step_count, repeats ? 4 : 1}, callback);
}

Measurement Scheduler::measure() {
  std::optional<Measurement> result;
  while (!result) {
    batch_.target = batch_.next_measurement = batch_.step;
    run_batches(1, {}, [&](const Measurement& measurement) { result = measurement; });
  }
  return *result;
}

void Scheduler::update_lists() {
  batch_.target = batch_.step;
  batch_.next_measurement = kMaxStep;
  while (batch_.stale != 0) run_batches(1, {}, {});
}

void Scheduler::begin_sample(const KernelConfig& config) {
  is_sampling_ = true;
  configure(config);
  measure();  // grows the lists and loads the kernels before timing starts
  batch_.stale = 1;
  batch_.lifetime_sum = batch_.expired_count = 0;
  device_.reset_timers();
}

std::int64_t Scheduler::round_up(std::int64_t step, std::int64_t interval) const {
  return segment_start_ + (step - segment_start_ + interval - 1) / interval * interval;
}

/// Slightly above the list lifetime, so that most batches run until their lists are stale.
int Scheduler::get_target_batch_size() const {
  constexpr double kMaxAutomaticBatch = 64;
  return problem_.user_launch.batch.value_or(
      int(std::min(std::ceil(1.1 * list_lifetime_ + 0.2), kMaxAutomaticBatch)));
}

/// Fits the batch size and the shared memory to the current lists. That needs a new graph, so a
/// small change waits until the steps from the last change to batch_.target amortize one.
void Scheduler::update_batch_size() {
  constexpr double kLaunchCost = 3e4;  // in particle-steps
  constexpr double kMinWork = 1e8;     // in particle-steps: about 100 times the cost of a new graph
  const bool is_amortized =
      double(batch_.target - resized_at_) * (double(problem_.particle_count) + kLaunchCost) >
      kMinWork;
  if (!is_amortized && std::abs(get_target_batch_size() - batch_size_) <= 0.3 * batch_size_) return;
  batch_size_ = get_target_batch_size();
  resized_at_ = batch_.step;
  if (const auto size = shrink_halo(allocated_, batch_.required);
      size && is_amortized && has_lists_) {
    device_.set_halo_capacity(allocated_.max_halo_size = *size);
  }
}

void Scheduler::run_batches(std::int64_t batch_count, BatchShape shape,
                            const MeasurementCallback& callback) {
  for (const Measurement& row : device_.run_batches(batch_count, shape)) callback(row);
  has_lists_ = batch_.overflowed == 0;
  if (batch_.instability != Instability::kNone) throw device_.make_instability_error();
  if (batch_.overflowed != 0) return recover_from_overflow();
  if (const auto halt = std::exchange(batch_.halt, kernels::Halt::None);
      halt == kernels::Halt::BoxLimit) {
    throw device_.make_box_limit_error();
  } else if (halt == kernels::Halt::LeftListedScales) {
    halted_at_ = batch_.step;
    return device_.follow_box();
  }
  if (batch_.expired_count >= 4) {
    list_lifetime_ = double(batch_.lifetime_sum) / double(batch_.expired_count);
    if (!is_sampling_) batch_.lifetime_sum = batch_.expired_count = 0;
  }
  list_lifetime_ = std::max(list_lifetime_, double(batch_.step - batch_.built_at));
}

void Scheduler::allocate_lists(const ListCapacity& capacity) {
  has_lists_ = false;
  graph_changed_at_ = batch_.step;
  device_.allocate_lists(allocated_ = capacity);
  batch_.overflowed = 0;
  batch_.stale = 1;
}

void Scheduler::recover_from_overflow() {
  if (const auto grown = grow_capacity(problem_, config_, allocated_, batch_.required))
    return allocate_lists(*grown);
  problem_.learn_from_overflow(config_, batch_.required);
  configure(rank_kernel_configs(problem_, config_.skin).front());
}

}  // namespace mdmini::cuda
