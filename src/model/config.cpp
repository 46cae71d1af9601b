#include "model/config.hpp"

namespace mdmini {

std::vector<Segment> Config::get_segments() const {
  if (!protocol.empty()) return protocol;
  return {{integrate, "run", std::nullopt, output}};
}

std::int64_t Config::get_max_steps() const {
  std::int64_t total = integrate.steps;
  for (const Segment& segment : protocol) total += segment.steps;
  return total;
}

std::optional<TrajectoryConfig> Config::find_trajectory() const {
  for (const Segment& segment : get_segments()) {
    if (segment.output.trajectory) return segment.output.trajectory;
  }
  return std::nullopt;
}

std::string Config::get_segment_key(std::size_t index) const {
  return protocol.empty() ? "integrate" : "protocol." + std::to_string(index);
}

InputError Config::make_error(const std::string& key, const std::string& cause) const {
  std::string parent = key;
  while (!source_locations.contains(parent) && parent.contains('.'))
    parent.erase(parent.rfind('.'));
  const std::string& location =
      source_locations.contains(parent) ? source_locations.at(parent) : name;
  return InputError{location + ": " + key + ": " + cause};
}

}  // namespace mdmini
