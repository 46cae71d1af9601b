// Whether the 32-bit formats resolve a system's motion. docs/physics.md gives the limits.
#pragma once

#include <optional>
#include <string>

#include "model/state.hpp"
#include "model/system.hpp"

namespace mdmini {

/// The part of the dynamics from `start` that 32-bit rounding would distort by about 1%, if any.
/// It uses only correctly rounded operations, so every host decides alike.
std::optional<std::string> find_unresolved_motion(const System& system, const State& start);

/// The same from the settings alone, for the segments from `first_index` on.
std::optional<std::string> find_unresolved_segment(const System& system, std::size_t first_index);

}  // namespace mdmini
