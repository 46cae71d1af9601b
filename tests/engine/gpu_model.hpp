// Host models of a GPU, which the real scheduler drives. They need a CUDA build, but no GPU.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "cpu/backend.hpp"
#include "cuda/scheduler.hpp"
#include "model/cells.hpp"
#include "model/skin.hpp"
#include "model/units.hpp"

namespace mdmini::testing {

/// The shared memory per block of sm_50, sm_75, sm_86, sm_80 and sm_90.
constexpr std::array<std::size_t, 5> kSharedKilobytes{48, 64, 99, 163, 227};

/// The particle count of the largest halo, counted from the positions.
inline std::uint32_t count_max_halo(const kernels::TileShape& shape, const State& state) {
  CellGrid grid{{}, {1, 1, 1}};
  for (int axis = 0; axis < 3; ++axis) grid.size[axis] = shape.tiles[axis] * shape.cells[axis];
  std::vector<std::uint32_t> counts(grid.get_entry_count());
  for (const auto& position : state.position) ++counts[grid.get_index(grid.get_cell(position))];
  const auto get_coordinates = [](int index, Vec3i size) {
    return Vec3i{index % size.x, index / size.x % size.y, index / size.x / size.y};
  };
  const Vec3i staged = shape.get_staged_cells();
  std::uint32_t max_halo = 0;
  for (int tile = 0; tile < shape.tiles.product(); ++tile) {
    const Vec3i origin = get_coordinates(tile, shape.tiles);
    std::uint32_t halo = 0;
    for (int index = 0; index < staged.product(); ++index) {
      Vec3i cell = get_coordinates(index, staged);
      for (int axis = 0; axis < 3; ++axis) {
        cell[axis] += origin[axis] * shape.cells[axis] - (staged[axis] - shape.cells[axis]) / 2;
        cell[axis] = (cell[axis] + grid.size[axis]) % grid.size[axis];
      }
      halo += counts[grid.get_index(cell)];
    }
    max_halo = std::max(max_halo, halo);
  }
  return max_halo;
}

/// Follows the protocol of kernels/common/batch_state.hpp with no particles, on a simulated clock.
/// It has `shared_kilobytes` per block, and is otherwise an H100.
class DeviceModel : public cuda::BatchDevice {
 public:
  DeviceModel(std::size_t shared_kilobytes, const System& system, const ComputeConfig& compute,
              LogCallback log)
      : scheduler(*this, batch,
                  {system.size(), system.composition.box.length * (1 / Units(system).length),
                   get_max_r_cut(system) / Units(system).length, 0,
                   system.precision == Precision::Double ? kernels::kStagedBytes<Double>
                                                         : kernels::kStagedBytes<Fixed>,
                   compute.kernels, compute.launch, 132, 1024 * shared_kilobytes,
                   1024 * (shared_kilobytes + 1)},
                  compute.skin.transform([&](double skin) { return skin / Units(system).length; }),
                  std::move(log)) {}

  void configure(const cuda::TuningProblem& /*problem*/,
                 const cuda::KernelConfig& selected) override {
    config = selected;
  }
  void allocate_lists(const kernels::ListCapacity& capacity) override {
    allocated = capacity;
    ++allocation_count;
  }
  void set_halo_capacity(std::uint32_t size) override { allocated.max_halo_size = size; }
  InstabilityError make_instability_error() override { return {"unstable", batch.unstable_at, 0}; }
  BoxLimitError make_box_limit_error() override { return {"box limit", batch.step}; }
  void follow_box() override {}
  void reset_timers() override { batch.timers = {}; }
  std::vector<Measurement> run_batches(std::int64_t batch_count, cuda::BatchShape shape) override {
    std::vector<Measurement> rows;
    for (; batch_count > 0 && batch.overflowed == 0 && batch.instability == Instability::kNone;
         --batch_count)
      run_batch(shape, rows);
    return rows;
  }

  // The simulated system, which a test sets.
  std::function<kernels::ListCapacity()> get_required = [] { return kernels::ListCapacity{}; };
  std::function<double()> get_step_seconds = [] { return 1e-4; };
  double rebuild_seconds = 1e-4;
  std::int64_t unstable_step = cuda::kMaxStep;

  kernels::BatchState batch{};
  cuda::KernelConfig config;
  kernels::ListCapacity allocated{};
  int allocation_count = 0;
  int launched_step_count = 0;
  int launched_rebuild_count = 0;
  double clock_seconds = 0;
  cuda::Scheduler scheduler;

