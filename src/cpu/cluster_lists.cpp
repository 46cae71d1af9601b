#include "cpu/cluster_lists.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "model/cells.hpp"

namespace mdmini::cpu {
namespace {

constexpr std::uint32_t kEntriesPerChunk = kChunk * ChunkClusters::kScale;

auto get_clusters(auto& chunk) { return std::span(chunk.clusters).first(chunk.cluster_count); }

/// The cluster of particle i.
auto& find_cluster(auto& chunk, std::uint32_t i) {
  return *(std::ranges::upper_bound(get_clusters(chunk), i % kChunk, {}, &Cluster::first) - 1);
}

/// In list entries. Starting and finishing a cluster costs about as much as 16.
std::uint64_t estimate_cost(const ChunkClusters& chunk) {
  return chunk.entry_count + std::uint64_t{16} * chunk.cluster_count;
}

}  // namespace

void ClusterLists::rebuild(const StepParameters<Fixed>& parameters, Vec3d box_lengths,
                           Particles<Fixed>& particles, int threads, StageTimer& timer) {
  cells_.sort(choose_cluster_grid(parameters.list_radius2, box_lengths, particles),
              parameters.displacement_check, particles, threads, timer);
  timer.time(Stage::List, [&] {
    chunks_.resize(count_chunks(particles.size()));
    const SortedCells cells = cells_.get_cells();
    for_each_chunk(particles.size(), threads, [&](auto chunk, auto begin, auto end) {
      kernels_.list(parameters, cells, begin, end, chunks_[chunk]);
    });
    if (is_injected(parameters.injected_fault, InjectedFault::DroppedNeighbor))
      drop_neighbor(parameters, particles);
    partition_chunks(threads);
  });
}

/// Rows as wide as a cube of kClusterSize particles, and thin cells along them, make consecutive
/// particles compact clusters.
CellGrid ClusterLists::choose_cluster_grid(float list_radius2, Vec3d box_lengths,
                                           const Particles<Fixed>& particles) {
  constexpr int kRebuildsPerEstimate = 64;
  constexpr std::uint32_t kCellsPerRowWidth = 4;
  if (rebuild_count_++ % kRebuildsPerEstimate == 0) {
    State state;
    for (const Position<Fixed>& position : particles.position)
      state.position.push_back(position.at.as<std::uint64_t>() * (std::uint64_t{1} << 32));
    local_density_ = estimate_local_density(state, box_lengths, list_radius2);
  }
  const double width = std::cbrt(kClusterSize / local_density_);
  const double diameter2 = 4 * std::min(width * width, 4.0 * list_radius2);
  CellGrid grid = choose_grid(box_lengths, float(diameter2), particles.size());
  grid.size.x *= int(std::clamp((1U << 31) / grid.get_entry_count(), 1U, kCellsPerRowWidth));
  return grid;
}

void ClusterLists::partition_chunks(int threads) {
  partitions_.resize(std::min<std::size_t>(threads, chunks_.size()));
  for (Partition& partition : partitions_) partition.chunks.clear();
  std::uint64_t total_cost = 0;
  for (const ChunkClusters& chunk : chunks_) total_cost += estimate_cost(chunk);
  std::uint64_t cost = 0;
  for (std::uint32_t chunk = 0; chunk < chunks_.size(); ++chunk) {
    const std::uint64_t middle = cost + estimate_cost(chunks_[chunk]) / 2;
    partitions_[middle * partitions_.size() / total_cost].chunks.push_back(chunk);
    cost += estimate_cost(chunks_[chunk]);
  }
  for_each_task(partitions_.size(), threads, [&](auto p) { add_halo(partitions_[p]); });

  copies_.resize(chunks_.size());
  for (auto& copies : copies_) copies.clear();
  for (std::uint32_t p = 0; p < partitions_.size(); ++p) {
    for (std::size_t k = 0; k < partitions_[p].chunks.size(); ++k)
      copies_[partitions_[p].chunks[k]].push_back({p, k * kChunk});
  }
}

/// Appends the other chunks that the partition's lists refer to, and redirects those entries.
void ClusterLists::add_halo(Partition& partition) {
  const auto own_count = partition.own_count = partition.chunks.size();
  std::vector<std::uint32_t> slots;  // in partition.chunks, by the distance from its first chunk
  for (std::uint32_t own = 0; own < own_count; ++own) {
    ChunkClusters& chunk = chunks_[partition.chunks[own]];
    const std::span entries(chunk.entries.at_least(0), chunk.entry_count);
    std::uint32_t max_entry = 0;
    dispatch_simd(simd_level_, [&] {
      for (const std::uint32_t entry : entries) max_entry = std::max(max_entry, entry);
    });
    const std::uint32_t max_distance = own + max_entry / kEntriesPerChunk;
    if (max_distance < own_count) continue;
    while (slots.size() <= max_distance)
      slots.push_back(slots.size() < own_count ? slots.size() : ~0U);
    for (std::uint32_t& entry : entries) {
      const std::uint32_t distance = own + entry / kEntriesPerChunk;
      if (slots[distance] == ~0U) {
        slots[distance] = partition.chunks.size();
        partition.chunks.push_back(partition.chunks[0] + distance);
      }
      entry += (slots[distance] - distance) * kEntriesPerChunk;
    }
  }
  partition.sites.resize(partition.chunks.size() * kChunk);
}

/// For InjectedFault::DroppedNeighbor: removes the farthest listed particle within the cutoff.
void ClusterLists::drop_neighbor(const StepParameters<Fixed>& parameters,
                                 const Particles<Fixed>& particles) {
  const std::uint32_t i = std::ranges::find(particles.id, kFaultParticleId) - particles.id.begin();
  if (i == particles.size()) return;
  Cluster& cluster = find_cluster(chunks_[i / kChunk], i);
  const auto list =
      std::span(chunks_[i / kChunk].entries.at_least(0) + cluster.list_begin, cluster.list_size)
          .subspan(cluster.size);
  if (list.empty()) return;
  const MinimumImage<Fixed> origin(parameters.geometry, particles.position[i].at);
  *std::ranges::max_element(list, {}, [&](std::uint32_t entry) {
    const std::uint32_t j = i - i % kChunk + entry / ChunkClusters::kScale;
    const float r2 = norm2(origin.get_approximate_separation(particles.position[j].at));
    return r2 < parameters.pairs.first.r_cut2.value ? r2 : 0;
  }) = list.back();
  --cluster.list_size;
}

void ClusterLists::prepare_forces(const StepParameters<Fixed>& parameters,
                                  const Particles<Fixed>& particles, int threads) {
  for_each_task(partitions_.size(), threads, [&](auto p) {
    Partition& partition = partitions_[p];
    for (std::size_t k = 0; k < partition.chunks.size(); ++k) {
      const std::uint32_t begin = partition.chunks[k] * kChunk;
      kernels_.reset_sites(parameters.geometry.grid_points, &particles.position[begin],
                           std::min(kChunk, particles.size() - begin),
                           &partition.sites[k * kChunk]);
    }
    for (std::size_t k = 0; k < partition.own_count; ++k)
      kernels_.add_pair_forces(parameters, chunks_[partition.chunks[k]],
                               &partition.sites[k * kChunk]);
  });
}

void ClusterLists::pair_forces(const StepParameters<Fixed>& parameters,
                               const Position<Fixed>* position, std::uint32_t begin,
                               std::uint32_t end, PairForce<Fixed>* forces) const {
  Site::Sum sums[kChunk];
  std::uint32_t all_bounds = 0;
  dispatch_simd(simd_level_, [&] {
    const std::vector<ChunkCopy>& copies = copies_[begin / kChunk];
    std::ranges::transform(std::span(get_sites(copies[0]), kChunk), sums, &Site::sum);
    for (const ChunkCopy copy : std::span(copies).subspan(1)) {
      const Site* sites = get_sites(copy);
      for (std::size_t k = 0; k < kChunk; ++k)
        sums[k] = {sums[k].force + sites[k].sum.force, sums[k].bound + sites[k].sum.bound};
    }
    const bool wrong_sign = is_injected(parameters.injected_fault, InjectedFault::WrongSign);
    for (std::size_t k = 0; k < end - begin; ++k) {
      forces[k] = sums[k].force.as<std::int32_t>().as<float>();
      if (wrong_sign) forces[k].y = -forces[k].y;
      all_bounds |= sums[k].bound;
    }
  });
  if (all_bounds < Site::kBoundLimit) return;
  for (std::uint32_t i = begin; i < end; ++i) {
    if (sums[i - begin].bound >= Site::kBoundLimit)
      forces[i - begin] = compute_wide_force(parameters, position, i);
  }
}

/// For a force that may exceed 32 bits. No list has all of a particle's neighbors, so this searches
/// the cells that its pairs were listed from.
PairForce<Fixed> ClusterLists::compute_wide_force(const StepParameters<Fixed>& parameters,
                                                  const Position<Fixed>* position,
                                                  std::uint32_t i) const {
  thread_local std::vector<std::uint32_t> neighbors;
  std::size_t count = 0;
  ForceAccumulator3<Fixed> force{};
  Vec3<float> reach{};
  for (int axis = 0; axis < 3; ++axis)
    reach[axis] =
        std::sqrt(parameters.list_radius2) / parameters.geometry.length_per_top_count[axis];
  dispatch_simd(simd_level_, [&] {
    const MinimumImage<Fixed> origin(parameters.geometry, position[i].at);
    cells_.get_cells().for_each_range(i, reach * -1.0F, reach, 0, [&](auto begin, auto end) {
      if (neighbors.size() < count + (end - begin)) neighbors.resize(count + (end - begin));
      for (std::uint32_t j = begin; j < end; ++j) {
        neighbors[count] = j;
        const float r2 = norm2(origin.get_approximate_separation(position[j].at));
        count += int(r2 < parameters.list_radius2) & int(j != i);
      }
    });
    force = sum_pair_forces<Fixed, CoefficientStorage::Table>(
        parameters.pairs, int(position[i].type), [&](const auto& visit) {
          for (const std::uint32_t j : std::span(neighbors).first(count))
            visit(origin.get_separation(position[j].at), int(position[j].type));
        });
  });
  return force.as<float>();
}

void ClusterLists::pair_sums(const StepParameters<Fixed>& parameters,
                             const Position<Fixed>* /*position*/, std::uint32_t begin,
                             std::uint32_t /*end*/, PairSums<Fixed::EnergyReal>* sums) const {
  const std::uint32_t chunk = begin / kChunk;
  kernels_.pair_sums(parameters, chunks_[chunk], get_sites(copies_[chunk].back()), sums);
}

std::int64_t ClusterLists::count_entries() const {
  std::int64_t total = 0;
  for (const ChunkClusters& chunk : chunks_) {
    for (const Cluster& cluster : get_clusters(chunk))
      total += std::int64_t{cluster.size} * cluster.list_size;
  }
  return total;
}

std::uint64_t ClusterLists::get_byte_count() const {
  std::uint64_t total = cells_.get_byte_count();
  for (const ChunkClusters& chunk : chunks_)
    total += chunk.entries.get_byte_count() + sizeof(chunk);
  for (const Partition& partition : partitions_) total += sizeof(Site) * partition.sites.capacity();
  return total;
}

NeighborListSnapshot ClusterLists::download_neighbor_list(const Particles<Fixed>& particles) const {
  NeighborListSnapshot snapshot = cells_.make_snapshot(particles);
  snapshot.half = true;
  snapshot.set_lists([&](std::uint32_t i, const auto& add) {
    const ChunkClusters& chunk = chunks_[i / kChunk];
    const Cluster& cluster = find_cluster(chunk, i);
    const ChunkCopy copy = copies_[i / kChunk].back();
    for (std::size_t k = i % kChunk - cluster.first + 1; k < cluster.list_size; ++k) {
      const std::size_t site =
          copy.first_site + chunk.entries.data()[cluster.list_begin + k] / ChunkClusters::kScale;
      add(partitions_[copy.partition].chunks[site / kChunk] * kChunk + site % kChunk);
    }
  });
  return snapshot;
}

}  // namespace mdmini::cpu
