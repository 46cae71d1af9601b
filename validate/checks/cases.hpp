// The systems that the built-in checks run.
#pragma once

#include "validate/harness/test_system.hpp"

namespace mdmini::validate {

struct Case {
  std::string name;
  std::string reference;  ///< supplies the initial state and pairs; if empty, an fcc melt
  std::vector<std::string> overrides = {};  ///< as for --set; a field gets a random grid
  std::vector<int> threads_per_atom = {};   ///< values to check besides the GPU's default
  bool fills_tiles = false;  ///< `tiled` runs with the largest tiles that fit in shared memory
  void (*set_velocities)(State&) = nullptr;  ///< replaces the initial velocities
};

/// Where a case runs: a device, and overrides for the precision and the kernels.
struct Variant {
  Backends backends;
  std::vector<std::string> overrides;
};

TestSystem make_test_system(const Case& system, const Variant& variant);

/// Sets compute.launch.tiles to the largest tiles with which the device runs `tiled`.
void select_largest_tiles(TestSystem& test);

/// Together these cover every kernel variant: each CoefficientStorage, with and without a
/// thermostat or a field, and the barostat and the minimizer.
const std::vector<Case>& get_stage_cases();

const Case& get_stage_case(std::string_view name);

}  // namespace mdmini::validate
