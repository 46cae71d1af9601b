#pragma once

#include <array>
#include <cstdlib>
#include <string_view>

#include "physics/step_parameters.hpp"

namespace mdmini {

/// In the test-only build, injects the fault that MDMINI_FAULT names. Call it once on each copy of
/// the parameters.
template <class F>
static void inject_fault(StepParameters<F>& parameters) {
  const char* requested = kInjectsFaults ? std::getenv("MDMINI_FAULT") : nullptr;
  if (requested == nullptr) return;
  // These change a constant, so no kernel tests for them.
  const std::string_view name = requested;
  if (name == "frozen_ramp") parameters.thermostat.kT.increment = 0;
  if (name == "wrong_pressure") parameters.barostat.pressure.first *= 1.1;
  if (name == "wrong_force_unit") parameters.minimizer.force_scale *= 1.1;

  constexpr std::array<std::string_view, 12> kNames = {
      "none",        "dropped_neighbor",   "missed_rebuild",
      "wrong_sign",  "wrong_slot",         "never_launched",
      "lost_atomic", "half_texel",         "bit_flip",
      "crash",       "skipped_pair_check", "slow_step"};
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    const auto fault = static_cast<InjectedFault>(i);
    if (kNames[i] == name && (fault != InjectedFault::Crash || std::is_same_v<F, Single>)) {
      parameters.injected_fault = parameters.pairs.injected_fault =
          parameters.field.injected_fault = fault;
    }
  }
}

}  // namespace mdmini
