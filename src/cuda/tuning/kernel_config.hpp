// The kernel configurations that fit a system, ranked by a cost model. The tuner times the best.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/clustered/cluster_lists.hpp"
#include "kernels/tiled/tile_lists.hpp"
#include "model/config.hpp"

namespace mdmini::cuda {

using kernels::kWarp, kernels::ListBuild, kernels::ListCapacity, kernels::TileShape;

struct KernelConfig {
  KernelSet set = KernelSet::Classic;
  double skin = 0;
  TileShape shape{};  ///< other kernel sets use only threads_per_atom and block
  kernels::ClusterShape clusters{};
};

/// The properties of a system and a GPU that determine the configuration, in reduced units.
struct TuningProblem {
  std::size_t particle_count;
  Vec3d box_lengths;
  double r_cut;
  double density;  ///< local density, as the mean particle sees it
  int staged_bytes;
  std::optional<KernelSet> requested_set;  ///< compute.kernels; none for `auto`
  LaunchConfig user_launch;

  int multiprocessors;
  std::size_t shared_per_block;
  std::size_t shared_per_multiprocessor;

  bool requires_classic = false;  ///< after an overflow that no other configuration avoids
  double fold_overlap =
      1;  ///< corrects the density in a folded grid, where dense regions may overlap

  /// Raises `density` or `fold_overlap`, or sets `requires_classic`, so that `config` no longer
  /// ranks first.
  void learn_from_overflow(const KernelConfig& config, const ListCapacity& required);

  [[nodiscard]] bool uses_pair_check() const;
  [[nodiscard]] float get_list_radius2(double skin) const;
  [[nodiscard]] double estimate_neighbors(double skin) const;
  /// The local density in a grid with these folds.
  [[nodiscard]] double estimate_folded_density(Vec3i folds) const;
  /// The particles that a block stages, at that density.
  [[nodiscard]] double estimate_halo_size(const TileShape& shape) const;
  /// The largest halo that shared memory and the list format can hold.
  [[nodiscard]] std::uint32_t get_halo_limit(const TileShape& shape) const;
  /// The list build for halos of up to `halo` particles: on tensor cores if shared memory suffices.
  [[nodiscard]] ListBuild choose_list_build(const TileShape& shape, double skin, std::size_t halo,
                                            bool has_tensor_cores) const;
};

/// Best first, and never empty: it falls back to `classic` if the kernel set does not fit.
std::vector<KernelConfig> rank_kernel_configs(const TuningProblem& problem, double skin);

/// The best skin that the kernel set of `config` fits, from that config's device times per step.
double predict_skin(const TuningProblem& problem, const KernelConfig& config, double step_seconds,
                    double rebuild_seconds);

/// The note for the user if `selected` is not the requested set. Under `auto`, compute.launch.tiles
/// requests `tiled`.
std::optional<std::string> describe_fallback(const TuningProblem& problem, KernelSet selected);

/// Staged volume over tile volume.
double get_halo_ratio(const TileShape& shape);

double estimate_device_bytes(double particles, double neighbors, Precision precision,
                             std::optional<KernelSet> set);

}  // namespace mdmini::cuda
