#include "validate/harness/test_system.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "model/units.hpp"
#include "validate/harness/check.hpp"

namespace mdmini::validate {
namespace {

/// Up to this size, brute force covers every particle, and the reference is the all-pairs backend.
constexpr std::size_t kMaxAllPairsSize = 4096;
constexpr std::size_t kSampleSize = 1024;

std::vector<std::uint32_t> choose_sample(std::size_t particle_count) {
  std::vector<std::uint32_t> ids(particle_count <= kMaxAllPairsSize ? particle_count : kSampleSize);
  std::iota(ids.begin(), ids.end(), 0);
  if (particle_count <= kMaxAllPairsSize) return ids;
  // Stratified by id, since particles with adjacent ids are often adjacent in space.
  std::mt19937_64 random(1);
  for (std::uint32_t& id : ids)
    id = id * particle_count / kSampleSize + random() % (particle_count / kSampleSize);
  return ids;
}

OracleOptions make_oracle_options(const System& system, const Box& box) {
  const Units units(system);
  OracleOptions rounding{choose_sample(system.size())};
  const double max_length = std::max({box.length.x, box.length.y, box.length.z});
  if (system.precision == Precision::Double) {
    // Positions reach the oracle as doubles, rounded at their distance from the origin.
    rounding.length_error = 0x1p-51 * (length(box.lo) + 2 * max_length);
    rounding.relative_error = 0x1p-49;
  } else {
    // `fixed` truncates each coordinate to 2^-20 sigma. `single` rounds each twice, at up to 16
    // sigma from a tile's centre. Both keep 32 bits of a position.
    const double resolution = system.precision == Precision::Fixed ? 0x1p-19 : 0x1p-18;
    rounding.length_error = resolution * units.length + 0x1p-31 * max_length;
    rounding.relative_error = 0x1p-21;
  }
  if (system.precision == Precision::Fixed) rounding.force_step = units.force;
  if (system.field && system.field->filter == FieldFilter::Hardware) rounding.weight_error = 0x1p-8;
  return rounding;
}

Simulation load_simulation(const TestSystem& test, const Config& config,
                           const BackendFactory& factory) {
  Simulation simulation(config, InitialState{test.system, test.start, test.physics}, factory);
  simulation.get_backend();  // loads now, so that a crash is attributed to the current stage
  return simulation;
}

}  // namespace

TestSystem::TestSystem(Backends factories, Config settings, InitialState prepared)
    : backends(std::move(factories)),
      config(std::move(settings)),
      system(std::move(prepared.system)),
      start(std::move(prepared.state)),
      physics(std::move(prepared.physics)),
      rounding(make_oracle_options(system, get_start_box())),
      last_step(start.get_segment_start() + get_segment().steps) {}

Simulation TestSystem::make_tested() const {
  return load_simulation(*this, config, backends.tested);
}

Simulation TestSystem::make_reference() const {
  Config cpu_config = config;
  cpu_config.compute = {};
  cpu_config.compute.precision = system.precision;
  cpu_config.compute.threads = std::clamp<int>(system.size() / 128, 1, omp_get_max_threads());
  cpu_config.compute.skin = 0;
  const bool is_small = system.size() <= kMaxAllPairsSize;
  return load_simulation(*this, cpu_config, is_small ? backends.all_pairs : backends.cpu);
}

void TestSystem::require_kernels(Simulation& simulation) const {
  if (allows_fallback || !backends.device.gpu) return;
  const BackendReport report = simulation.get_backend().report();
  const ComputeConfig& requested = config.compute;
  if (requested.kernels && report.kernel_set != requested.kernels) {
    throw Skip(fmt::format("the {} kernels do not fit this system", to_string(*requested.kernels)));
  }
  const std::optional<int> threads = requested.launch.threads_per_atom;
  if (threads && report.kernel_set != KernelSet::Clustered &&
      report.launch.threads_per_atom != threads) {
    throw Skip(fmt::format("{} threads per atom do not fit this system", *threads));
  }
}

Frame TestSystem::make_frame(const State& state) const {
  return to_frame(state, system.composition.box, system.dt);
}

double TestSystem::get_cutoff_jump() const {
  double jump = 0;
  for (const PairParams& p : system.pairs) {
    const bool smoothed =
        system.mode == PairMode::ForceShift || (system.mode == PairMode::Xplor && p.r_on < p.r_cut);
    if (!p.interacts() || smoothed) continue;
    const double ratio6 = std::pow(p.sigma / p.r_cut, 6);
    jump = std::max(jump, 24 * p.epsilon * std::abs(2 * ratio6 - 1) * ratio6 / p.r_cut);
  }
  return jump;
}

std::string format_vector(Vec3d v) { return fmt::format("({}, {}, {})", v.x, v.y, v.z); }

}  // namespace mdmini::validate
