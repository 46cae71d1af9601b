// A config after parsing: every value has its type and is in range. What depends on the particles
// (a missing pair, a box too small) is checked by sim/prepare. docs/config.md is the reference.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/enums.hpp"
#include "physics/math/vec3.hpp"
#include "util/errors.hpp"

namespace mdmini {

struct LatticeConfig {
  LatticeKind kind = LatticeKind::Fcc;
  Vec3i cells{1, 1, 1};
  double density = 1;
  /// The box's sides as multiples of the lattice's, at least 1. The rest is vacuum.
  Vec3d box_scale{1, 1, 1};
};

/// Uniformly random positions in a cube.
struct RandomConfig {
  std::int64_t count = 1;
  double density = 1;
};

struct SystemConfig {
  std::optional<LatticeConfig> lattice;  ///< exactly one of `lattice`, `random` and `file` is set
  std::optional<RandomConfig> random;
  std::filesystem::path file;     ///< already joined to the config's directory
  std::int64_t frame = -1;        ///< negative counts from the end
  std::optional<Vec3d> box;       ///< lengths, for a file that has no box
  std::optional<double> density;  ///< rescales a file's box and positions
  std::optional<double> temperature;
  std::uint64_t seed = 1;
  std::map<std::string, double> fractions;  ///< not for a file; each >= 0, and they sum to 1
  std::map<std::string, double> masses;

  [[nodiscard]] bool is_from_file() const { return !lattice && !random; }
};

struct PairParams {
  double epsilon = 0;  ///< 0 switches the pair off
  double sigma = 1;
  double r_cut = 0;  ///< 0 switches the pair off
  double r_on = 0;   ///< xplor only

  [[nodiscard]] bool interacts() const { return epsilon > 0 && r_cut > 0; }
};

struct PairEntry {
  std::array<std::string, 2> types;
  PairParams params;
};

struct PairConfig {
  PairMode mode = PairMode::None;
  bool tail_correction = false;
  std::vector<PairEntry> params;  ///< no pair twice, in either order
};

/// A pore with 9-3 walls, centred in the box.
struct PoreConfig {
  FieldShape shape = FieldShape::Slit;
  int axis = 2;      ///< a slit's normal, a cylinder's axis
  double width = 0;  ///< between a slit's walls; a cylinder's diameter
  double epsilon = 1;
  double sigma = 1;
  std::optional<double> spacing;  ///< of the grid; sigma / 16 by default
};

struct FieldConfig {
  std::optional<PoreConfig> pore;          ///< exactly one of `pore` and `file` is set
  std::filesystem::path file;              ///< already joined to the config's directory
  std::map<std::string, double> strength;  ///< by type; 1 where not given
  /// Lattice sites with a higher field energy stay empty. By default 0 for a pore, none for a file.
  std::optional<double> exclude_above;
  FieldFilter filter = FieldFilter::Exact;  ///< Hardware only with Precision::Single
};

struct ThermostatConfig {
  ThermostatKind kind = ThermostatKind::Bussi;
  double kT = 1;
  double tau = 0;                   ///< bussi (0 rescales at once) and mttk (> 0)
  double gamma = 0;                 ///< langevin's drag, in mass per time
  std::optional<double> last_kT{};  ///< makes a linear ramp from `kT` over the segment

  [[nodiscard]] double get_max_kT() const { return std::max(kT, last_kT.value_or(0)); }
};

struct BarostatConfig {
  double pressure = 0;
  std::optional<double> last_pressure{};  ///< makes a linear ramp, as `last_kT` does
  double tau = 1;
  std::optional<double> compressibility{};  ///< by default estimated from the current density
  std::optional<std::int64_t> every{};      ///< in steps; by default derived from `tau`

