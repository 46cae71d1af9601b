// The neighbor lists and launchers of the `clustered` kernel set.
#pragma once

#include "kernels/common/device_state.hpp"

namespace mdmini::kernels {

/// A cluster is at most this many consecutive particles in one row of cells.
constexpr int kClusterSize = 8;
constexpr int kClusterBlock = 128;
/// The entries that a warp reads beyond the end of a list.
constexpr int kClusterReadAhead = 3 * kWarp;
/// Keeps a lane's 32-bit sum of weak pair forces from overflowing.
constexpr int kMaxClusterList = 500 * kWarp;

struct alignas(8) Cluster {
  std::uint32_t first;  ///< particle index
  std::uint16_t size;
  std::uint16_t entries;
};

struct ClusterShape {
  Vec3i cells;    ///< in the box
  int max_span;   ///< last minus first cell of a cluster, along x
  int stencil_y;  ///< in rows of cells
  int stencil_z;
};

/// Half lists. A cluster's list begins with its own particles, followed by the neighbors of any of
/// them that lie further along its row, in a later row, or in a later layer of rows.
template <class F>
struct ClusterLists {
  Forces<F> forces;
  ClusterShape shape;
  ListCapacity capacity;
  Cluster* clusters;
  std::uint32_t* entries;  ///< stride capacity.max_neighbors; gaps hold any valid index
};

template <class F>
void launch_cluster_list(Launcher&, const DeviceState<F>&, const ClusterLists<F>&);
template <class F>
void launch_cluster_measure(Launcher&, const DeviceState<F>&, const ClusterLists<F>&);
template <class F>
void launch_cluster_step(Launcher&, const DeviceState<F>&, const ClusterLists<F>&, int step_index);

}  // namespace mdmini::kernels
