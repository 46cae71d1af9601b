// The only declaration of each config key, with its range and the rules between keys, in the order
// of the resolved JSON. A key is part of the fingerprint unless it is bound without_fingerprint().
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "config/section.hpp"
#include "model/snapshot.hpp"

namespace mdmini::yaml {
namespace {

constexpr std::int64_t kMaxSteps = 1'000'000'000'000'000;  // exact as a double
constexpr int kMaxCellsPerAxis = 1'000'000;                // the site count then fits in 64 bits

double read_positive(const Value& value) { return value.as_number_above(0); }
double read_non_negative(const Value& value) { return value.as_number_at_least(0); }

template <class T>
auto make_integer_reader(T min, T max) {
  return [=](const Value& value) { return value.as_integer(min, max); };
}

/// Reads one number for all axes, or a list of three.
auto make_vector_reader(auto read) {
  return [=](const Value& value) -> Vec3<decltype(read(value))> {
    const std::vector<Value> axes = value.is_list() ? value.get_items() : std::vector(3, value);
    if (axes.size() != 3) {
      value.fail(fmt::format("expected 1 number or a list of 3, found {}", axes.size()));
    }
    return {read(axes[0]), read(axes[1]), read(axes[2])};
  };
}

/// Reads a map from type names to numbers.
auto make_per_type_reader(auto read) {
  return [=](const Value& value) {
    std::map<std::string, double> by_type;
    if (value.is_null()) return by_type;
    for (const Value& member : value.get_members()) {
      if (member.get_name().empty()) value.fail("a type needs a name");
      if (member.get_name().contains('\0')) value.fail("a type name cannot hold a zero byte");
      by_type[member.get_name()] = std::invoke(read, member);
    }
    if (by_type.size() > kMaxTypes) value.fail(fmt::format("more than {} types", kMaxTypes));
    return by_type;
  };
}

const auto kReadCounts = make_vector_reader(make_integer_reader(1, kMaxCellsPerAxis));
const auto kReadInterval = make_integer_reader<std::int64_t>(1, kMaxSteps);

/// Each fraction may have a rounding error below half a unit of the last decimal that any of them
/// has: three times 0.33 is accepted, and 0.8 with 0.21 is not.
std::map<std::string, double> read_fractions(const Value& value) {
  auto fractions = make_per_type_reader(read_non_negative)(value);
  if (fractions.empty()) return fractions;
  double sum = 0;
  double scale = 100;
  for (const auto& [type, fraction] : fractions) {
    sum += fraction;
    while (scale < 1e6 && std::abs(std::remainder(fraction * scale, 1.0)) > 1e-9) scale *= 10;
  }
  if (sum == 0 || std::abs(sum - 1) * scale > 0.499 * static_cast<double>(fractions.size())) {
    value.fail(fmt::format("must sum to 1, not {:.8g}", sum));
  }
  if (std::abs(sum - 1) > 1e-12) {
    for (auto& [type, fraction] : fractions) fraction /= sum;
  }
  return fractions;
}

/// Requires exactly one of `choices` in the input, and returns it. Empty in the other passes.
std::string_view find_one_of(const Section& keys, const Names& choices) {
  const Value* input = keys.get_input();
  std::string_view found;
  if (input == nullptr) return found;
  for (const std::string_view key : choices) {
    const auto value = input->find(key);
    if (value && !found.empty()) {
      value->fail(fmt::format("give {0} or {1}, not both (--set {2}.{0}=null removes a key)", found,
                              key, input->get_key()));
    }
    if (value) found = key;
  }
  if (found.empty()) input->fail(fmt::format("needs {}", fmt::join(choices, " or ")));
  return found;
}

/// Binds a number, or [first, last] for a ramp.
void bind_ramp(const Section& keys, std::string_view key, double& first,
               std::optional<double>& last, double (*read)(const Value&)) {
  const auto input = keys.get_input() ? keys.get_input()->find(key) : std::nullopt;
  if (input ? !input->is_list() : !last) return keys.bind_value(key, first, read);
  std::array ends{first, last.value_or(0)};
  keys.bind_value(key, ends, [&](const Value& value) {
    const std::vector<Value> items = value.get_items();
    if (items.size() != 2) value.fail("expected a number, or [first, last] for a ramp");
    return std::array{read(items[0]), read(items[1])};
  });
  first = ends[0];
  last = ends[1];
}

/// Binds a map, or false for none. `false` is written only if `writes_false`.
void bind_section_or_false(const Section& keys, std::string_view key, auto& member,
                           const auto& declare, bool writes_false) {
  const auto input = keys.get_input() ? keys.get_input()->find(key) : std::nullopt;
  bool is_on = member.has_value();
  if (input ? !input->is_scalar() : is_on || !writes_false)
    return keys.bind_section(key, member, declare);
  keys.bind_value(key, is_on, [&](const Value& value) {
    if (value.as_boolean() && !member) value.fail("expected a map of its settings, or false");
    return value.as_boolean();
  });
  if (!is_on) member.reset();
}

void declare_lattice(const Section& keys, LatticeConfig& lattice) {
  keys.bind_value("kind", lattice.kind, &Value::as_enum<LatticeKind>);
  keys.as_required().bind_value("cells", lattice.cells, kReadCounts);
  keys.as_required().bind_value("density", lattice.density, read_positive);
  keys.bind_value("box_scale", lattice.box_scale,
                  make_vector_reader([](const Value& axis) { return axis.as_number_at_least(1); }));
}

void declare_random(const Section& keys, RandomConfig& random) {
  keys.as_required().bind_value("count", random.count,
                                make_integer_reader<std::int64_t>(1, kMaxParticles));
  keys.as_required().bind_value("density", random.density, read_positive);
}

void declare_system(const Section& keys, SystemConfig& system) {
  const std::string_view source = find_one_of(keys, {"lattice", "random", "file"});
  keys.as_required(source == "lattice").bind_section("lattice", system.lattice, declare_lattice);
  keys.as_required(source == "random").bind_section("random", system.random, declare_random);
  keys.only_if(!system.is_from_file(),
               "applies only to a lattice or a random start; a file has its own types")
      .bind_value("fractions", system.fractions, read_fractions);
  const Section file_keys = keys.only_if(system.is_from_file(), "applies only to system.file");
  file_keys.bind_path("file", system.file);
  file_keys.bind_value("frame", system.frame, make_integer_reader(-kMaxSteps, kMaxSteps));
  file_keys.bind_value("box", system.box, make_vector_reader(read_positive));
  file_keys.bind_value("density", system.density, read_positive);
  keys.bind_value("temperature", system.temperature, read_non_negative);
  keys.bind_value("seed", system.seed,
                  make_integer_reader(std::uint64_t{0}, std::numeric_limits<std::uint64_t>::max()));
  keys.bind_value("masses", system.masses, make_per_type_reader(read_positive));
}

std::array<std::string, 2> read_type_pair(const Value& value) {
  const std::vector<Value> types = value.get_items();
  if (types.size() != 2) value.fail("expected two type names, such as [A, B]");
  return {types[0].as_c_string("a type name"), types[1].as_c_string("a type name")};
}

std::string format_type_pair(const PairEntry& entry) {
  const auto [a, b] = std::minmax(entry.types[0], entry.types[1]);
  return fmt::format("[{}, {}]", a, b);
}

void require_distinct_pairs(const Value& list, const std::vector<PairEntry>& entries) {
  if (entries.empty()) list.fail("needs at least one pair");
  std::map<std::pair<std::string, std::string>, std::size_t> first_indices;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto& [a, b] = entries[i].types;
    if (const auto [first, is_new] = first_indices.emplace(std::minmax(a, b), i); !is_new) {
      list.get_items()[i].fail(fmt::format("the pair [{}, {}] is already given by pair.params.{}",
                                           make_excerpt(a), make_excerpt(b), first->second));
    }
  }
}

void declare_pair(const Section& keys, PairConfig& pair) {
  keys.bind_value("mode", pair.mode, &Value::as_enum<PairMode>);
  const auto require_mode = [&](const Value& value, PairMode mode) {
    if (pair.mode == mode) return;
    value.fail(fmt::format("applies only to pair.mode {}, and the mode is {}", to_string(mode),
                           to_string(pair.mode)));
  };
  const auto read_r_on = [&](const Value& value) {
    if (read_non_negative(value) > 0) require_mode(value, PairMode::Xplor);
    return value.as_number();
  };
  std::optional<double> default_r_cut;
  keys.without_output().bind_value("r_cut", default_r_cut, read_non_negative);
  std::optional<double> default_r_on;
  keys.without_output().bind_value("r_on", default_r_on, read_r_on);
  keys.bind_value("tail_correction", pair.tail_correction, [&](const Value& value) {
    if (value.as_boolean()) require_mode(value, PairMode::None);
    return value.as_boolean();
  });
  const auto declare_entry = [&](const Section& entry_keys, PairEntry& entry) {
    const Section required = entry_keys.as_required();
    required.without_fingerprint().bind_value("types", entry.types, read_type_pair);
    required.bind_value("epsilon", entry.params.epsilon, read_non_negative);
    required.bind_value("sigma", entry.params.sigma, read_positive);
    if (default_r_cut) entry.params.r_cut = *default_r_cut;
    entry_keys.as_required(!default_r_cut)
        .bind_value("r_cut", entry.params.r_cut, read_non_negative);
    const bool is_xplor = pair.mode == PairMode::Xplor;
    std::optional<double> r_on = entry_keys.get_input() ? default_r_on : entry.params.r_on;
    (is_xplor ? entry_keys : entry_keys.without_output()).bind_value("r_on", r_on, read_r_on);
    if (is_xplor && entry.params.interacts() && !r_on) {
      entry_keys.get_input()->fail("pair.mode xplor needs r_on, here or as pair.r_on");
    }
    entry.params.r_on = r_on.value_or(0);
  };
  const auto list =
      keys.as_required().bind_list("params", pair.params, declare_entry, format_type_pair);
  if (list) require_distinct_pairs(*list, pair.params);
}

void declare_pore(const Section& keys, PoreConfig& pore) {
  keys.as_required().bind_value("shape", pore.shape, &Value::as_enum<FieldShape>);
  const Names axes{"x", "y", "z"};
  std::string_view axis = axes[pore.axis];
  keys.bind_value("axis", axis, [&](const Value& value) { return axes[value.as_index_in(axes)]; });
  pore.axis = axis[0] - 'x';
  keys.as_required().bind_value("width", pore.width, read_positive);
  keys.bind_value("epsilon", pore.epsilon, read_positive);
  keys.bind_value("sigma", pore.sigma, read_positive);
  pore.spacing = pore.spacing.value_or(pore.sigma / 16);
  keys.bind_value("spacing", pore.spacing, read_positive);
}

void declare_field(const Section& keys, FieldConfig& field, bool generates_positions) {
  if (find_one_of(keys, {"shape", "file"}) == "shape") field.pore.emplace();
  PoreConfig unused_pore;
  declare_pore(keys.only_if(field.pore.has_value(), "applies only to field.shape"),
               field.pore ? *field.pore : unused_pore);
  keys.only_if(!field.pore).bind_path("file", field.file);
  keys.bind_value("strength", field.strength, make_per_type_reader(&Value::as_number));
  // Checkpoints store a pore's default also for a start from a file.
  const bool has_exclusion = generates_positions || keys.is_fingerprint_pass();
  if (field.pore && has_exclusion && !field.exclude_above) field.exclude_above = 0;
  keys.only_if(has_exclusion,
               "applies only to a lattice or a random start; a file keeps all its particles")
      .bind_value("exclude_above", field.exclude_above, &Value::as_number);
  keys.bind_value("filter", field.filter, &Value::as_enum<FieldFilter>);
}

void declare_thermostat(const Section& keys, ThermostatConfig& thermostat) {
  keys.as_required().bind_value("kind", thermostat.kind, &Value::as_enum<ThermostatKind>);
  const bool is_langevin = thermostat.kind == ThermostatKind::Langevin;
  const bool is_mttk = thermostat.kind == ThermostatKind::Mttk;
  bind_ramp(keys.as_required(), "kT", thermostat.kT, thermostat.last_kT,
            is_langevin ? read_non_negative : read_positive);
  // Checkpoints store both tau and gamma, with 0 for the one that does not apply.
  const std::string cause = fmt::format("does not belong to {}, which takes {}",
                                        to_string(thermostat.kind), is_langevin ? "gamma" : "tau");
  keys.only_if(!is_langevin || keys.is_fingerprint_pass(), cause)
      .as_required(is_mttk)
      .bind_value("tau", thermostat.tau, is_mttk ? read_positive : read_non_negative);
  if (is_langevin && keys.get_input() != nullptr) thermostat.gamma = 1;
  keys.only_if(is_langevin || keys.is_fingerprint_pass(), cause)
      .bind_value("gamma", thermostat.gamma, read_positive);
}

void declare_barostat(const Section& keys, BarostatConfig& barostat) {
  bind_ramp(keys.as_required(), "pressure", barostat.pressure, barostat.last_pressure,
            [](const Value& value) { return value.as_number(); });
  keys.as_required().bind_value("tau", barostat.tau, read_positive);
  keys.bind_value("compressibility", barostat.compressibility, read_positive);
  keys.bind_value("every", barostat.every, kReadInterval);
}

/// A ramp depends on `steps`, and so do later segments.
void declare_dynamics(const Section& keys, DynamicsConfig& dynamics, bool is_segment) {
  (is_segment || dynamics.has_ramp() ? keys : keys.without_fingerprint())
      .as_required()
      .bind_value("steps", dynamics.steps, make_integer_reader<std::int64_t>(0, kMaxSteps));
  keys.bind_section("thermostat", dynamics.thermostat, declare_thermostat);
  keys.bind_section("barostat", dynamics.barostat, declare_barostat);
}

void declare_integrate(const Section& keys, IntegrateConfig& integrate, bool has_protocol) {
  keys.as_required().bind_value("dt", integrate.dt, read_positive);
  declare_dynamics(keys.only_if(!has_protocol, "with a protocol, each segment states its own"),
                   integrate, false);
  keys.without_fingerprint().bind_value("max_seconds", integrate.max_seconds, read_positive);
}

void declare_launch(const Section& keys, LaunchConfig& launch) {
  const Section tuned = keys.with_auto();
  tuned.bind_value("tiles", launch.tiles, kReadCounts);
  tuned.bind_value("block", launch.block, [](const Value& value) {
    if (value.as_integer(32, 1024) % 32 != 0) value.fail("must be a multiple of 32");
    return value.as_integer(32, 1024);
  });
  tuned.bind_value("threads_per_atom", launch.threads_per_atom, [](const Value& value) {
    if (8 % value.as_integer(1, 8) != 0) value.fail("must be 1, 2, 4 or 8");
    return value.as_integer(1, 8);
  });
  tuned.bind_value("batch", launch.batch, make_integer_reader(1, 256));
  tuned.bind_value("lookout", launch.pair_check, &Value::as_boolean);
}

void declare_compute(const Section& keys, ComputeConfig& compute) {
  keys.bind_value("precision", compute.precision, &Value::as_enum<Precision>);
  const Section tuned = keys.with_auto().without_fingerprint();
  tuned.bind_value("kernels", compute.kernels, &Value::as_enum<KernelSet>);
  tuned.bind_value("skin", compute.skin, read_non_negative);
  tuned.bind_value("threads", compute.threads, make_integer_reader(1, 4096));
  tuned.bind_section("launch", compute.launch, declare_launch);
}

void declare_trajectory(const Section& keys, TrajectoryConfig& trajectory, bool is_inherited) {
  keys.as_required(!is_inherited).bind_value("every", trajectory.every, kReadInterval);
  (trajectory.spacing == TrajectorySpacing::Linear && !is_inherited ? keys.without_output() : keys)
      .bind_value("spacing", trajectory.spacing, &Value::as_enum<TrajectorySpacing>);
  keys.bind_value("format", trajectory.format, &Value::as_enum<TrajectoryFormat>);
  Names fields{"position"};
  if (trajectory.velocity) fields.emplace_back("velocity");
  if (trajectory.force) fields.emplace_back("force");
  keys.bind_value("fields", fields, [](const Value& value) {
    const Names allowed{"position", "image", "velocity", "force"};
    Names selected;
    for (const Value& item : value.get_items()) {
      selected.push_back(allowed[item.as_index_in(allowed)]);
    }
    return selected;
  });
  trajectory.velocity = std::ranges::contains(fields, "velocity");
  trajectory.force = std::ranges::contains(fields, "force");
}

void declare_checkpoint(const Section& keys, CheckpointConfig& checkpoint) {
  keys.bind_value("seconds", checkpoint.seconds, read_positive);
  keys.bind_value("every", checkpoint.every, kReadInterval);
}

/// `output` holds the defaults, which for a segment are those of the top level.
void declare_output(const Section& keys, OutputConfig& output, bool is_segment) {
  keys.bind_section("thermo", output.thermo_every, [](const Section& thermo, std::int64_t& every) {
    thermo.as_required().bind_value("every", every, kReadInterval);
  });
  const bool is_inherited = is_segment && output.trajectory;
  const auto declare = [&](const Section& trajectory_keys, TrajectoryConfig& trajectory) {
    declare_trajectory(trajectory_keys, trajectory, is_inherited);
  };
  bind_section_or_false(keys, "trajectory", output.trajectory, declare, is_segment);
  bind_section_or_false(keys, "checkpoint", output.checkpoint, declare_checkpoint, true);
}

void declare_segment(const Section& keys, Segment& segment, const Config& config) {
  const bool minimizes = find_one_of(keys, {"steps", "minimize"}) == "minimize" || segment.minimize;
  if (keys.get_input() != nullptr) {
    segment.name = fmt::format("{}{}", minimizes ? "minimize" : "run", config.protocol.size() - 1);
    segment.output = config.output;
    if (minimizes) segment.steps = 10'000;
  }
  keys.without_fingerprint().bind_value(
      "name", segment.name, [](const Value& value) { return value.as_c_string("a name"); });
  keys.as_required(minimizes).bind_section(
      "minimize", segment.minimize, [&](const Section& minimize_keys, MinimizeConfig& minimize) {
        minimize_keys.as_required().bind_value("force_tolerance", minimize.force_tolerance,
                                               read_positive);
        minimize_keys.bind_value("max_steps", segment.steps, kReadInterval);
      });
  declare_dynamics(keys.only_if(!minimizes, "does not belong to a minimization"), segment, true);
  keys.without_fingerprint().bind_section("output", segment.output,
                                          [](const Section& output_keys, OutputConfig& output) {
                                            declare_output(output_keys, output, true);
                                          });
}

/// The rules between a segment and the rest of the config.
void check_segment(const Config& config, const Segment& segment, const std::string& key,
                   const std::optional<TrajectoryConfig>& first_trajectory) {
  const auto require = [&](bool condition, const char* member, const std::string& cause) {
    if (!condition) throw config.make_error(key + member, cause);
  };
  if (const auto& barostat = segment.barostat) {
    require(segment.thermostat.has_value(), ".barostat", "needs a thermostat, whose kT it uses");
    require(!config.field, ".barostat",
            "cannot be combined with a field, whose grid is fixed to the box");
    const double interval =
        double(barostat->get_interval(config.integrate.dt)) * config.integrate.dt;
    require(interval <= 0.2 * (1 + 1e-9) * barostat->tau, ".barostat.tau",
            fmt::format("must be at least 5 times the time between rescalings, which is {:g}",
                        interval));
  }
  require(segment.output.checkpoint.has_value() == config.output.checkpoint.has_value(),
          ".output.checkpoint", "only the top-level output switches checkpoints on or off");
  if (const auto& trajectory = segment.output.trajectory) {
    const auto get_layout = [](const TrajectoryConfig& t) {
      return std::tuple(t.format, t.velocity, t.force);
    };
    require(get_layout(*trajectory) == get_layout(*first_trajectory), ".output.trajectory",
            "all segments share one file, so they need the same format and fields; set these in "
            "the top-level output.trajectory");
  }
}

void check_config(const Config& config) {
  if (config.field && config.field->filter == FieldFilter::Hardware &&
      config.compute.precision != Precision::Single) {
    throw config.make_error("field.filter", "hardware needs compute.precision single");
  }
  const auto first_trajectory = config.find_trajectory();
  std::int64_t total_steps = 0;
  for (std::size_t index = 0; const Segment& segment : config.get_segments()) {
    const std::string key = config.get_segment_key(index++);
    check_segment(config, segment, key, first_trajectory);
    total_steps += segment.steps;
    if (total_steps > kMaxSteps)
      throw config.make_error(key, fmt::format("makes more than {} steps in all", kMaxSteps));
  }
}

}  // namespace

