#include "cuda/capacity.hpp"

#include <algorithm>
#include <cmath>

#include "model/cells.hpp"

namespace mdmini::cuda {

namespace {

constexpr int kClustersPerBlock = kernels::kClusterBlock / kWarp;

/// The first multiple of `multiple` above count * factor.
std::uint32_t add_margin(double count, double factor, std::uint32_t multiple = 1) {
  return multiple * static_cast<std::uint32_t>(std::min(count * factor, 4e9) / multiple + 1);
}

/// A fluid's longest list is about two standard deviations of a Poisson count above the mean.
double estimate_max_neighbors(double mean) { return mean + 2 * std::sqrt(mean); }

/// A system that is folded is seldom uniform, and its lists keep changing as it relaxes.
double get_fold_margin(const KernelConfig& config) {
  return config.shape.folds.product() > 1 ? 1.2 : 1;
}

}  // namespace

CellGrid make_cell_grid(const TuningProblem& problem, const KernelConfig& config) {
  if (config.set == KernelSet::Clustered) return {config.clusters.cells, {1, 1, 1}};
  if (config.set != KernelSet::Tiled)
    return choose_grid(problem.box_lengths, problem.get_list_radius2(config.skin),
                       problem.particle_count);
  const Vec3i blocks = config.shape.get_block_counts();
  const Vec3i cells = config.shape.cells;
  return {{blocks.x * cells.x, blocks.y * cells.y, blocks.z * cells.z}, config.shape.folds};
}

ListCapacity estimate_capacity(const TuningProblem& problem, const KernelConfig& config) {
  const auto particles = double(problem.particle_count);
  if (config.set == KernelSet::Clustered) {
    // A cluster extends the search by about half a row width, and each row end splits a cluster.
    const CellGrid grid = make_cell_grid(problem, config);
    const double effective_skin = config.skin + 0.5 * problem.box_lengths.y / grid.size.y;
    const double entries = estimate_max_neighbors(0.6 * problem.estimate_neighbors(effective_skin));
    const double clusters = particles / kernels::kClusterSize + grid.get_row_count();
    return {add_margin(std::min<double>(entries, kernels::kMaxClusterList - 1), 1, kWarp), 0, 0,
            add_margin(std::min(clusters, particles), 1.01, kClustersPerBlock)};
  }
  const double neighbors = problem.estimate_neighbors(config.skin);
  if (config.set != KernelSet::Tiled)
    return {add_margin(estimate_max_neighbors(neighbors), 1), 0, 0, 0};
  const TileShape& shape = config.shape;
  const double halo_size = problem.estimate_halo_size(shape);
  const double staged = particles * get_halo_ratio(shape);
  const double blocks = shape.get_block_counts().as<double>().product();
  const double used_tiles = std::min(blocks, get_fold_margin(config) * (staged / halo_size + 1));
  const double threads = shape.threads_per_atom;
  return {
      add_margin(estimate_max_neighbors(neighbors / threads),
                 threads > 1 ? 1.3 : get_fold_margin(config), kernels::kChunkEntries),
      std::min(problem.get_halo_limit(shape), add_margin(halo_size + 32, 1.08)),
      add_margin(staged / kWarp + used_tiles, 1.01 * get_fold_margin(config)),
      add_margin(particles * threads / kWarp + 0.7 * used_tiles, 1.01 * get_fold_margin(config))};
}

std::optional<ListCapacity> grow_capacity(const TuningProblem& problem, const KernelConfig& config,
                                          ListCapacity allocated, const ListCapacity& required) {
  const auto grow = [&](std::uint32_t ListCapacity::* size, std::uint32_t multiple) {
    if (required.*size > allocated.*size)
      allocated.*size = add_margin(required.*size, 1.04 * get_fold_margin(config), multiple);
  };
  if (config.set == KernelSet::Tiled) {
    const std::uint32_t halo_limit = problem.get_halo_limit(config.shape);
    if (required.max_halo_size > halo_limit) return std::nullopt;
    grow(&ListCapacity::max_neighbors, kernels::kChunkEntries);
    grow(&ListCapacity::max_halo_size, 1);
    grow(&ListCapacity::halo_warps, 1);
    grow(&ListCapacity::item_warps, 1);
    allocated.max_halo_size = std::min(allocated.max_halo_size, halo_limit);
  } else if (config.set == KernelSet::Clustered) {
    grow(&ListCapacity::max_neighbors, kWarp);
    grow(&ListCapacity::item_warps, kClustersPerBlock);
    if (allocated.max_neighbors > kernels::kMaxClusterList) return std::nullopt;
  } else {
    allocated.max_neighbors = add_margin(required.max_neighbors + 2, 1.06);
  }
  return allocated;
}

std::optional<std::uint32_t> shrink_halo(const ListCapacity& allocated,
                                         const ListCapacity& required) {
  if (allocated.max_halo_size <= add_margin(required.max_halo_size + 32, 1.1)) return std::nullopt;
  return add_margin(required.max_halo_size + 32, 1.03);
}

}  // namespace mdmini::cuda
