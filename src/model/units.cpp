#include "model/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace mdmini {
namespace {

struct Range {
  double low = std::numeric_limits<double>::infinity();
  double high = 0;

  void add(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  [[nodiscard]] bool empty() const { return high == 0; }
  [[nodiscard]] double ratio() const { return empty() ? 1 : high / low; }
};

/// Over the pairs that interact.
Range get_range(const System& system, const auto& quantity) {
  Range range;
  for (const PairParams& pair : system.pairs) {
    if (pair.interacts()) range.add(quantity(pair));
  }
  return range;
}

double sigma(const PairParams& pair) { return pair.sigma; }
double get_force_scale(const PairParams& pair) { return pair.epsilon / pair.sigma; }

double get_max_length(const System& system) {
  const Vec3d box_lengths = system.composition.box.length;
  return std::max({box_lengths.x, box_lengths.y, box_lengths.z});
}

double get_max_mass(const System& system) {
  return *std::max_element(system.composition.masses.begin(), system.composition.masses.end());
}

/// From here on a side has 2^31 points of the force grid.
constexpr double kMax32BitSide = 2040;

/// A thermal step of the heaviest type, over the shortest that 32-bit positions resolve.
double get_step_resolution(const System& system, double kT) {
  const double thermal_step = std::sqrt(kT / get_max_mass(system)) * system.dt;
  return thermal_step / (1000 * 0x1p-32 * get_max_length(system));
}

}  // namespace

Units::Units(const System& system, std::size_t segment_index) {
  const Range sigmas = get_range(system, sigma);
  length = sigmas.empty() ? get_max_length(system) / 16 : sigmas.low;
  velocity = length / system.dt;
  const auto get_kT = [&](std::size_t index) {
    const auto& thermostat = system.segments[index].thermostat;
    return thermostat ? thermostat->get_max_kT() : 0;
  };
  energy = std::max({get_range(system, [](const PairParams& pair) { return pair.epsilon; }).high,
                     get_kT(0), system.start_temperature.value_or(0)});
  if (energy == 0) energy = get_max_mass(system) * velocity * velocity * 0x1p-16;
  force = (sigmas.empty() ? energy / length : get_range(system, get_force_scale).low) * 0x1p-16;
  for (std::size_t i = 1; i <= segment_index; ++i) energy = std::max(energy, get_kT(i));
}

double get_max_force_scale(const System& system) {
  return std::max(get_range(system, get_force_scale).high, Units(system).force * 0x1p16);
}

double get_max_box_scale(const System& system) {
  const bool is_double = system.precision == Precision::Double;
  double scale =
      (is_double ? kMaxSide : kMax32BitSide) * Units(system).length / get_max_length(system);
  for (const Segment& segment : system.segments) {
    const double kT = segment.thermostat ? segment.thermostat->get_max_kT() : 0;
    if (kT > 0 && !is_double) scale = std::min(scale, get_step_resolution(system, kT));
  }
  return scale;
}

double get_max_r_cut(const System& system) {
  return get_range(system, [](const PairParams& pair) { return pair.r_cut; }).high;
}

std::optional<std::string> check_step_resolution(const System& system, double kT) {
  if (!(get_step_resolution(system, kT) < 1)) return std::nullopt;
  return "a step moves a particle by less than 1,000 units of a 32-bit position";
}

std::optional<std::string> check_32bit_range(const System& system) {
  const Units units(system, system.segments.size() - 1);
  if (const double side = get_max_length(system) / units.length; side > kMax32BitSide) {
    return fmt::format("the box is {:.6g} sigma long, and 32-bit positions serve up to 2040", side);
  }
  if (auto reason = check_step_resolution(system, units.energy)) return reason;
  if (get_range(system, sigma).ratio() > 50) return "the sigmas differ by more than a factor of 50";
  if (get_range(system, get_force_scale).ratio() > 4096) {
    return "the pairs' epsilon / sigma differ by more than a factor of 4,096";
  }
  return std::nullopt;
}

}  // namespace mdmini
