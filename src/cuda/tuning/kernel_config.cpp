#include "cuda/tuning/kernel_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "model/cells.hpp"
#include "model/skin.hpp"
#include "physics/neighbor/neighbor_search.hpp"

namespace mdmini::cuda {
namespace {

using kernels::kMinListBlock;

/// Static shared memory, plus the driver's reservation per block.
constexpr std::size_t kOtherSharedBytes = 8192;
/// With more neighbors than this, clusters are faster than tiles.
constexpr double kLongList = 250;

template <class T>
std::vector<T> get_candidates(const std::optional<T>& user_value, std::vector<T> all) {
  return user_value ? std::vector<T>{*user_value} : std::move(all);
}

using RankedConfigs = std::multimap<double, KernelConfig>;  ///< by cost

std::vector<KernelConfig> get_configs(const RankedConfigs& ranked) {
  const auto configs = std::views::values(ranked);
  return {configs.begin(), configs.end()};
}

double get_tile_volume(const TuningProblem& problem, const TileShape& shape) {
  return problem.box_lengths.product() / shape.tiles.as<double>().product();
}

/// The particles that a block owns.
double estimate_own_count(const TuningProblem& problem, const TileShape& shape) {
  return std::min(problem.estimate_folded_density(shape.folds) * get_tile_volume(problem, shape),
                  double(problem.particle_count));
}

/// A halo holds each particle once, or twice along an axis with images.
double get_max_halo_size(const TuningProblem& problem, const TileShape& shape) {
  auto size = double(problem.particle_count);
  for (int axis = 0; axis < 3; ++axis) size *= shape.has_images(axis) ? 2 : 1;
  return size;
}

/// Whether a grid of `cells` needs only O(N) memory.
bool is_grid_compact(const TuningProblem& problem, double cells) {
  return cells <= std::min(48.0 * double(problem.particle_count) + 65536, 0x1p31);
}

/// The longest that a tile with its halo may be along an axis with `folds`.
double get_max_staged_length(const TuningProblem& problem, double skin, int axis, int folds) {
  const double length = problem.box_lengths[axis];
  // Images are exact only if a box length is, also after a barostat has changed it. No particle may
  // have two images in one list, nor move a quarter of the box (encode_image_side).
  const bool allows_images = length < kExactCoordinateRange - 2 &&
                             length > std::max(2.1 * (problem.r_cut + skin), 5 * skin) &&
                             problem.particle_count < std::size_t{1} << kernels::kImageShift;
  // Staged particles, which move by up to a skin, must keep their fold or image.
  const double limit = folds > 1       ? length / folds - 2.5 * skin
                       : allows_images ? 2 * length - 2.5 * skin
                                       : length;
  return std::min(limit, 2 * (kExactCoordinateRange - 0.1) - skin);
}

/// The shape with `tiles` along each axis, if it fits the box, the precision and the GPU.
std::optional<TileShape> make_tile_shape(const TuningProblem& problem, double skin, Vec3i tiles,
                                         Vec3i folds) {
  const float radius2 = problem.get_list_radius2(skin);
  const double radius = std::sqrt(radius2);
  Vec3d cells{};
  for (int axis = 1; axis < 3; ++axis) {
    cells[axis] = std::min<double>(
        TileShape::kMaxRowsAlong,
        std::floor(count_cells_along(problem.box_lengths[axis], radius2) / tiles[axis]));
    if (cells[axis] < 1 || tiles[axis] > 65535) return std::nullopt;
  }
  // Along x, cells hold about one particle each, so that a row search tests few extra candidates.
  // A whole number of them just covers the list radius, so that the halo is no thicker than needed.
  const double row_area =
      problem.box_lengths.y / (tiles.y * cells.y) * problem.box_lengths.z / (tiles.z * cells.z);
  const double cells_per_radius = std::clamp(
      std::round(radius * problem.estimate_folded_density(folds) * row_area / 0.9), 2.0, 12.0);
  const double tile_length = problem.box_lengths.x / tiles.x;
  cells.x = std::max(1.0, std::floor(cells_per_radius * tile_length / radius));
  if (!is_grid_compact(problem, cells.product() * tiles.as<double>().product() / folds.product()))
    return std::nullopt;

  const double halo_cells = std::ceil(radius * cells.x / tile_length);
  if (2 * halo_cells + cells.x > 4096) return std::nullopt;
  const TileShape shape{tiles, cells.as<int>(), int(halo_cells), 1, kWarp, folds};
  for (int axis = 0; axis < 3; ++axis) {
    const double box_fraction = shape.get_staged_cells()[axis] / (cells[axis] * tiles[axis]);
    if (tiles[axis] % folds[axis] != 0 ||
        box_fraction * problem.box_lengths[axis] >
            get_max_staged_length(problem, skin, axis, folds[axis]))
      return std::nullopt;
  }
  if (1.2 * problem.estimate_halo_size(shape) + 32 > double(problem.get_halo_limit(shape)))
    return std::nullopt;
  return shape;
}

/// No folds, and the three largest that leave the mean density at about the local one or a gas's.
std::vector<Vec3i> list_folds(const TuningProblem& problem) {
  // `density` underestimates a droplet's, whose surface lowers it.
  const double max_density = std::max(1.4 * problem.density, 0.35);
  const Vec3d lengths = problem.box_lengths;
  const double mean_density = double(problem.particle_count) / lengths.product();
  std::vector<Vec3i> candidates{{1, 1, 1}};
  for (int count = TileShape::kMaxFolds; count > 1 && candidates.size() < 4; --count) {
    const double period = std::max({lengths.x, lengths.y, lengths.z}) / count;
    Vec3i folds{};
    for (int axis = 0; axis < 3; ++axis)
      folds[axis] = std::max(1, int(std::lround(lengths[axis] / period)));
    if (mean_density * folds.product() <= max_density) candidates.push_back(folds);
  }
  return candidates;
}

/// Cycles per step, including amortized rebuilds. The constants approximate an H100; they only have
/// to rank the best shape among the first dozen.
double predict_cycles(const TuningProblem& problem, double skin, const TileShape& shape) {
  const double own = estimate_own_count(problem, shape);
  const double threads_per_atom = shape.threads_per_atom;
  const double warps = own * threads_per_atom / kWarp + 0.5;
  const double block_warps = double(shape.block) / kWarp;
  const double entries = (problem.estimate_neighbors(skin) + 8) / threads_per_atom + 4;
  const double halo_size = problem.estimate_halo_size(shape);
  const double issue_cycles = warps * (16 * entries + 60) + 0.8 * halo_size +
                              3 * shape.get_staged_cells().y * shape.get_staged_cells().z;

  const double shared_bytes = 1.1 * halo_size * problem.staged_bytes + 2048;
  const double resident =
      std::max(1.0, std::floor(std::min(double(problem.shared_per_multiprocessor) / shared_bytes,
                                        1024.0 / shape.block)));
  // The surface of a droplet or slab adds a layer of blocks, and the others are empty.
  const double blocks = shape.get_block_counts().as<double>().product();
  const double occupied =
      std::min(blocks, cube(std::cbrt(double(problem.particle_count) / own) + 0.7));
  const double tiles = std::ceil(occupied / problem.multiprocessors);
  const double empty_cycles = 600 * (blocks - occupied) / (problem.multiprocessors * resident);
  const double passes = std::ceil(warps / block_warps);
  const double latency = 2500 + passes * 45 * entries + 900 * halo_size / (3 * shape.block);
  // Blocks on one multiprocessor hide each other's latency, and share its throughput.
  return std::hypot(tiles * issue_cycles, std::ceil(tiles / resident) * latency) +
         0.5 * (tiles - 1) * latency / (resident * resident) + empty_cycles;
}

std::vector<Vec3i> list_tile_counts(const TuningProblem& problem, double skin, Vec3i folds,
                                    double own, int x_factor) {
  if (problem.user_launch.tiles) return {*problem.user_launch.tiles};
  const auto list_counts = [&](int axis) {
    const int rows =
        int(count_cells_along(problem.box_lengths[axis], problem.get_list_radius2(skin)));
    std::set<int> counts;
    for (int rows_each = 1; rows_each <= std::min(TileShape::kMaxRowsAlong, rows / folds[axis]);
         ++rows_each)
      counts.insert(rows / folds[axis] / rows_each * folds[axis]);
    return counts;
  };
  const double max_length =
      get_max_staged_length(problem, skin, 0, folds.x) - 2.3 * (problem.r_cut + skin);
  const double min_x =
      x_factor * std::ceil(problem.box_lengths.x / folds.x / std::max(max_length, 1.0));
  const double tile_count =
      problem.estimate_folded_density(folds) * problem.box_lengths.product() / own;
  std::vector<Vec3i> counts;
  const std::set<int> z_counts = list_counts(2);
  for (const int y : list_counts(1)) {
    for (const int z : z_counts) {
      const double x = std::max(min_x, std::ceil(tile_count / y / z / folds.x));
      counts.push_back({int(std::min(x * folds.x, 1e9)), y, z});
    }
  }
  return counts;
}

/// Threads for a tile. One with more work items takes two passes. With at most one tile per
/// multiprocessor, the slowest sets the time and idle threads cost nothing. Folds can overlap.
int choose_step_block(const TuningProblem& problem, const TileShape& shape) {
  const bool is_alone = shape.get_block_counts().as<double>().product() <= problem.multiprocessors;
  const double margin = !is_alone ? 1.04 : shape.folds.product() > 1 ? 1.6 : 1.25;
  const double threads = margin * estimate_own_count(problem, shape) * shape.threads_per_atom;
  return int(std::clamp<double>(kWarp * std::ceil(threads / kWarp), 2 * kWarp, kernels::kMaxBlock));
}

/// `x_factor` multiplies the minimum tile count along x.
RankedConfigs rank_tile_shapes(const TuningProblem& problem, double skin, Vec3i folds,
                               int x_factor) {
  std::map<std::tuple<int, int, int, int, int>, std::pair<double, TileShape>> found;
  for (const int threads_per_atom :
       get_candidates(problem.user_launch.threads_per_atom, {1, 2, 4, 8})) {
    for (const int threads : {64, 128, 192, 256, 320, 384, 448, 512, 576, 640, 768, 1024}) {
      for (const Vec3i tiles :
           list_tile_counts(problem, skin, folds, 0.96 * threads / threads_per_atom, x_factor)) {
        std::optional<TileShape> shape = make_tile_shape(problem, skin, tiles, folds);
        if (!shape) continue;
        shape->threads_per_atom = threads_per_atom;
        shape->block = problem.user_launch.block.value_or(choose_step_block(problem, *shape));
        // Keeps one of two shapes that differ by swapping y and z.
        const auto [few, many] = std::minmax(tiles.y, tiles.z);
        const auto key = std::tuple(tiles.x, few, many, threads_per_atom, shape->block);
        const double cycles = predict_cycles(problem, skin, *shape);
        if (!found.contains(key) || cycles < found[key].first) found[key] = {cycles, *shape};
      }
    }
  }
  RankedConfigs ranked;
  for (const auto& [cycles, shape] : std::views::values(found))
    ranked.insert({cycles, {KernelSet::Tiled, skin, shape}});
  return ranked;
}

std::vector<KernelConfig> rank_tiled(const TuningProblem& problem, double skin, int x_factor = 1) {
  // The model does not know how evenly folds fill the blocks, so the tuner must get some of each.
  const std::vector<Vec3i> candidates = list_folds(problem);
  const std::ptrdiff_t count_each = candidates.size() > 1 ? 20 : PTRDIFF_MAX;
  RankedConfigs ranked;
  for (const Vec3i folds : candidates) {
    const RankedConfigs shapes = rank_tile_shapes(problem, skin, folds, x_factor);
    ranked.insert(shapes.begin(),
                  std::next(shapes.begin(), std::min(count_each, std::ssize(shapes))));
  }
  return get_configs(ranked);
}

/// Sizes the rows so that a cluster is about cubic, or narrower if the box requires it.
std::vector<KernelConfig> rank_clustered(const TuningProblem& problem, double skin) {
  constexpr int kMaxStencil = 12;
  const double radius = 1.001 * std::sqrt(problem.get_list_radius2(skin)) + 0.01;
  // Within this extent of a cluster's first particle, separations are exact minimum images.
  const auto get_max_extent = [&](int axis) {
    return std::min<double>(kExactCoordinateRange, 0.5 * problem.box_lengths[axis]) - radius - skin;
  };
  const double cube = std::cbrt(kernels::kClusterSize / problem.density);
  Vec3d cells{};
  Vec3d stencil{};
  for (int axis = 1; axis < 3; ++axis) {
    const double box_length = problem.box_lengths[axis];
    if (get_max_extent(axis) < radius / kMaxStencil) return {};
    cells[axis] = std::max(std::round(box_length / std::max(cube, radius / kMaxStencil)),
                           std::ceil(box_length / get_max_extent(axis)));
    stencil[axis] = std::ceil(radius * cells[axis] / box_length);
  }
  const double row_area = problem.box_lengths.y / cells.y * problem.box_lengths.z / cells.z;
  const double width = std::min(0.9 / (problem.density * row_area), get_max_extent(0) / 4);
  // Clusters that the box truncates are slow, and are used only on request.
  const double min_volume = problem.requested_set ? 0 : kernels::kClusterSize / problem.density;
  if (get_max_extent(0) * row_area <= min_volume) return {};
  cells.x = std::ceil(problem.box_lengths.x / width);
  if (!is_grid_compact(problem, cells.product())) return {};
  const double max_extent = std::floor(get_max_extent(0) * cells.x / problem.box_lengths.x) - 1;
  return {{KernelSet::Clustered,
           skin,
           {{}, {}, 0, kWarp / kernels::kClusterSize, kernels::kClusterBlock},
           {cells.as<int>(), int(max_extent), int(stencil.y), int(stencil.z)}}};
}

std::vector<KernelConfig> rank_verlet(const TuningProblem& problem, double skin, KernelSet set) {
  RankedConfigs ranked;
  for (const int threads_per_atom :
       get_candidates(problem.user_launch.threads_per_atom, {1, 2, 4, 8})) {
    for (const int block : get_candidates(problem.user_launch.block, {128, 256, 512})) {
      const double filled =
          double(problem.particle_count) * threads_per_atom / (1024.0 * problem.multiprocessors);
      ranked.emplace(std::abs(std::log(filled)) + 1e-3 * block,
                     KernelConfig{set, skin, {{}, {}, 0, threads_per_atom, block}});
    }
  }
  return get_configs(ranked);
}

}  // namespace

void TuningProblem::learn_from_overflow(const KernelConfig& config, const ListCapacity& required) {
  if (config.set == KernelSet::Tiled) {
    const bool is_folded = config.shape.folds.product() > 1;
    (is_folded ? fold_overlap : density) *=
        std::max(1.05, required.max_halo_size / estimate_halo_size(config.shape));
    if (estimate_halo_size(config.shape) < get_max_halo_size(*this, config.shape)) return;
  }
  requires_classic = true;
}

bool TuningProblem::uses_pair_check() const {
  // It costs one launch per step, which pays off only if rebuilds are expensive.
  constexpr double kMinPairsEach = 1.6e5;
  return user_launch.pair_check.value_or(double(particle_count) * estimate_neighbors(kDefaultSkin) >
                                         kMinPairsEach * multiprocessors);
}

float TuningProblem::get_list_radius2(double skin) const {
  return list_radius2(r_cut, skin, box_lengths);
}

double TuningProblem::estimate_neighbors(double skin) const {
  return std::min(double(particle_count), estimate_neighbor_count(density, get_list_radius2(skin)));
}

double TuningProblem::estimate_folded_density(Vec3i folds) const {
  if (folds.product() == 1) return density;
  return fold_overlap *
         std::max(density, double(particle_count) * folds.product() / box_lengths.product());
}

double TuningProblem::estimate_halo_size(const TileShape& shape) const {
  return std::min(
      get_max_halo_size(*this, shape),
      estimate_folded_density(shape.folds) * get_tile_volume(*this, shape) * get_halo_ratio(shape));
}

std::uint32_t TuningProblem::get_halo_limit(const TileShape& shape) const {
  const std::size_t fixed = kOtherSharedBytes + ListBuild{kMinListBlock}.get_shared_bytes(shape, 0);
  if (fixed >= shared_per_block) return 0;
  return std::min<std::size_t>(kernels::kMaxHalo, (shared_per_block - fixed) / staged_bytes);
}

ListBuild TuningProblem::choose_list_build(const TileShape& shape, double skin, std::size_t halo,
                                           bool has_tensor_cores) const {
  // The largest n for which get_build(n) fits in `bytes`; its shared memory is linear in n.
  const auto find_max = [&](std::size_t bytes, const auto& get_build) {
    const auto get_bytes = [&](int n) {
      return double(kOtherSharedBytes + get_build(n).get_shared_bytes(shape, halo));
    };
    return 1 + int(std::floor((double(bytes) - get_bytes(1)) / (get_bytes(2) - get_bytes(1))));
  };
  const auto find_max_block = [&](std::size_t bytes, int chunks) {
    return kWarp * find_max(bytes, [&](int warps) { return ListBuild{kWarp * warps, chunks}; });
  };
  // The longest of a group's 128 sublists should fit its buffer. If not, lists get more padding.
  const double sublist = estimate_neighbors(skin) / kernels::kChunkEntries;
  const int min_chunks = std::clamp(int(sublist + 3 * std::sqrt(sublist)),
                                    kernels::kMinBufferChunks, kernels::kMaxBufferChunks);
  std::size_t bytes = shared_per_block;
  int block = std::min(find_max_block(bytes, min_chunks), kernels::kMaxBlock);
  if (!has_tensor_cores || block < kMinListBlock)
    return {std::min(shape.block, find_max_block(bytes, 0))};
  const double groups = 1.04 * estimate_own_count(*this, shape) / kernels::kGroupSize + 0.5;
  if (shape.get_block_counts().as<double>().product() > multiprocessors) {
    // Two blocks on a multiprocessor overlap the staging of one with the search of the other.
    if (const int paired = find_max_block(shared_per_multiprocessor / 2, min_chunks);
        paired >= kMinListBlock) {
      bytes = std::min(bytes, shared_per_multiprocessor / 2);
      block = std::min({block, paired, kernels::kMaxBlock / 2});
    }
    // The fewest warps that need no more rounds.

    const double rounds = std::ceil(groups * kWarp / block);
    block = kWarp * int(std::ceil(groups / rounds));
  } else {
    block = std::min(block, std::max(shape.block, kWarp * int(1.25 * groups + 1)));
  }
  block = std::max(block, kMinListBlock);
  const int max_chunks = find_max(bytes, [&](int chunks) { return ListBuild{block, chunks}; });
  return {block, std::min({max_chunks, min_chunks + 4, kernels::kMaxBufferChunks})};
}

std::vector<KernelConfig> rank_kernel_configs(const TuningProblem& problem, double skin) {
  if (problem.requires_classic) return rank_verlet(problem, skin, KernelSet::Classic);
  const bool long_lists =
      problem.estimate_neighbors(kDefaultSkin) > kLongList && !problem.user_launch.tiles;
  std::vector<KernelConfig> ranked;
  if (problem.requested_set ? problem.requested_set == KernelSet::Clustered : long_lists) {
    ranked = rank_clustered(problem, skin);
  }
  if (problem.requested_set ? problem.requested_set == KernelSet::Tiled : ranked.empty()) {
    ranked = rank_tiled(problem, skin);
  }
  // The wide cells of a dilute system lengthen a halo. Shorter tiles fit, and are used on request.
  for (const int x_factor : {2, 4}) {
    if (ranked.empty() && problem.requested_set == KernelSet::Tiled)
      ranked = rank_tiled(problem, skin, x_factor);
  }
  if (!ranked.empty()) return ranked;
  return rank_verlet(
      problem, skin,
      problem.requested_set == KernelSet::Atomic ? KernelSet::Atomic : KernelSet::Classic);
}

double predict_skin(const TuningProblem& problem, const KernelConfig& config, double step_seconds,
                    double rebuild_seconds) {
  // A launch's latency, which no skin changes, equals about this many pairs on each multiprocessor.
  // The limit keeps lists from lasting so long that the skipped launches of a batch outweigh it.
  constexpr double kLatencyInPairs = 19000;
  constexpr double kMaxLatencyInNeighbors = 80;
  const double latency =
      std::min(kMaxLatencyInNeighbors,
               kLatencyInPairs * problem.multiprocessors / double(problem.particle_count));
  double skin =
      predict_best_skin({problem.r_cut, config.skin, problem.estimate_neighbors(config.skin),
                         step_seconds, rebuild_seconds, latency});
  while (skin > config.skin && rank_kernel_configs(problem, skin).front().set != config.set)
    skin = std::max(config.skin, std::floor(18 * skin) / 20);
  return skin;
}

std::optional<std::string> describe_fallback(const TuningProblem& problem, KernelSet selected) {
  const KernelSet requested =
      problem.requested_set.value_or(problem.user_launch.tiles ? KernelSet::Tiled : selected);
  if (selected == requested) return std::nullopt;
  const bool uses_tiles = requested == KernelSet::Tiled && problem.user_launch.tiles;
  return fmt::format(
      "the {} kernels do not fit this box, density and cutoff{}, so the {} kernels run",
      to_string(requested), uses_tiles ? " with compute.launch.tiles" : "", to_string(selected));
}

double get_halo_ratio(const TileShape& shape) {
  return shape.get_staged_cells().as<double>().product() / shape.cells.as<double>().product();
}

double estimate_device_bytes(double particles, double neighbors, Precision precision,
                             std::optional<KernelSet> set) {
  const double arrays = precision == Precision::Double ? 260 : 170;
  const KernelSet chosen =
      set.value_or(neighbors > kLongList ? KernelSet::Clustered : KernelSet::Tiled);
  if (chosen == KernelSet::Clustered) return particles * (arrays + 100 + 0.4 * neighbors);
  return particles * (arrays + (chosen == KernelSet::Tiled ? 2.6 : 4.8) * neighbors);
}

}  // namespace mdmini::cuda
