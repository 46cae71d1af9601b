#pragma once

#include "cuda/kernel_sets.hpp"

namespace mdmini::cuda {

template <class F>
class TiledRunner final : public KernelSetRunner<F> {
 public:
  using KernelSetRunner<F>::KernelSetRunner;

  void configure(const TuningProblem& problem, const KernelConfig& config,
                 const CellGrid&) override {
    problem_ = problem;
    lists_.shape = config.shape;
    tile_count_ = config.shape.tiles.as<std::size_t>().product();
    lists_.headers = headers_.reserve(tile_count_);
    for (int axis = 0; axis < 3; ++axis)
      lists_.half_tile[axis] = (std::uint64_t{1} << 63) / config.shape.tiles[axis];
  }

  void allocate_lists(const ListCapacity& capacity) override {
    lists_.capacity = capacity;
    lists_.halos = halos_.reserve_zeroed(
        std::size_t{capacity.halo_warps} * kWarp + kernels::kStagedAtOnce, stream_);
    lists_.items = items_.reserve(std::size_t{capacity.item_warps} * kWarp);
    lists_.chunks = chunks_.reserve(lists_.get_chunk_offset(capacity.item_warps, 0));
  }

  void set_halo_capacity(std::uint32_t size) override { lists_.capacity.max_halo_size = size; }

  void launch_list(Launcher& launcher, const DeviceState<F>& state) const override {
    kernels::launch_tiled_list(
        launcher, state, lists_,
        problem_.get_list_block(lists_.shape, lists_.capacity.max_halo_size));
  }
  void launch_measure(Launcher& launcher, const DeviceState<F>& state) const override {
    kernels::launch_tiled_measure(launcher, state, lists_);
  }
  void launch_step(Launcher& launcher, const DeviceState<F>& state, int step_index) const override {
    kernels::launch_tiled_step(launcher, state, lists_, step_index);
  }

  void download_lists(NeighborListSnapshot& snapshot, const ListCapacity& required) const override {
    using kernels::kChunkEntries;
    const auto halos = download(lists_.halos, std::size_t{required.halo_warps} * kWarp, stream_);
    const auto entries =
        download(reinterpret_cast<const std::uint16_t*>(lists_.chunks),
                 lists_.get_chunk_offset(required.item_warps, 0) * kChunkEntries, stream_);
    std::vector<std::vector<std::uint32_t>> by_particle(snapshot.order.size());
    for_each_item(required, [&](const kernels::TileHeader& tile, int s, kernels::WorkItem item) {
      for (int k = 0; k < item.chunk_count * kChunkEntries; ++k) {
        const std::size_t chunk =
            lists_.get_chunk_offset(tile.item_warp, s) + std::size_t(k / kChunkEntries) * kWarp;
        const int entry = entries.at(chunk * kChunkEntries + k % kChunkEntries);
        const int index = entry / kernels::kEntryScale - kernels::kPadding;
        if (index < 0) continue;
        by_particle.at(item.particle)
            .push_back(index < tile.halo_size
                           ? halos.at(std::size_t{tile.halo_warp} * kWarp + index)
                           : kNoParticle);
      }
    });
    snapshot.set_lists([&](std::uint32_t i, const auto& add) {
      for (const std::uint32_t j : by_particle[i]) add(j);
    });
  }

  [[nodiscard]] std::int64_t count_entries(const ListCapacity& required) const override {
    std::int64_t chunks = 0;
    for_each_item(required, [&](const auto&, int, auto item) { chunks += item.chunk_count; });
    return chunks * kernels::kChunkEntries;
  }

  [[nodiscard]] std::size_t get_byte_count() const override {
    return sum_byte_counts(headers_, halos_, items_, chunks_);
  }

 private:
  using KernelSetRunner<F>::stream_;

  /// Calls visit(tile, index in the tile, item) for each work item of the latest list build.
  void for_each_item(const ListCapacity& required, const auto& visit) const {
    const auto items = download(lists_.items, std::size_t{required.item_warps} * kWarp, stream_);
    for (const kernels::TileHeader& tile : download(lists_.headers, tile_count_, stream_)) {
      for (int s = 0; s < tile.item_count; ++s)
        visit(tile, s, items.at(std::size_t{tile.item_warp} * kWarp + s));
    }
  }

  TuningProblem problem_{};
  kernels::TileLists lists_{};
  std::size_t tile_count_ = 0;
  DeviceArray<kernels::TileHeader> headers_;
  DeviceArray<std::uint32_t> halos_;
  DeviceArray<kernels::WorkItem> items_;
  DeviceArray<uint4> chunks_;
};

}  // namespace mdmini::cuda
