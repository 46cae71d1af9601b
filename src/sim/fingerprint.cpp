#include "sim/fingerprint.hpp"

#include <fmt/format.h>

#include "io/files.hpp"
#include "sim/start.hpp"
#include "util/hash.hpp"

namespace mdmini {
namespace {

constexpr const char* kContentsKey = "system.file.contents";

std::string describe_contents(const Snapshot& snapshot) {
  const auto& [box, type_names, masses, types] = snapshot.composition;
  std::uint64_t hash = chain_hash(0, std::vector{box.lo, box.length});
  for (const std::string& name : type_names) hash = chain_hash(hash, name);
  hash = chain_hash(chain_hash(hash, masses), types);
  const Frame& frame = snapshot.frame;
  hash = chain_hash(chain_hash(chain_hash(hash, frame.position), frame.image), frame.velocity);
  return fmt::format("{} particles with checksum {:016x}", types.size(), hash);
}

/// Spells the keys of the first segment as `config` does, so that a run can gain a protocol.
Fingerprint rename_first_segment(const Fingerprint& fingerprint, const Config& config) {
  const std::string from = config.protocol.empty() ? "protocol.0." : "integrate.";
  Fingerprint result;
  for (const auto& [key, value] : fingerprint) {
    const bool is_renamed = key.starts_with(from) && key != "integrate.dt";
    result[is_renamed ? config.get_segment_key(0) + "." + key.substr(from.size()) : key] = value;
  }
  return result;
}

/// Whether `key` affects only the steps after those that segment `index` has taken.
bool is_future_key(const std::string& key, const Config& config, std::size_t index, bool has_ramp) {
  const std::string prefix = config.get_segment_key(index);
  if (key == prefix + ".steps") return !has_ramp;
  if (key == prefix + ".minimize.max_steps") return true;
  constexpr std::string_view kList = "protocol.";
  return key.starts_with(kList) && std::strtoull(&key[kList.size()], nullptr, 10) > index;
}

}  // namespace

Fingerprint compute_fingerprint(const Config& config, const InputFiles& files) {
  Fingerprint fingerprint = compute_config_fingerprint(config);
  if (files.start) fingerprint[kContentsKey] = describe_contents(*files.start);
  if (config.field && !config.field->pore) {
    const auto size = files.field->size;
    fingerprint["field.file"] = fmt::format("a {} x {} x {} grid with checksum {:016x}", size.x,
                                            size.y, size.z, chain_hash(0, files.field->energy));
  }
  return fingerprint;
}

Fingerprint reconcile_fingerprints(const Config& config, const InputFiles& files,
                                   const Checkpoint& checkpoint) {
  const std::vector<Segment> segments = config.get_segments();
  const std::size_t index = checkpoint.state.get_segment_index();
  if (index >= segments.size()) {
    throw config.make_error("protocol",
                            fmt::format("has {} segments, and the checkpoint is in protocol.{}",
                                        config.protocol.size(), index));
  }
  const auto is_future = [&](const auto& entry) {
    return is_future_key(entry.first, config, index, segments[index].has_ramp());
  };
  Fingerprint current = compute_fingerprint(config, files);
  Fingerprint saved = rename_first_segment(checkpoint.physics, config);
  std::erase_if(saved, is_future);
  std::ranges::copy_if(current, std::inserter(saved, saved.end()), is_future);
  Fingerprint result = saved;
  if (files.start && saved.contains("system.file")) {
    // Version 1 has no checksum of the starting file, only its box and particle count.
    const Composition& start = files.start->composition;
    // Its writer simulated an H5MD placeholder row as a particle, and refused more than one.
    const std::size_t row_count = start.size() + (io::has_placeholder_rows(*files.start) ? 1 : 0);
    const bool has_checksum = saved.contains(kContentsKey);
    if (has_checksum ? current[kContentsKey] != saved[kContentsKey]
                     : row_count != checkpoint.composition.size() ||
                           start.box.length != checkpoint.composition.box.length) {
      throw config.make_error(
          "system.file",
          fmt::format("{} does not hold the state that the checkpoint's run started from. To "
                      "simulate it, choose another --out. To continue the checkpoint, name the "
                      "original file and frame, or move this file away",
                      config.system.file.string()));
    }
    if (has_checksum) {
      for (const char* key : {"system.file", "system.frame"}) current[key] = saved[key];
    }
  }
  current.erase(kContentsKey);
  saved.erase(kContentsKey);
  const auto get_value = [](const Fingerprint& settings, const std::string& key) {
    return settings.contains(key) ? settings.at(key) : "not set";
  };
  Fingerprint all_keys = current;
  all_keys.insert(saved.begin(), saved.end());
  std::string first_key;
  std::string other_keys;
  for (const auto& [key, unused] : all_keys) {
    if (get_value(current, key) == get_value(saved, key)) continue;
    if (first_key.empty()) {
      first_key = key;
    } else if (other_keys.size() < 400) {
      other_keys += (other_keys.empty() ? " (also changed: " : ", ") + key;
    }
  }
  if (first_key.empty()) return result;
  throw config.make_error(first_key,
                          fmt::format("is {} here and {} in the checkpoint{}. A resumed run keeps "
                                      "its physics; to change it, start a new run with the "
                                      "checkpoint as system.file",
                                      get_value(current, first_key), get_value(saved, first_key),
                                      other_keys.empty() ? "" : other_keys + ")"));
}

std::uint64_t compute_start_key(const State& start) {
  std::vector<Vec3<std::uint32_t>> positions(start.position.size());
  std::vector<Vec3<float>> velocities(start.position.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      positions[i][axis] = round_to_32_bits(start.position[i][axis]) >> 32;
      if (i < start.velocity.size()) {
        velocities[i][axis] = float(start.velocity[i][axis]) + 0.0F;  // -0 becomes 0
      }
    }
  }
  return chain_hash(chain_hash(0, positions), velocities);
}

}  // namespace mdmini
