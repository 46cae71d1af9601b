// The particles that a run starts from.
#pragma once

#include <set>

#include "model/backend.hpp"
#include "model/config.hpp"

namespace mdmini {

struct Start {
  Composition composition;  ///< with every mass
  State state;              ///< velocities in the user's units; empty if there are none
};

/// A 64-bit fraction of the box, rounded to the 32 bits that `fixed` and `single` keep.
constexpr std::uint64_t round_to_32_bits(std::uint64_t fraction) {
  return (fraction + (std::uint64_t{1} << 31)) >> 32 << 32;
}

/// The type names that `pair.params` uses.
std::set<std::string> get_type_names(const PairConfig& pair);

/// All lattice sites or random positions, of the first type. The caller may remove or move some,
/// and then draws the types.
Start generate_start(const Config& config);

/// Wraps the positions into the box, and resolves type names and masses against the config.
Start make_file_start(const Config& config, Snapshot snapshot, const LogCallback& notify);

/// Throws InputError if `by_type` names a type that the composition lacks.
void require_known_types(const Config& config, const std::string& key,
                         const std::map<std::string, double>& by_type,
                         const Composition& composition);

}  // namespace mdmini