 private:
  void run_batch(cuda::BatchShape shape, std::vector<Measurement>& rows) {
    const int step_count = shape.step_count;
    launched_step_count += step_count;
    launched_rebuild_count += int(shape.has_rebuild);
    if (batch.step == batch.target && step_count > 0) return;
    EXPECT_TRUE(shape.has_rebuild || batch.stale == 0);
    EXPECT_TRUE(shape.has_measurement || batch.step != batch.next_measurement);
    if (batch.stale != 0) rebuild_lists();
    if (batch.overflowed != 0) return;
    if (batch.step == batch.next_measurement) {
      rows.emplace_back().step = batch.step;
      batch.next_measurement += batch.measure_every;
    }
    const std::int64_t lifetime = std::max(1LL, std::llround(25 * config.skin));
    const std::int64_t end = std::min(
        {batch.step + step_count, batch.target, batch.next_measurement, batch.built_at + lifetime});
    for (; batch.step < end; ++batch.step) {
      if (batch.step == unstable_step) {
        batch.instability = Instability::encode(0, InstabilityCause::Force);
        batch.unstable_at = batch.step;
        return;
      }
      add_time(Stage::Step, get_step_seconds());
    }
    if (batch.step < batch.built_at + lifetime) return;
    batch.stale = 1;
    batch.lifetime_sum += lifetime;
    ++batch.expired_count;
  }

  void rebuild_lists() {
    add_time(Stage::List, rebuild_seconds);
    batch.stale = 0;
    batch.built_at = batch.step;
    const kernels::ListCapacity required = batch.required = get_required();
    batch.overflowed = int(required.max_neighbors > allocated.max_neighbors ||
                           required.max_halo_size > allocated.max_halo_size ||
                           required.halo_warps > allocated.halo_warps ||
                           required.item_warps > allocated.item_warps);
  }

  void add_time(Stage stage, double seconds) {
    clock_seconds += seconds;
    batch.timers.nanoseconds[int(stage)] += std::llround(1e9 * seconds);
    ++batch.timers.calls[int(stage)];
  }
};

/// Computes on the CPU, and reports the kernel set and the fallback note of a DeviceModel. It does
/// not tune.
class GpuModel : public Backend {
 public:
  GpuModel(std::size_t shared_kilobytes, const System& system, const ComputeConfig& compute,
           LogCallback log = {})
      : cpu_(cpu::make_backend(system, compute)),
        device_(shared_kilobytes, system, compute, std::move(log)) {}

  void load(const State& state) override {
    cpu_->load(state);
    build_lists(state);
  }
  void tune(const State& /*state*/, std::int64_t /*steps*/) override {}
  std::int64_t advance(std::int64_t target, std::int64_t thermo_every,
                       std::vector<Thermo>& rows) override {
    const std::int64_t step = cpu_->advance(target, thermo_every, rows);
    build_lists(cpu_->capture(false)().state);
    return step;
  }
  Thermo measure() override { return cpu_->measure(); }
  std::function<StateSnapshot()> capture(bool with_force) override {
    return cpu_->capture(with_force);
  }
  NeighborListSnapshot download_neighbor_list() override { return cpu_->download_neighbor_list(); }
  void reset_timers() override { cpu_->reset_timers(); }
  BackendReport report() override {
    BackendReport report = cpu_->report();
    report.kernel_set = device_.config.set;
    report.launch.threads_per_atom = device_.config.shape.threads_per_atom;
    return report;
  }

  /// The size of the largest halo at `state`, as a fraction of the limit.
  [[nodiscard]] double get_halo_occupancy(const State& state) const {
    return count_max_halo(device_.config.shape, state) / double(get_halo_limit());
  }

 private:
  [[nodiscard]] std::uint32_t get_halo_limit() const {
    return device_.scheduler.get_problem().get_halo_limit(device_.config.shape);
  }

  void build_lists(const State& state) {
    device_.get_required = [&] {
      const bool can_overflow =
          device_.config.set == KernelSet::Tiled && state.position.size() > get_halo_limit();
      return kernels::ListCapacity{
          0, can_overflow ? count_max_halo(device_.config.shape, state) : 0, 0, 0};
    };
    device_.scheduler.load(state);
    device_.scheduler.update_lists();
  }

  std::unique_ptr<Backend> cpu_;
  DeviceModel device_;
};

}  // namespace mdmini::testing
