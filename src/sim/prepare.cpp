#include "sim/prepare.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "io/files.hpp"
#include "model/reduced_system.hpp"
#include "sim/fingerprint.hpp"
#include "sim/lattice.hpp"
#include "sim/pore.hpp"
#include "sim/precision.hpp"
#include "sim/start.hpp"
#include "sim/velocities.hpp"

namespace mdmini {
namespace {

const char* get_box_key(const Config& config) {
  return config.system.lattice   ? "system.lattice.cells"
         : config.system.random  ? "system.random.count"
         : config.system.density ? "system.density"
                                 : "system.file";
}

/// All but the pairs and the precision, which depend on the types present.
System make_system_without_pairs(const Config& config, Composition composition,
                                 std::optional<FieldGrid> grid) {
  System system;
  system.composition = std::move(composition);
  system.mode = config.pair.mode;
  system.tail_correction = config.pair.tail_correction;
  system.pairs.resize(std::size_t(system.get_type_count()) * system.get_type_count());
  system.dt = config.integrate.dt;
  system.segments = config.get_segments();
  system.start_temperature = config.system.temperature;
  system.seed = config.system.seed;
  if (!config.field) return system;

  Field& field = system.field.emplace();
  field.grid =
      config.field->pore ? make_pore_grid(config, system.composition.box) : std::move(*grid);
  if (const Vec3i size = field.grid.size; std::max({size.x, size.y, size.z}) > kMaxFieldNodes) {
    throw config.make_error(
        "field.file", fmt::format("the grid is {} x {} x {}, and the limit is {} nodes a side",
                                  size.x, size.y, size.z, kMaxFieldNodes));
  }
  field.filter = config.field->filter;
  const auto& strength = config.field->strength;
  require_known_types(config, "field.strength", strength, system.composition);
  for (const std::string& name : system.composition.type_names) {
    field.strength.push_back(strength.count(name) > 0 ? strength.at(name) : 1);
  }
  return system;
}

void add_pairs(const Config& config, System& system, const LogCallback& notify) {
  const std::vector<std::string>& names = system.composition.type_names;
  const std::vector<double> counts = system.composition.count_types();
  std::map<std::pair<std::string, std::string>, PairParams> given;
  for (const PairEntry& entry : config.pair.params) {
    given[std::minmax(entry.types[0], entry.types[1])] = entry.params;
  }
  for (int a = 0; a < system.get_type_count(); ++a) {
    for (int b = 0; b < system.get_type_count(); ++b) {
      if (counts[a] == 0 || counts[b] == 0) continue;
      const auto params = given.find(std::minmax(names[a], names[b]));
      if (params == given.end()) {
        throw config.make_error("pair.params",
                                fmt::format("no entry for the pair [{}, {}]; the system's types "
                                            "are {}",
                                            names[a], names[b], fmt::join(names, ", ")));
      }
      system.pairs[a * system.get_type_count() + b] = params->second;
    }
  }
  std::set<std::string> unused = get_type_names(config.pair);
  for (int type = 0; type < system.get_type_count(); ++type) {
    if (counts[type] > 0) unused.erase(names[type]);
  }
  if (!unused.empty()) {
    notify(fmt::format("pair.params names the type {}, of which the system has no particles",
                       fmt::join(unused, ", ")));
  }
}

void check_box(const Config& config, const System& system) {
  const double smallest = 2 * get_max_r_cut(system);
  const double unit = Units(system).length;
  for (int axis = 0; axis < 3; ++axis) {
    const double side = system.composition.box.length[axis];
    // A side of exactly 2 r_cut may have been rounded on its way here, by a float32 file at worst.
    if (side < smallest * (1 - 0x1p-23)) {
      throw config.make_error(
          get_box_key(config),
          fmt::format("box too small: {:.8g} along {}, and the smallest side allowed is "
                      "2 r_cut = {:.8g}{}",
                      side, "xyz"[axis], smallest,
                      config.system.is_from_file() ? " (a 2D system cannot be run)" : ""));
    }
    if (!(side / unit <= kMaxSide)) {
      throw config.make_error(get_box_key(config),
                              fmt::format("the box is {:.3g} sigma long along {}, and the "
                                          "limit is 1e9. Are both in the same units?",
                                          side / unit, "xyz"[axis]));
    }
  }
}

/// `reason` says why the 32-bit formats do not serve, if they do not.
void set_precision(const Config& config, const std::optional<std::string>& reason, System& system,
                   const LogCallback& notify) {
  system.precision = reason ? Precision::Double : config.compute.precision;
  if (system.precision != config.compute.precision) {
    notify(fmt::format("running in precision double, not {}: {}",
                       to_string(config.compute.precision), *reason));
  }
}

/// Leaves empty the sites where the field's energy is too high for any of the types. A random
/// position there is drawn again.
void avoid_walls(const Config& config, System& system, State& state, const LogCallback& notify) {
  if (!config.field || (!config.field->pore && !config.field->exclude_above)) return;
  const double limit = config.field->exclude_above.value_or(0);
  const ReducedSystem<Double> reduced(system);
  const std::size_t sites = state.position.size();
  const auto in_wall = [&](const Vec3<std::uint64_t>& site) {
    for (int type = 0; type < system.get_type_count(); ++type) {
      if (reduced.get_field_energy(site, type) > limit) return true;
    }
    return false;
  };
  for (std::uint32_t id = 0; config.system.random && id < sites; ++id) {
    constexpr int kMaxAttempts = 100'000;
    for (int attempt = 1; in_wall(state.position[id]); ++attempt) {
      if (attempt == kMaxAttempts) {
        throw config.make_error(
            "field.exclude_above",
            fmt::format("the field's energy is above {} almost everywhere", limit));
      }
      state.position[id] = draw_position(config.system.seed, id, attempt);
    }
  }
  std::erase_if(state.position, in_wall);
  if (state.position.empty()) {
    throw config.make_error(
        "field.exclude_above",
        fmt::format("the field's energy is above {} at every lattice site", limit));
  }
  if (state.position.size() < sites) {
    notify(fmt::format("{} of {} lattice sites stay empty: the field's energy there is above {}",
                       sites - state.position.size(), sites, limit));
  }
}

void assign_types(const Config& config, System& system, State& state) {
  std::vector<double> fractions;
  fractions.reserve(config.system.fractions.size());
  for (const auto& [name, fraction] : config.system.fractions) fractions.push_back(fraction);
  if (fractions.empty()) fractions = {1};
  system.composition.type = draw_types(fractions, state.position.size(), system.seed);
  state.image.resize(state.position.size());
  const std::vector<double> counts = system.composition.count_types();
  for (std::size_t type = 0; type < fractions.size(); ++type) {
    if (fractions[type] == 0 || counts[type] > 0) continue;
    throw config.make_error(
        "system.fractions." + system.composition.type_names[type],
        fmt::format("{:g} of {} particles rounds to none; use more particles, or "
                    "a fraction of 0",
                    fractions[type], system.size()));
  }
}

void round_positions(State& state) {
  for (std::size_t i = 0; i < state.position.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      std::uint64_t& x = state.position[i][axis];
      if (round_to_32_bits(x) == 0 && x >> 63 != 0) state.image[i][axis] += 1;
      x = round_to_32_bits(x);
    }
  }
}

}  // namespace