void declare_config(const Section& keys, Config& config) {
  keys.as_required().bind_section("system", config.system, declare_system);
  keys.as_required().bind_section("pair", config.pair, declare_pair);
  keys.bind_section("field", config.field, [&](const Section& field_keys, FieldConfig& field) {
    declare_field(field_keys, field, !config.system.is_from_file());
  });
  const bool has_protocol =
      keys.get_input() ? keys.get_input()->find("protocol").has_value() : !config.protocol.empty();
  keys.as_required().bind_section("integrate", config.integrate,
                                  [&](const Section& integrate_keys, IntegrateConfig& integrate) {
                                    declare_integrate(integrate_keys, integrate, has_protocol);
                                  });
  keys.bind_section("compute", config.compute, declare_compute);
  keys.without_fingerprint().bind_section("output", config.output,
                                          [](const Section& output_keys, OutputConfig& output) {
                                            declare_output(output_keys, output, false);
                                          });
  const auto protocol = keys.bind_list(
      "protocol", config.protocol,
      [&](const Section& segment_keys, Segment& segment) {
        declare_segment(segment_keys, segment, config);
      },
      [&](const Segment& segment) { return &segment - config.protocol.data(); });
  if (protocol && config.protocol.empty()) protocol->fail("needs at least one segment");
  if (keys.get_input() != nullptr) check_config(config);
}

}  // namespace mdmini::yaml

namespace mdmini {
namespace {

template <class Output>
Output write_keys(const auto& config, auto declare) {
  Output output;
  auto copy = config;  // NOLINT(performance-unnecessary-copy-initialization): bound as mutable
  declare(yaml::Section(output), copy);
  return output;
}

}  // namespace

Json to_json(const LaunchConfig& launch) { return write_keys<Json>(launch, yaml::declare_launch); }
Json to_json(const Config& config) { return write_keys<Json>(config, yaml::declare_config); }
std::string dump_resolved_config(const Config& config) { return dump_json(to_json(config)); }

Fingerprint compute_config_fingerprint(const Config& config) {
  return write_keys<Fingerprint>(config, yaml::declare_config);
}

}  // namespace mdmini
