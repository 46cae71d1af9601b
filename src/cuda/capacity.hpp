// How much list storage a kernel configuration gets: initially, after an overflow, and to shrink.
#pragma once

#include <optional>

#include "cuda/tuning/kernel_config.hpp"

namespace mdmini::cuda {

CellGrid make_cell_grid(const TuningProblem& problem, const KernelConfig& config);

ListCapacity estimate_capacity(const TuningProblem& problem, const KernelConfig& config);

/// The capacity after an overflow, or nothing if `config` cannot hold `required`.
std::optional<ListCapacity> grow_capacity(const TuningProblem& problem, const KernelConfig& config,
                                          ListCapacity allocated, const ListCapacity& required);

/// A lower max_halo_size, if the tiles have much more shared memory than they need.
std::optional<std::uint32_t> shrink_halo(const ListCapacity& allocated,
                                         const ListCapacity& required);

}  // namespace mdmini::cuda