InputFiles read_input_files(const Config& config, bool is_start_optional,
                            const std::function<void(const std::filesystem::path&)>& check_path) {
  InputFiles files;
  if (config.field && !config.field->pore) {
    check_path(config.field->file);
    files.field = io::read_field(config.field->file);
  }
  std::error_code ignored;
  if (config.system.is_from_file() &&
      (!is_start_optional || std::filesystem::exists(config.system.file, ignored))) {
    check_path(config.system.file);
    const bool has_type_numbers = std::ranges::any_of(
        get_type_names(config.pair),
        [](const std::string& name) { return std::isdigit(std::uint8_t(name[0])) != 0; });
    files.start = io::read_snapshot(config.system.file, config.system.frame,
                                    {.box = config.system.box,
                                     .masses = config.system.masses,
                                     .uses_type_labels = !has_type_numbers});
  }
  return files;
}

InitialState prepare(const Config& config, InputFiles files, const LogCallback& notify) {
  InitialState prepared{.system = {}, .state = {}, .physics = compute_fingerprint(config, files)};
  auto& [system, state, physics] = prepared;
  Start start = config.system.is_from_file()
                    ? make_file_start(config, std::move(*files.start), notify)
                    : generate_start(config);
  state = std::move(start.state);
  system = make_system_without_pairs(config, std::move(start.composition), std::move(files.field));
  if (config.system.is_from_file()) {
    system.start_key = compute_start_key(state);
  } else {
    avoid_walls(config, system, state, notify);
    assign_types(config, system, state);
  }
  add_pairs(config, system, notify);
  check_box(config, system);
  initialize_velocities(system, state, notify);

  std::optional<std::string> reason = check_32bit_range(system);
  if (!reason && config.compute.precision != Precision::Double) {
    reason = find_unresolved_motion(system, state);
  }
  set_precision(config, reason, system, notify);
  if (system.precision != Precision::Double) round_positions(state);
  return prepared;
}

InitialState prepare_resumed(const Config& config, InputFiles files, Checkpoint checkpoint,
                             const LogCallback& notify) {
  checkpoint.physics = reconcile_fingerprints(config, files, checkpoint);
  const std::size_t index = checkpoint.state.get_segment_index();
  const Segment segment = config.get_segments().at(index);
  const std::int64_t done = checkpoint.state.step - checkpoint.state.get_segment_start();
  if (segment.steps < done) {
    throw config.make_error(
        config.get_segment_key(index) + (segment.minimize ? ".minimize.max_steps" : ".steps"),
        fmt::format("is {}, and the checkpoint is already at step {}{}. With --resume it "
                    "is the step to reach",
                    segment.steps, done, index > 0 ? " of this segment" : ""));
  }
  InitialState prepared{
      make_system_without_pairs(config, std::move(checkpoint.composition), std::move(files.field)),
      std::move(checkpoint.state), std::move(checkpoint.physics)};
  System& system = prepared.system;
  system.start_key = checkpoint.start_key;
  add_pairs(config, system, notify);
  check_box(config, system);
  // A run keeps its precision. For a version 1 checkpoint, the box and the pairs alone decided it.
  std::optional<std::string> reason = check_32bit_range(system);
  if (!reason && checkpoint.precision == Precision::Double) reason = "the run began in double";
  if (!reason) reason = find_unresolved_segment(system, index + 1);
  set_precision(config, reason, system, notify);
  return prepared;
}

}  // namespace mdmini