  /// `every`, or by default 25 rescalings in each `tau`.
  [[nodiscard]] std::int64_t get_interval(double dt) const {
    return every.value_or(std::llround(std::clamp(tau / (25 * dt), 1.0, 100.0)));
  }
};

/// What `integrate` and a segment of a protocol both state.
struct DynamicsConfig {
  std::int64_t steps = 0;  ///< of a minimization: `max_steps`
  std::optional<ThermostatConfig> thermostat;
  std::optional<BarostatConfig> barostat;  ///< only with a thermostat

  [[nodiscard]] bool has(ThermostatKind kind) const {
    return thermostat && thermostat->kind == kind;
  }
  [[nodiscard]] bool has_ramp() const {
    return (thermostat && thermostat->last_kT) || (barostat && barostat->last_pressure);
  }
};

/// With a protocol, the members of DynamicsConfig are unset.
struct IntegrateConfig : DynamicsConfig {
  double dt = 0;
  std::optional<double> max_seconds;  ///< wall time after which the run stops with a checkpoint
};

/// GPU launch settings. Those left out are tuned.
struct LaunchConfig {
  std::optional<Vec3i> tiles;           ///< along each axis, at least 1
  std::optional<int> block;             ///< threads in a block: a multiple of 32, up to 1024
  std::optional<int> threads_per_atom;  ///< 1, 2, 4 or 8
  std::optional<int> batch;             ///< steps in one CUDA graph: 1 to 256
  std::optional<bool> pair_check;       ///< `lookout`: the missed-pair check
};

struct ComputeConfig {
  Precision precision = Precision::Fixed;
  std::optional<KernelSet> kernels;  ///< none is "auto"
  std::optional<double> skin;        ///< at least 0; none is "auto"
  std::optional<int> threads;
  LaunchConfig launch;
};

struct TrajectoryConfig {
  std::int64_t every = 1;
  TrajectoryFormat format = TrajectoryFormat::H5md;
  TrajectorySpacing spacing = TrajectorySpacing::Linear;
  bool velocity = true;  ///< positions and images are always written
  bool force = false;
};

/// A checkpoint is also written at the last step, and when a run is stopped.
struct CheckpointConfig {
  std::optional<std::int64_t> every;  ///< in steps
  double seconds = 600;               ///< of wall time since the previous checkpoint
};

struct OutputConfig {
  std::int64_t thermo_every = 100;
  std::optional<TrajectoryConfig> trajectory;
  std::optional<CheckpointConfig> checkpoint = CheckpointConfig{};  ///< none writes none
};

struct MinimizeConfig {
  double force_tolerance = 1;  ///< for the largest force on a particle
};

/// One part of a run. Its output intervals count from its first step.
struct Segment : DynamicsConfig {
  std::string name;
  std::optional<MinimizeConfig> minimize;  ///< then there is no thermostat
  OutputConfig output;  ///< the top-level `output`, with this segment's overrides
};

struct Config {
  SystemConfig system;
  PairConfig pair;
  std::optional<FieldConfig> field;
  IntegrateConfig integrate;
  ComputeConfig compute;
  OutputConfig output;
  std::vector<Segment> protocol;  ///< empty if the config has none

  std::string name = "config";  ///< the file, as the user named it
  /// The source location of each dotted key ("pair.params.0.r_cut"): "lj.yaml:12" or "--set".
  std::map<std::string, std::string> source_locations;

  /// The protocol, or else one segment of `integrate` and `output`.
  [[nodiscard]] std::vector<Segment> get_segments() const;
  /// The last step, unless a minimization converges before its `max_steps`.
  [[nodiscard]] std::int64_t get_max_steps() const;
  /// That of the first segment that has one. All have the same format and fields.
  [[nodiscard]] std::optional<TrajectoryConfig> find_trajectory() const;
  /// The prefix of a segment's dotted keys: "protocol.2", or "integrate".
  [[nodiscard]] std::string get_segment_key(std::size_t index) const;

  /// An error at the location of `key`, or of its nearest parent that has one.
  [[nodiscard]] InputError make_error(const std::string& key, const std::string& cause) const;
};

}  // namespace mdmini
