// Connects the scheduler to the device: particle storage, a kernel set and the CUDA graphs.
#include "cuda/backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "cuda/batch_queue.hpp"
#include "cuda/capacity.hpp"
#include "cuda/cluster_runner.hpp"
#include "cuda/device_storage.hpp"
#include "cuda/tiled_runner.hpp"
#include "cuda/tuning/tuner.hpp"
#include "cuda/verlet_runner.hpp"
#include "model/cells.hpp"
#include "model/fault_injection.hpp"
#include "model/skin.hpp"
#include "util/host.hpp"
#include "util/stopwatch.hpp"

namespace mdmini::cuda {
namespace {

void require_free_memory(const Device& device, double particles, double bytes) {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "querying free memory");
  require_memory(fmt::format("{:.0f} particles and their lists", particles), bytes, device.name,
                 free);
}

template <class F>
class CudaBackend final : public Backend, BatchDevice {
 public:
  CudaBackend(const Device& device, const System& system, const ComputeConfig& compute,
              const LogCallback& log)
      : gpu_(*device.gpu),
        reduced_(system),
        storage_(system, reduced_, gpu_.index, stream_),
        scheduler_(
            *this, batch_, make_problem(system, compute),
            compute.skin.transform([&](double skin) { return skin / reduced_.get_units().length; }),
            log) {}

  void load(const State& state) override {
    captured_.reset();
    reduced_.load(state);
    update_parameters();
    storage_.load(state);
    scheduler_.load(state, state_.parameters.barostat.every);
    batch_.thermostat_constants = state_.parameters.thermostat;
    if (is_injected(state_.parameters.injected_fault, InjectedFault::NeverLaunched))
      batch_.thermostat_constants.kind = ThermostatKind::None;
    for (kernels::DeviceBox& box : batch_.boxes) box.get_geometry<F>() = state_.parameters.geometry;
  }

  void tune(const State& state, std::int64_t steps) override {
    if (steps < 100) return;
    load(state);
    batch_.next_rescaling = kMaxStep;  // so that all samples have one box
    const auto best =
        tune_kernel_config(scheduler_, scheduler_.has_user_skin(), steps, get_seconds_since_start);
    if (!best) return;
    runner_.reset();  // samples may have grown its arrays
    scheduler_.configure(*best);
  }

  std::int64_t advance(std::int64_t target, std::int64_t thermo_every,
                       std::vector<Thermo>& rows) override {
    captured_.reset();
    scheduler_.advance(target, thermo_every,
                       [&](const Measurement& row) { rows.push_back(reduced_.to_thermo(row)); });
    return batch_.step;
  }

  Thermo measure() override {
    return reduced_.to_thermo(captured_ ? *captured_ : scheduler_.measure());
  }

  std::function<StateSnapshot()> capture(bool with_force) override {
    if (with_force && state_.force_by_id == nullptr) {
      storage_.allocate_force_export();
      queue_.invalidate_graphs();
    }
    batch_.exporting = true;
    captured_ = scheduler_.measure();
    batch_.exporting = false;
    return storage_.snapshot_async(*captured_, batch_.minimizer, with_force);
  }

  NeighborListSnapshot download_neighbor_list() override {
    scheduler_.update_lists();
    const auto download_ids = [&](int buffer_index) {
      return download(state_.get_buffer(state_.ids, buffer_index), state_.size, stream_);
    };
    NeighborListSnapshot snapshot;
    snapshot.grid = state_.grid;
    // The ranks are in the order from before the sort, which the other buffer of ids still has.
    const auto ranks = download(state_.rank, state_.size, stream_);
    const auto ids = download_ids(batch_.velocity_buffer_index + 1);
    snapshot.rank.resize(state_.size);
    for (std::size_t i = 0; i < ids.size(); ++i) snapshot.rank.at(ids[i]) = ranks[i];
    snapshot.cell_start = download(state_.cell_start, state_.grid.get_entry_count(), stream_);
    snapshot.order = download_ids(batch_.velocity_buffer_index);
    snapshot.built_at = batch_.built_at;
    runner_->download_lists(snapshot, batch_.required);
    return snapshot;
  }

  InstabilityError make_instability_error() override {
    // A failed step has flipped the position buffers, and left its input in the other one.
    const int index = batch_.position_buffer_index + int(batch_.step - batch_.unstable_at);
    return reduced_.make_instability_error(
        batch_.unstable_at, batch_.instability,
        download(state_.get_buffer(state_.positions, index), state_.size, stream_),
        download(state_.get_buffer(state_.ids, batch_.velocity_buffer_index), state_.size,
                 stream_));
  }

  void reset_timers() override { queue_.reset_timers(); }

  BackendReport report() override {
    const KernelConfig& config = scheduler_.get_config();
    BackendReport report;
    report.kernel_set = config.set;
    report.skin = config.skin * reduced_.get_units().length;
    report.launch = {std::nullopt, config.shape.block, config.shape.threads_per_atom,
                     scheduler_.get_batch_size(), scheduler_.get_problem().uses_pair_check()};
    if (config.set == KernelSet::Tiled) report.launch.tiles = config.shape.tiles;
    report.rebuilds = std::int64_t(batch_.timers.calls[int(Stage::List)]);
    report.list_entries = scheduler_.has_lists() ? runner_->count_entries(batch_.required) : 0;
    report.memory_bytes = storage_.get_byte_count() + (runner_ ? runner_->get_byte_count() : 0);
    report.kernels = queue_.get_kernel_times(gpu_);
    return report;
  }

