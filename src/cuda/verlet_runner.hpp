#pragma once

#include <numeric>

#include "cuda/kernel_sets.hpp"
#include "kernels/verlet/verlet_lists.hpp"

namespace mdmini::cuda {

/// `classic` and `atomic`.
template <class F>
class VerletRunner final : public KernelSetRunner<F> {
 public:
  using KernelSetRunner<F>::KernelSetRunner;

  void configure(const TuningProblem& problem, const KernelConfig& config,
                 const CellGrid& grid) override {
    particle_count_ = static_cast<std::uint32_t>(problem.particle_count);
    cells_.emplace(Vec3i{grid.get_row_stride(), grid.size.y, grid.size.z},
                   cudaCreateChannelDesc<unsigned>(), cudaFilterModePoint);
    lists_.threads_per_atom = config.shape.threads_per_atom;
    lists_.block = config.shape.block;
    lists_.counts = counts_.reserve(particle_count_);
    lists_.forces = {forces_.reserve_zeroed(3 * problem.particle_count, stream_),
                     config.set == KernelSet::Atomic};
    lists_.cell_start = cells_->get_texture();
  }

  void allocate_lists(const ListCapacity& capacity) override {
    lists_.capacity = capacity.max_neighbors;
    lists_.entries = entries_.reserve(get_entry_count());
  }

  void launch_list(Launcher& launcher, const DeviceState<F>& state) const override {
    kernels::launch_verlet_list(launcher, state, lists_, cells_->get_array());
  }
  void launch_measure(Launcher& launcher, const DeviceState<F>& state) const override {
    kernels::launch_verlet_measure(launcher, state, lists_);
  }
  void launch_step(Launcher& launcher, const DeviceState<F>& state, int step_index) const override {
    kernels::launch_verlet_step(launcher, state, lists_, step_index);
  }

  void download_lists(NeighborListSnapshot& snapshot,
                      const ListCapacity& /*required*/) const override {
    const auto counts = download(lists_.counts, particle_count_, stream_);
    const auto entries = download(lists_.entries, get_entry_count(), stream_);
    snapshot.half = lists_.forces.scattered;
    snapshot.set_lists([&](std::uint32_t i, const auto& add) {
      for (std::size_t k = 0; k < counts[i]; ++k)
        add(entries.at(lists_.get_entry_offset(i) + k * kWarp));
    });
  }

  [[nodiscard]] std::int64_t count_entries(const ListCapacity& /*required*/) const override {
    const auto counts = download(lists_.counts, particle_count_, stream_);
    return std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
  }

  [[nodiscard]] std::size_t get_byte_count() const override {
    return sum_byte_counts(counts_, entries_, forces_, *cells_);
  }

 private:
  using KernelSetRunner<F>::stream_;
  [[nodiscard]] std::size_t get_entry_count() const {
    return lists_.get_entry_offset((particle_count_ + kWarp - 1) / kWarp * kWarp);
  }

  kernels::VerletLists<F> lists_{};
  std::uint32_t particle_count_ = 0;
  std::optional<Texture3d> cells_;
  DeviceArray<std::uint32_t> counts_;
  DeviceArray<std::uint32_t> entries_;
  DeviceArray<typename F::ForceAccumulator> forces_;
};

}  // namespace mdmini::cuda
