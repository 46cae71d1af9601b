#pragma once

#include "cuda/kernel_sets.hpp"

namespace mdmini::cuda {

template <class F>
class ClusterRunner final : public KernelSetRunner<F> {
 public:
  using KernelSetRunner<F>::KernelSetRunner;

  void configure(const TuningProblem& problem, const KernelConfig& config,
                 const CellGrid&) override {
    lists_.shape = config.clusters;
    lists_.forces = {forces_.reserve_zeroed(3 * problem.particle_count, stream_), true};
  }

  void allocate_lists(const ListCapacity& capacity) override {
    const std::size_t cluster_count = capacity.item_warps;
    lists_.capacity = capacity;
    lists_.clusters = clusters_.reserve(cluster_count);
    lists_.entries = entries_.reserve_zeroed(
        cluster_count * capacity.max_neighbors + kernels::kClusterReadAhead, stream_);
  }

  void launch_list(Launcher& launcher, const DeviceState<F>& state) const override {
    kernels::launch_cluster_list(launcher, state, lists_);
  }
  void launch_measure(Launcher& launcher, const DeviceState<F>& state) const override {
    kernels::launch_cluster_measure(launcher, state, lists_);
  }
  void launch_step(Launcher& launcher, const DeviceState<F>& state, int step_index) const override {
    kernels::launch_cluster_step(launcher, state, lists_, step_index);
  }

  void download_lists(NeighborListSnapshot& snapshot, const ListCapacity& required) const override {
    const std::size_t stride = lists_.capacity.max_neighbors;
    const auto clusters = download(lists_.clusters, required.item_warps, stream_);
    const auto entries = download(lists_.entries, clusters.size() * stride, stream_);
    std::vector<std::pair<std::size_t, std::size_t>> ranges(snapshot.order.size());  // of `entries`
    for (std::size_t c = 0; c < clusters.size(); ++c) {
      for (std::uint32_t m = 0; m < clusters[c].size; ++m) {
        ranges.at(clusters[c].first + m) = {c * stride + m + 1, c * stride + clusters[c].entries};
      }
    }
    snapshot.half = true;
    snapshot.set_lists([&](std::uint32_t i, const auto& add) {
      for (std::size_t k = ranges[i].first; k < ranges[i].second; ++k) add(entries.at(k));
    });
  }

  [[nodiscard]] std::int64_t count_entries(const ListCapacity& required) const override {
    std::int64_t total = 0;
    for (const auto& cluster : download(lists_.clusters, required.item_warps, stream_)) {
      total += cluster.entries;
    }
    return total;
  }

  [[nodiscard]] std::size_t get_byte_count() const override {
    return sum_byte_counts(clusters_, entries_, forces_);
  }

 private:
  using KernelSetRunner<F>::stream_;
  kernels::ClusterLists<F> lists_{};
  DeviceArray<kernels::Cluster> clusters_;
  DeviceArray<std::uint32_t> entries_;
  DeviceArray<typename F::ForceAccumulator> forces_;
};

}  // namespace mdmini::cuda
