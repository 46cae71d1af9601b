// The counting sort of particles into cells, from which both kinds of list are built.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "cpu/parallel.hpp"
#include "cpu/particles.hpp"
#include "cpu/simd/kernels.hpp"
#include "cpu/stage_timer.hpp"
#include "model/neighbor_list_snapshot.hpp"
#include "physics/neighbor/pair_check.hpp"

namespace mdmini::cpu {

template <class F>
class CellSort {
 public:
  /// Reorders `particles`, and resets their reference positions.
  void sort(const CellGrid& grid, const DisplacementCheck& displacement_check,
            Particles<F>& particles, int threads, StageTimer& timer) {
    grid_ = grid;
    timer.time(Stage::Bin, [&] { bin(particles, threads); });
    timer.time(Stage::Scan, [&] {
      std::exclusive_scan(cell_start_.begin(), cell_start_.end(), cell_start_.begin(), 0U);
    });
    timer.time(Stage::Sort, [&] { reorder(displacement_check, particles, threads); });
  }

  [[nodiscard]] SortedCells get_cells() const {
    return {grid_, cell_start_.data(), {top_.x.data(), top_.y.data(), top_.z.data()}};
  }

  [[nodiscard]] bool has_missed_pair(const StepParameters<F>& parameters,
                                     const Particles<F>& particles, std::uint32_t i) const {
    return mdmini::has_missed_pair(parameters, grid_, cell_start_.data(), particles.position.data(),
                                   particles.velocity.data(), i);
  }

  [[nodiscard]] std::uint64_t get_byte_count() const {
    return 4 * (cell_start_.size() + 6 * rank_.size()) + sizeof(Velocity<F>) * rank_.size();
  }

  /// A snapshot that has no lists yet.
  [[nodiscard]] NeighborListSnapshot make_snapshot(const Particles<F>& particles) const {
    return {grid_, rank_, cell_start_, particles.id, {}, {}};
  }

 private:
  void bin(const Particles<F>& particles, int threads) {
    cell_start_.assign(grid_.get_entry_count(), 0);
    cell_index_.resize(particles.size());
    rank_.resize(particles.size());
    for_each_chunk(particles.size(), threads, [&](auto, std::uint32_t begin, std::uint32_t end) {
      for (std::uint32_t i = begin; i < end; ++i)
        cell_index_[i] = grid_.get_index(grid_.get_cell(particles.position[i].at));
    });
    // Serial, so that the order within a cell does not depend on the threads.
    for (std::size_t i = 0; i < rank_.size(); ++i) rank_[i] = cell_start_[cell_index_[i]]++;
  }

  void reorder(const DisplacementCheck& displacement_check, Particles<F>& particles, int threads) {
    sorted_velocity_.resize(particles.size());
    sorted_id_.resize(particles.size());
    for (int axis = 0; axis < 3; ++axis) top_[axis].resize(particles.size() + kGroup);
    for_each_chunk(particles.size(), threads, [&](auto, std::uint32_t begin, std::uint32_t end) {
      for (std::uint32_t i = begin; i < end; ++i) {
        const Position<F>& position = particles.position[i];
        const std::uint32_t to = cell_start_[cell_index_[i]] + rank_[i];
        particles.next_position[to] = position;
        sorted_velocity_[to] = {particles.velocity[i].v,
                                displacement_check.pack_reference_position(position.at)};
        sorted_id_[to] = particles.id[i];
        for (int axis = 0; axis < 3; ++axis) top_[axis][to] = get_top_bits(position.at[axis]);
      }
    });
    particles.position.swap(particles.next_position);
    particles.velocity.swap(sorted_velocity_);
    particles.id.swap(sorted_id_);
  }

  CellGrid grid_{};
  std::vector<std::uint32_t> cell_index_;
  std::vector<std::uint32_t> rank_;
  std::vector<std::uint32_t> cell_start_;
  std::vector<Velocity<F>> sorted_velocity_;
  std::vector<std::uint32_t> sorted_id_;
  Vec3<std::vector<std::uint32_t>> top_;
};

}  // namespace mdmini::cpu
