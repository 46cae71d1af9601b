// The half neighbor lists of `fixed`, and the sums over them.
//
// Each thread owns a partition: a range of chunks, with Sites for these and for the later chunks
// that their lists refer to. It adds each pair's force to two of its own Sites, without atomics. A
// particle's force is the sum over its Sites in all partitions.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/cell_sort.hpp"

namespace mdmini::cpu {

class ClusterLists {
 public:
  static constexpr bool kIsReference = false;
  static constexpr double kPairWeight = 1;

  explicit ClusterLists(SimdLevel simd_level)
      : simd_level_(simd_level), kernels_(std::get<Kernels<Fixed>>(select_kernels(simd_level))) {}

  void rebuild(const StepParameters<Fixed>& parameters, Vec3d box_lengths,
               Particles<Fixed>& particles, int threads, StageTimer& timer);

  /// Computes every pair. pair_forces and pair_sums then hold for these positions.
  void prepare_forces(const StepParameters<Fixed>& parameters, const Particles<Fixed>& particles,
                      int threads);

  void pair_forces(const StepParameters<Fixed>& parameters, const Position<Fixed>* position,
                   std::uint32_t begin, std::uint32_t end, PairForce<Fixed>* forces) const;

  void pair_sums(const StepParameters<Fixed>& parameters, const Position<Fixed>* position,
                 std::uint32_t begin, std::uint32_t end, PairSums<Fixed::EnergyReal>* sums) const;

  [[nodiscard]] const CellSort<Fixed>& get_cell_sort() const { return cells_; }
  /// Counts an entry once for each member of its cluster.
  [[nodiscard]] std::int64_t count_entries() const;
  [[nodiscard]] std::uint64_t get_byte_count() const;
  [[nodiscard]] NeighborListSnapshot download_neighbor_list(
      const Particles<Fixed>& particles) const;

 private:
  struct Partition {
    std::uint32_t own_count = 0;
    std::vector<std::uint32_t> chunks;  ///< its own in order, then its halo
    std::vector<Site> sites;            ///< kChunk for each of `chunks`
  };

  /// Where a partition has the Sites of a chunk.
  struct ChunkCopy {
    std::uint32_t partition;
    std::size_t first_site;
  };

  CellGrid choose_cluster_grid(float list_radius2, Vec3d box_lengths,
                               const Particles<Fixed>& particles);
  void partition_chunks(int threads);
  void add_halo(Partition& partition);
  void drop_neighbor(const StepParameters<Fixed>& parameters, const Particles<Fixed>& particles);
  [[nodiscard]] const Site* get_sites(ChunkCopy copy) const {
    return &partitions_[copy.partition].sites[copy.first_site];
  }
  [[nodiscard]] PairForce<Fixed> compute_wide_force(const StepParameters<Fixed>& parameters,
                                                    const Position<Fixed>* position,
                                                    std::uint32_t i) const;

  SimdLevel simd_level_;
  Kernels<Fixed> kernels_;
  CellSort<Fixed> cells_;
  std::int64_t rebuild_count_ = 0;
  double local_density_ = 0;
  std::vector<ChunkClusters> chunks_;
  std::vector<Partition> partitions_;
  std::vector<std::vector<ChunkCopy>> copies_;  ///< by chunk; the last is its owner's
};

}  // namespace mdmini::cpu
