#pragma once

#include <algorithm>
#include <cmath>

namespace mdmini {

/// In the engine's units. It is near the best for a liquid, and is where tuning starts.
constexpr double kDefaultSkin = 0.4;

/// The timings of a short run at one skin.
struct SkinSample {
  double r_cut;
  double skin;
  double neighbors;  ///< in a particle's list
  double step_seconds;
  double rebuild_seconds;           ///< per step
  double latency_in_neighbors = 0;  ///< a step's constant cost, as the list entries that equal it
};

/// Models the cost of a step as a constant per particle plus the list length, with a rebuild
/// interval proportional to the skin, and returns the cheapest skin.
inline double predict_best_skin(const SkinSample& sample) {
  constexpr double kFloorInNeighbors = 15;
  const auto cost = [&](double skin) {
    const double growth = std::pow((sample.r_cut + skin) / (sample.r_cut + sample.skin), 3);
    return (kFloorInNeighbors + sample.latency_in_neighbors + sample.neighbors * growth) *
           (sample.step_seconds + sample.rebuild_seconds * sample.skin / skin);
  };
  double best = sample.skin;
  for (int twentieths = 3; twentieths <= 60; ++twentieths) {
    if (cost(twentieths / 20.0) < cost(best)) best = twentieths / 20.0;
  }
  return best;
}

}  // namespace mdmini
