#include "validate/checks/cases.hpp"

#include <algorithm>
#include <random>

#include "config/load.hpp"
#include "model/units.hpp"
#include "validate/references/references.hpp"

namespace mdmini::validate {
namespace {

constexpr const char* kLattice = R"(
system: {lattice: {kind: fcc, cells: [13, 15, 17], density: 0.8442}, temperature: 1.44}
pair: {params: [{types: [A, A], epsilon: 1, sigma: 1, r_cut: 2.5}]}
integrate: {dt: 0.005, steps: 0}
)";

/// Random, so that a wrong texel changes the force. Integer arithmetic keeps the hashes portable.
FieldGrid make_random_field() {
  FieldGrid grid{{17, 12, 23}, {}};
  std::mt19937 random(1);
  grid.energy.resize(grid.size.product());
  for (double& energy : grid.energy) energy = static_cast<double>(random() >> 22) / 512 - 1;
  return grid;
}

/// On a simple cubic lattice of 4 x 4 x 4 with spacing 2.85, moves two layers towards each other.
/// Their 16 pairs start beyond the list radius, and enter the cutoff at step 12. No particle has
/// moved the whole skin by step 15, so only the missed-pair check can cause the rebuild.
void set_converging_velocities(State& state) {
  constexpr int kLayerSize = 16;
  std::ranges::fill(state.velocity, Vec3d{});
  for (int i = 0; i < 2 * kLayerSize; ++i)
    state.velocity[i].z = (i < kLayerSize ? 3 : -3) / state.velocity_unit;
}

}  // namespace

TestSystem make_test_system(const Case& system, const Variant& variant) {
  std::vector<std::string> overrides = system.overrides;
  overrides.insert(overrides.end(), variant.overrides.begin(), variant.overrides.end());
  InputFiles files;
  std::string text = kLattice;
  if (!system.reference.empty()) {
    text = get_reference(system.reference).config;
    files.start = get_reference(system.reference).start;
  }
  Config config = parse_config(text, system.name, ".", overrides);
  if (config.field) files.field = make_random_field();
  InitialState prepared = prepare(config, std::move(files), ignore_log);
  prepared.system.start_key = 0;  // the stored hashes use the seed alone as the RNG key
  // With this skin, the boxes are large enough for tiles.
  if (!config.compute.skin) config.compute.skin = 0.3 * Units(prepared.system).length;
  if (system.set_velocities != nullptr) system.set_velocities(prepared.state);
  return {variant.backends, std::move(config), std::move(prepared)};
}

void select_largest_tiles(TestSystem& test) {
  // With 4 sigma edges, a halo of the melt needs less than the 48 KB that every GPU has.
  constexpr double kMinTileLength = 4;
  const Vec3d box_lengths = test.system.composition.box.length;
  Vec3i& tiles = test.config.compute.launch.tiles.emplace(Vec3i{2, 3, 4});
  while (true) {
    Simulation tested = test.make_tested();
    tested.get_backend().download_neighbor_list();  // a halo overflows when the lists are built
    const int axis =
        std::ranges::max({0, 1, 2}, {}, [&](int a) { return box_lengths[a] / tiles[a]; });
    if (tested.get_backend().report().kernel_set == KernelSet::Tiled ||
        box_lengths[axis] / tiles[axis] < kMinTileLength)
      return;
    ++tiles[axis];
  }
}

const std::vector<Case>& get_stage_cases() {
  // Each thermostat's kT differs from the initial temperature, so that it changes the motion.
  // By default, a GPU would enable the pair check for none of these sizes.
  constexpr const char* kPairCheck = "compute.launch.lookout=true";
  constexpr const char* kNoSteps = "integrate.steps=null";
  constexpr const char* kFire = "protocol=[{minimize: {force_tolerance: 0.01, max_steps: 500}}]";
  static const std::vector<Case> cases{
      {"melt", "melt"},
      {"two_types", "kob_andersen", {kPairCheck}},
      {"three_types", "three_types"},
      {"field", "wca", {"field={file: rough}"}},
      {"mttk", "mixture_tail", {"integrate.thermostat={kind: mttk, kT: 1.6, tau: 0.05}"}},
      {"langevin_field",
       "three_types",
       {"integrate.thermostat={kind: langevin, kT: 1.0, gamma: 2}",
        "field={file: rough, strength: {A: 1, B: -0.5, C: 2}}"},
       {1, 2, 4, 8}},
      {"bussi", "wca", {"integrate.thermostat={kind: bussi, kT: 1.6, tau: 0.05}"}},
      {"force_shift", "force_shift"},
      // It ends at step 15, after which kT is constant.
      {"ramp",
       "wca",
       {"integrate.steps=15", "integrate.thermostat={kind: langevin, kT: [2, 0.5], gamma: 2}"}},
      // The first rescalings leave the range of boxes that one list build serves.
      {"barostat",
       "mixture_tail",
       {"integrate.steps=5000", "integrate.thermostat={kind: mttk, kT: [1.6, 1.1], tau: 0.2}",
        "integrate.barostat={pressure: [4, 0.5], tau: 0.2, every: 3}", kPairCheck}},
      {"fire", "force_shift", {kNoSteps, kFire, kPairCheck}},
      {"fire_field", "wca", {kNoSteps, kFire, "field={file: rough}"}},
      {"hot_gas", "hot_gas", {kPairCheck}},
      {"slab", "far_slab", {kPairCheck}, {1, 2, 4, 8}},
      {"sixteen_types", "sixteen_types"},
      {.name = "lookout",
       .reference = "",
       .overrides = {"system.lattice={kind: sc, cells: 4, density: 0.0432}", kPairCheck},
       .set_velocities = set_converging_velocities},
      // Tiles as full as those of a million particles, and a scan over many blocks.
      {"large", "", {kPairCheck}, {1}, true},
      {"large_mixture",
       "",
       {"system.lattice.cells=[10, 10, 11]", "system.fractions={A: 0.7, B: 0.3}",
        "pair.params=[{types: [A, A], epsilon: 1, sigma: 1, r_cut: 2.5}, {types: [A, B], epsilon: "
        "1.5, sigma: 0.8, r_cut: 2}, {types: [B, B], epsilon: 0.5, sigma: 0.88, r_cut: 2.2}]"},
       {1}},
  };
  return cases;
}

const Case& get_stage_case(std::string_view name) {
  for (const Case& candidate : get_stage_cases()) {
    if (candidate.name == name) return candidate;
  }
  throw std::out_of_range("no case named " + std::string(name));
}

}  // namespace mdmini::validate
