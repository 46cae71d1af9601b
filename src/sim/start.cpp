#include "sim/start.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "physics/math/portable_math.hpp"
#include "sim/lattice.hpp"
#include "util/host.hpp"

namespace mdmini {
namespace {

/// The state, plus one copy for transfers to and from a backend.
constexpr double kHostBytesPerParticle = 200;

void wrap_positions(const Config& config, const Box& box, const Frame& frame, State& state) {
  state.position.resize(frame.position.size());
  state.image = frame.image;
  state.image.resize(frame.position.size());
  for (std::size_t i = 0; i < frame.position.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      // A long double holds all 64 bits of the fraction.
      const long double boxes =
          (static_cast<long double>(frame.position[i][axis]) - box.lo[axis]) / box.length[axis];
      long double whole = std::floor(boxes);
      long double counts = (boxes - whole) * 0x1p64L;
      if (counts >= 0x1p64L) {  // just below a face, and rounded up to it
        counts = 0;
        whole += 1;
      }
      if (std::abs(whole + state.image[i][axis]) > 0x1p30L) {
        throw config.make_error(
            "system.file",
            fmt::format("{}: particle {} (counted from 0) is more than 2^30 boxes away",
                        config.system.file.string(), i));
      }
      state.position[i][axis] = static_cast<std::uint64_t>(counts);
      state.image[i][axis] += static_cast<int>(whole);
    }
  }
}

void resolve_masses(const Config& config, Snapshot& snapshot, const LogCallback& notify) {
  Composition& composition = snapshot.composition;
  require_known_types(config, "system.masses", config.system.masses, composition);
  const std::set<std::uint8_t> present(composition.type.begin(), composition.type.end());
  const bool keeps_momenta = snapshot.holds_momenta && !config.system.temperature;
  std::vector<std::string> assumed;
  for (std::size_t type = 0; type < composition.masses.size(); ++type) {
    const std::string& name = composition.type_names[type];
    double& mass = composition.masses[type];
    if (const auto given = config.system.masses.find(name); given != config.system.masses.end()) {
      if (mass > 0 && std::abs(given->second / mass - 1) > 1e-6) {
        notify(fmt::format("type {} has mass {} from system.masses, in place of the file's {}",
                           name, given->second, mass));
      }
      mass = given->second;
    } else if (mass == 0) {
      if (keeps_momenta && present.count(type) > 0) {
        throw config.make_error(
            "system.masses",
            fmt::format("{} holds momenta and no masses, so the velocities depend on the "
                        "mass of type {}. Give it: masses: {{{}: ...}}",
                        config.system.file.string(), name, name));
      }
      if (present.count(type) > 0) assumed.push_back(name);
      mass = 1;
    }
  }
  if (!assumed.empty()) {
    notify(fmt::format("{} has no mass for type {}: using 1 (system.masses sets it)",
                       config.system.file.string(), fmt::join(assumed, ", ")));
  }
  for (std::size_t i = 0; keeps_momenta && i < snapshot.frame.velocity.size(); ++i) {
    Vec3d& velocity = snapshot.frame.velocity[i];
    velocity = velocity * (1 / composition.masses[composition.type[i]]);
  }
}

}  // namespace

std::set<std::string> get_type_names(const PairConfig& pair) {
  std::set<std::string> names;
  for (const PairEntry& entry : pair.params) names.insert(entry.types.begin(), entry.types.end());
  return names;
}

void require_known_types(const Config& config, const std::string& key,
                         const std::map<std::string, double>& by_type,
                         const Composition& composition) {
  const std::vector<std::string>& names = composition.type_names;
  for (const auto& [name, value] : by_type) {
    if (std::find(names.begin(), names.end(), name) == names.end()) {
      throw config.make_error(
          fmt::format("{}.{}", key, name),
          fmt::format("there is no type {}; the system has {}", name, fmt::join(names, ", ")));
    }
  }
}

Start generate_start(const Config& config) {
  const auto& [lattice, random] = std::tie(config.system.lattice, config.system.random);
  const double size = lattice ? count_lattice_sites(*lattice) : double(random->count);
  require_memory(fmt::format("{:.0f} particles", size), size * kHostBytesPerParticle,
                 "this machine", get_host_memory_bytes());
  if (size > kMaxParticles) {
    throw config.make_error(
        "system.lattice.cells",
        fmt::format("makes {:.0f} particles, and the limit is {}", size, kMaxParticles));
  }
  Start start;
  Composition& composition = start.composition;
  if (lattice) {
    composition.box = make_lattice_box(*lattice);
    start.state.position = make_lattice_sites(*lattice);
  } else {
    composition.box.length = Vec3d{1, 1, 1} * portable::cbrt(size / random->density);
    composition.box.lo = composition.box.length * -0.5;
    for (std::uint32_t id = 0; id < random->count; ++id)
      start.state.position.push_back(draw_position(config.system.seed, id, 0));
  }
  for (const auto& [name, fraction] : config.system.fractions)
    composition.type_names.push_back(name);
  if (composition.type_names.empty()) {
    const std::set<std::string> named = get_type_names(config.pair);
    composition.type_names = {named.size() == 1 ? *named.begin() : "A"};
  }
  if (composition.type_names.size() > kMaxTypes) {
    throw config.make_error("system.fractions", fmt::format("has more than {} types", kMaxTypes));
  }
  require_known_types(config, "system.masses", config.system.masses, composition);
  for (const std::string& name : composition.type_names) {
    composition.masses.push_back(
        config.system.masses.count(name) > 0 ? config.system.masses.at(name) : 1);
  }
  composition.type.resize(start.state.position.size());
  return start;
}

Start make_file_start(const Config& config, Snapshot snapshot, const LogCallback& notify) {
  for (const std::string& note : snapshot.notes) notify(note);
  if (!snapshot.names_types) {
    const std::set<std::string> named = get_type_names(config.pair);
    const std::string& name = snapshot.composition.type_names[0];  // "A", or an atomic number
    if (named.size() > 1 && (name == "A" || !named.contains(name))) {
      throw config.make_error(
          "pair.params",
          fmt::format("{} names no types, so it fits a config with one; this one has {}",
                      config.system.file.string(), fmt::join(named, ", ")));
    }
    if (named.size() == 1) snapshot.composition.type_names = {*named.begin()};
  }
  resolve_masses(config, snapshot, notify);
  Start start;
  wrap_positions(config, snapshot.composition.box, snapshot.frame, start.state);
  start.state.velocity = std::move(snapshot.frame.velocity);
  start.composition = std::move(snapshot.composition);
  if (const auto density = config.system.density) {
    Box& box = start.composition.box;
    box = box.scale_by(
        portable::cbrt(double(start.composition.size()) / box.length.product() / *density));
  }
  return start;
}

}  // namespace mdmini
