#include "perf/bench/replicas.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "physics/math/strict.hpp"

namespace mdmini::perf::bench {
namespace {

template <class T>
void repeat_elements(std::vector<T>& values, std::size_t times) {
  const std::size_t size = values.size();
  values.resize(size * times);
  for (std::size_t i = 1; i < times; ++i) std::copy_n(values.data(), size, &values[i * size]);
}

}  // namespace

void replicate(InitialState& start, int doublings) {
  Composition& composition = start.system.composition;
  State& state = start.state;
  const std::size_t size = composition.size();
  const std::size_t replicas = std::size_t{1} << doublings;
  repeat_elements(composition.type, replicas);
  repeat_elements(state.position, replicas);
  repeat_elements(state.image, replicas);
  repeat_elements(state.velocity, replicas);

  const Vec3i bits{(doublings + 2) / 3, (doublings + 1) / 3, doublings / 3};
  Box& box = composition.box;
  for (int axis = 0; axis < 3; ++axis) {
    box.length[axis] = std::ldexp(std::round(box.length[axis] * 0x1p10), bits[axis] - 10);
  }
  box.lo = box.length * -0.5;

  // A replica's index becomes the top bits of its positions.
  const std::uint64_t precision_mask = ~std::uint64_t{0}
                                       << (start.system.precision == Precision::Double ? 0 : 32);
  for (std::size_t i = 0; i < state.position.size(); ++i) {
    std::uint64_t replica = i / size;
    for (int axis = 0; axis < 3 && bits[axis] > 0; replica >>= bits[axis++]) {
      std::uint64_t& x = state.position[i][axis];
      x = (replica << (64 - bits[axis]) | x >> bits[axis]) & precision_mask;
    }
  }
}

double compute_replica_spread(const State& state, std::size_t size) {
  double max_difference = 0;
  for (std::size_t first = size; first < state.velocity.size(); first += size) {
    for (std::size_t i = 0; i < size; ++i) {
      const Vec3d difference = state.velocity[first + i] - state.velocity[i];
      if (std::isnan(norm2(difference))) return NAN;
      max_difference = std::max(
          {max_difference, std::abs(difference.x), std::abs(difference.y), std::abs(difference.z)});
    }
  }
  return max_difference * state.velocity_unit;
}

double compute_replica_tolerance(double particle_count, int step_count) {
  constexpr double kMeltDensity = 0.8442;
  const double max_coordinate = std::cbrt(particle_count / kMeltDensity) / 2;
  const double rounding_error = max_coordinate * std::numeric_limits<double>::epsilon() / 2;
  return rounding_error * std::sqrt(step_count) * kErrorAmplification;
}

}  // namespace mdmini::perf::bench