 private:
  [[nodiscard]] TuningProblem make_problem(const System& system,
                                           const ComputeConfig& compute) const {
    const auto query = [&](cudaDeviceAttr name) {
      return std::size_t(get_attribute(name, gpu_.index));
    };
    return {system.size(),
            reduced_.get_box_lengths(),
            reduced_.get_r_cut(),
            0,
            kernels::kStagedBytes<F>,
            compute.kernels,
            compute.launch,
            gpu_.multiprocessors,
            query(cudaDevAttrMaxSharedMemoryPerBlockOptin),
            query(cudaDevAttrMaxSharedMemoryPerMultiprocessor)};
  }

  void update_parameters() {
    storage_.upload_parameters();
    inject_fault(state_.parameters);
    scheduler_.set_box(reduced_.get_box_lengths(), reduced_.get_r_cut());
  }

  BoxLimitError make_box_limit_error() override {
    return reduced_.make_box_limit_error(batch_.step, batch_.boxes[0].barostat.box_scale);
  }

  void follow_box() override {
    reduced_.set_box_scale(batch_.boxes[0].barostat.box_scale);
    update_parameters();
  }

  void configure(const TuningProblem& problem, const KernelConfig& config) override {
    if (std::exchange(runner_set_, config.set) != config.set) runner_.reset();
    if (!runner_) runner_ = make_runner(config.set);
    reduced_.set_skin(config.skin, problem.uses_pair_check(), state_.parameters);
    storage_.set_grid(make_cell_grid(problem, config));
    runner_->configure(problem, config, state_.grid);
  }

  void allocate_lists(const ListCapacity& capacity) override {
    queue_.invalidate_graphs();
    runner_->allocate_lists(capacity);
  }

  void set_halo_capacity(std::uint32_t max_halo_size) override {
    queue_.invalidate_graphs();
    runner_->set_halo_capacity(max_halo_size);
  }

  std::vector<Measurement> run_batches(std::int64_t batch_count, BatchShape shape) override {
    queue_.run_batches(batch_count, shape, [&](Launcher& launcher, bool is_first) {
      launch_batch(launcher, shape, is_first);
    });
    if (batch_.measurement_count == 0) return {};
    return download(state_.measurements, std::exchange(batch_.measurement_count, 0), stream_);
  }

  void launch_batch(Launcher& launcher, BatchShape shape, bool is_first) const {
    const StepParameters<F>& parameters = state_.parameters;
    kernels::launch_plan(launcher, state_.measurements, shape.step_count, is_first);
    if (shape.has_rebuild) {
      kernels::launch_cell_sort(launcher, state_);
      runner_->launch_list(launcher, state_);
    }
    // A step reads the plan and the lists before it waits, so no kernel that writes them may
    // overlap it.
    shape.has_measurement ? runner_->launch_measure(launcher, state_) : launcher.end_overlap();
    if (parameters.barostat.every > 0 && shape.has_measurement && shape.step_count > 0)
      kernels::launch_barostat(launcher, state_);
    for (int i = 0; i < shape.step_count; ++i) {
      runner_->launch_step(launcher, state_, i);
      if (parameters.is_minimizing()) kernels::launch_minimize(launcher, state_, i);
      if (is_injected(parameters.injected_fault, InjectedFault::SlowStep)) {
        check(kernels::launch_empty_kernel(stream_), "launching an empty kernel");
      }
      if (scheduler_.get_problem().uses_pair_check())
        kernels::launch_pair_check(launcher, state_, i);
    }
  }

  std::unique_ptr<KernelSetRunner<F>> make_runner(KernelSet set) {
    if (set == KernelSet::Tiled) return std::make_unique<TiledRunner<F>>(stream_);
    if (set == KernelSet::Clustered) return std::make_unique<ClusterRunner<F>>(stream_);
    return std::make_unique<VerletRunner<F>>(stream_);
  }

  GpuProperties gpu_;
  ReducedSystem<F> reduced_;
  BatchQueue queue_;
  cudaStream_t stream_ = queue_.get_stream();
  kernels::BatchState& batch_ = queue_.get_batch_state();
  DeviceStorage<F> storage_;
  DeviceState<F>& state_ = storage_.state;
  Scheduler scheduler_;
  std::unique_ptr<KernelSetRunner<F>> runner_;
  KernelSet runner_set_{};
  std::optional<Measurement> captured_;  ///< of the current state, by the last capture
};

}  // namespace

void require_device_memory(const Device& device, const Config& config, double particles,
                           double density) {
  double radius = 0;
  for (const PairEntry& entry : config.pair.params) {
    const double skin = config.compute.skin.value_or(kDefaultSkin * entry.params.sigma);
    if (entry.params.interacts()) radius = std::max(radius, entry.params.r_cut + skin);
  }
  const double neighbors =
      std::min(particles, estimate_neighbor_count(density * radius * radius * radius, 1));
  require_free_memory(device, particles,
                      estimate_device_bytes(particles, neighbors, config.compute.precision,
                                            config.compute.kernels));
}

std::unique_ptr<Backend> make_backend(const Device& device, const System& system,
                                      const ComputeConfig& compute, const LogCallback& log) {
  const auto particles = static_cast<double>(system.size());
  const double r_cut = get_max_r_cut(system);
  const double in_range =
      particles / system.composition.box.length.product() * r_cut * r_cut * r_cut;
  require_free_memory(device, particles,
                      estimate_device_bytes(particles, 1.3 * estimate_neighbor_count(in_range, 1),
                                            system.precision, compute.kernels));
  return dispatch_precision(system.precision, [&](auto precision) -> std::unique_ptr<Backend> {
    return std::make_unique<CudaBackend<decltype(precision)>>(device, system, compute, log);
  });
}

}  // namespace mdmini::cuda
