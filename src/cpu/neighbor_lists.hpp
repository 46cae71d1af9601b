// The full neighbor lists of `single` and `double`, and the sums over them. A floating-point sum
// over a full list has the same order at any thread count.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "cpu/cell_sort.hpp"
#include "model/cells.hpp"

namespace mdmini::cpu {

template <class F>
class NeighborLists {
 public:
  static constexpr bool kIsReference = false;
  static constexpr double kPairWeight = 0.5;

  explicit NeighborLists(SimdLevel simd_level)
      : kernels_(std::get<Kernels<F>>(select_kernels(simd_level))) {}

  void rebuild(const StepParameters<F>& parameters, Vec3d box_lengths, Particles<F>& particles,
               int threads, StageTimer& timer) {
    cells_.sort(choose_grid(box_lengths, parameters.list_radius2, particles.size()),
                parameters.displacement_check, particles, threads, timer);
    timer.time(Stage::List, [&] { list(parameters, particles, threads); });
  }

  void prepare_forces(const StepParameters<F>& /*parameters*/, const Particles<F>& /*particles*/,
                      int /*threads*/) {}

  void pair_forces(const StepParameters<F>& parameters, const Position<F>* position,
                   std::uint32_t begin, std::uint32_t end, PairForce<F>* forces) const {
    kernels_.pair_forces({parameters, position}, chunks_[begin / kChunk], begin, end, forces);
  }

  void pair_sums(const StepParameters<F>& parameters, const Position<F>* position,
                 std::uint32_t begin, std::uint32_t end,
                 PairSums<typename F::EnergyReal>* sums) const {
    kernels_.pair_sums({parameters, position}, chunks_[begin / kChunk], begin, end, sums);
  }

  [[nodiscard]] const CellSort<F>& get_cell_sort() const { return cells_; }

  [[nodiscard]] std::int64_t count_entries() const {
    std::int64_t total = 0;
    for (const ChunkLists& chunk : chunks_)
      total = std::accumulate(chunk.count.begin(), chunk.count.end(), total);
    return total;
  }

  [[nodiscard]] std::uint64_t get_byte_count() const {
    std::uint64_t total = cells_.get_byte_count();
    for (const ChunkLists& chunk : chunks_) total += chunk.entries.get_byte_count() + sizeof(chunk);
    return total;
  }

  [[nodiscard]] NeighborListSnapshot download_neighbor_list(const Particles<F>& particles) const {
    NeighborListSnapshot snapshot = cells_.make_snapshot(particles);
    snapshot.set_lists(
        [&](std::uint32_t i, const auto& add) { chunks_[i / kChunk].for_each(i, add); });
    return snapshot;
  }

 private:
  void list(const StepParameters<F>& parameters, const Particles<F>& particles, int threads) {
    chunks_.resize(count_chunks(particles.size()));
    const SortedCells cells = cells_.get_cells();
    for_each_chunk(
        particles.size(), threads, [&](auto chunk, std::uint32_t begin, std::uint32_t end) {
          thread_local ListScratch scratch;
          ChunkLists& lists = chunks_[chunk];
          kernels_.list(parameters, particles.position.data(), cells, begin, end, scratch, lists);
          if (is_injected(parameters.injected_fault, InjectedFault::DroppedNeighbor)) {
            for (std::uint32_t i = begin; i < end; ++i) {
              if (particles.id[i] == kFaultParticleId) lists.drop_middle_neighbor(i);
            }
          }
        });
  }

  Kernels<F> kernels_;
  CellSort<F> cells_;
  std::vector<ChunkLists> chunks_;
};

}  // namespace mdmini::cpu
