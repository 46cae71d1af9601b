#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "config/load.hpp"
#include "config/resolved.hpp"

namespace mdmini::testing {

inline const std::string kMelt = R"(system:
  lattice: {kind: fcc, cells: 20, density: 0.8442}
  temperature: 1.44
pair:
  params:
    - {types: [A, A], epsilon: 1.0, sigma: 1.0, r_cut: 2.5}
integrate:
  dt: 0.005
  steps: 1000
)";

inline const std::string kEveryKey = R"(system:
  lattice: {kind: bcc, cells: [3, 4, 5], density: 1.2, box_scale: [1, 1.5, 2]}
  temperature: 0.7
  seed: 18446744073709551615
  fractions: {A: 0.8, B: 0.2}
  masses: {A: 1.5, B: 2.5}
pair:
  mode: xplor
  r_on: 2.0
  tail_correction: false
  params:
    - &first {types: [A, A], epsilon: 1.1, sigma: 0.9, r_cut: 2.5}
    - {<<: *first, types: [A, B], r_on: 1.5}
    - types: [B, B]
      epsilon: 0
      sigma: 0.88
      r_cut: 2.2
field:
  shape: cylinder
  axis: y
  width: 6.5
  epsilon: 2
  sigma: 0.8
  spacing: 0.1
  strength: {B: -0.5}
  exclude_above: 3
  filter: hardware
integrate:
  dt: 0.002
  steps: 5000
  max_seconds: 90.5
  thermostat: {kind: mttk, kT: 1.2, tau: 0.5}
compute:
  precision: single
  kernels: atomic
  skin: 0.3
  threads: 3
  launch: {tiles: [2, 3, 4], block: 256, threads_per_atom: 4, batch: 12, "lookout": false}
output:
  thermo: {every: 10}
  trajectory: {every: 20, format: gsd, fields: [position, force]}
  checkpoint: {every: 30}
)";

inline Config parse_sample(const std::string& text,
                           const std::vector<std::string>& overrides = {}) {
  return parse_config(text, "my.yaml", "/data", overrides);
}

inline std::string get_parse_error(const std::string& text,
                                   const std::vector<std::string>& overrides = {}) {
  try {
    parse_sample(text, overrides);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

/// Replaces every `from`, which must occur at least once.
inline std::string replace_all(std::string text, const std::string& from, const std::string& to) {
  EXPECT_NE(text.find(from), std::string::npos) << from;
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace mdmini::testing
