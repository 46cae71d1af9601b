// The values of `sweep --vary`, and their combinations. docs/sweep.md has the syntax.
#pragma once

#include "util/process.hpp"

namespace mdmini {

constexpr std::size_t kMaxSweepRuns = 10'000;

/// Each combination of the `arguments` of --vary, as one "KEY=VALUE" for each argument. The last
/// key changes fastest. Throws InputError.
std::vector<Strings> expand_variations(const Strings& arguments);

/// Equal for combinations that differ only in the order of keys or in zeros after a decimal point.
Strings normalize_combination(Strings assignments);

/// The KEY of "KEY=VALUE".
inline std::string get_assigned_key(const std::string& assignment) {
  return assignment.substr(0, assignment.find('='));
}

}  // namespace mdmini
