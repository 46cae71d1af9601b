#pragma once

#include <memory>

#include "cpu/simd_level.hpp"
#include "model/backend.hpp"

namespace mdmini::cpu {

Device describe();

/// `system` must outlive the backend. Throws MachineError if it would not fit in memory.
std::unique_ptr<Backend> make_backend(const System& system, const ComputeConfig& compute);

/// The same on `instructions`, which must be no better than detect_simd_level().
std::unique_ptr<Backend> make_backend_with(SimdLevel simd_level, const System& system,
                                           const ComputeConfig& compute);

/// Sums over all pairs, as the reference for cells and lists. Injected faults do not affect it.
std::unique_ptr<Backend> make_all_pairs_backend(const System& system, const ComputeConfig& compute);

}  // namespace mdmini::cpu
