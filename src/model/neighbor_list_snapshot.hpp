// What a backend's latest rebuild produced, stage by stage, for validation.
#pragma once

#include <cstdint>
#include <vector>

#include "physics/neighbor/cell_grid.hpp"

namespace mdmini {

constexpr std::uint32_t kNoParticle = ~std::uint32_t{0};

/// The first three arrays can be checked against the state right after a load, and the lists at any
/// step.
struct NeighborListSnapshot {
  CellGrid grid{};
  std::vector<std::uint32_t> rank;        ///< "bin": each particle's index within its cell
  std::vector<std::uint32_t> cell_start;  ///< "scan": by grid.index(); rows lie in any order
  std::vector<std::uint32_t> order;       ///< "sort": the id at each index

  /// "list": the neighbors of id i are neighbors[first[i]] up to neighbors[first[i + 1]], as ids.
  /// An entry that points at no particle is kNoParticle.
  std::vector<std::size_t> first;
  std::vector<std::uint32_t> neighbors;
  bool half = false;          ///< whether a pair is listed by one of its particles, not by both
  std::int64_t built_at = 0;  ///< the step whose positions the lists were built from

  /// Fills the lists, given `order`. walk(i, add) calls add(j) for each neighbor; both are indices.
  void set_lists(const auto& walk) {
    std::vector<std::uint32_t> index_by_id(order.size());
    for (std::uint32_t i = 0; i < order.size(); ++i) {
      if (order[i] < order.size()) index_by_id[order[i]] = i;
    }
    first.assign(1, 0);
    for (const std::uint32_t i : index_by_id) {
      walk(i, [&](std::uint32_t j) {
        neighbors.push_back(j < order.size() ? order[j] : kNoParticle);
      });
      first.push_back(neighbors.size());
    }
  }
};

}  // namespace mdmini
