#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/config.hpp"
#include "model/snapshot.hpp"

namespace mdmini {

struct Field {
  FieldGrid grid;
  std::vector<double> strength;  ///< by type
  FieldFilter filter = FieldFilter::Exact;
};

/// The physics of a run, checked and complete, in the user's units.
struct System {
  Composition composition;
  PairMode mode = PairMode::None;
  bool tail_correction = false;
  std::vector<PairParams> pairs;  ///< types x types; off for a type with no particles
  std::optional<Field> field;
  double dt = 0;
  std::vector<Segment> segments;  ///< at least one
  std::optional<double> start_temperature;
  std::uint64_t seed = 0;
  Precision precision = Precision::Fixed;  ///< the one that runs, which may be wider than asked
  /// A hash of the starting state if that came from a file, else 0. Without it, chained runs would
  /// all draw the same random numbers, since each begins at step 0.
  std::uint64_t start_key = 0;
  /// No step will be taken, so a force or an energy need only be finite.
  bool is_evaluation_only = false;

  [[nodiscard]] std::uint64_t get_random_key() const { return seed ^ start_key; }
  [[nodiscard]] std::size_t size() const { return composition.size(); }
  [[nodiscard]] int get_type_count() const {
    return static_cast<int>(composition.type_names.size());
  }
  [[nodiscard]] const PairParams& get_pair(int a, int b) const {
    return pairs[a * get_type_count() + b];
  }
  /// 3N - 3 where momentum is conserved, else 3N.
  [[nodiscard]] double get_degrees_of_freedom(const Segment& segment) const {
    const bool conserves_momentum = !field && !segment.has(ThermostatKind::Langevin) && size() > 1;
    return 3 * static_cast<double>(size()) - (conserves_momentum ? 3 : 0);
  }
};

}  // namespace mdmini
