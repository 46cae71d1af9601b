// The checks of a test system. Each throws Mismatch at its first failure.
#pragma once

#include "validate/checks/cases.hpp"
#include "validate/harness/check.hpp"
#include "validate/references/references.hpp"

namespace mdmini::validate {

/// A simulation's results at one step, and the oracle's for the same positions.
struct Observation {
  State state;
  Frame frame;  ///< with forces
  Thermo thermo;
  OracleResult oracle;
};

/// The index below `count` at which `measure_error` has the largest error ratio.
std::size_t find_worst_index(std::size_t count, const auto& measure_error) {
  std::size_t worst = 0;
  for (std::size_t i = 1; i < count; ++i) {
    if (measure_error(i).get_error_ratio() > measure_error(worst).get_error_ratio()) worst = i;
  }
  return worst;
}

/// Bounds on the rounding error of the sums in a Thermo row.
struct SumTolerance {
  double potential = 0;
  double kinetic = 0;
  double pressure = 0;
};
SumTolerance compute_sum_tolerance(const TestSystem& test, const OracleResult& sums);

/// Compares the energies, the pressure and its tensor. `source` names the origin of `expected`.
void require_sums(const Thermo& actual, const Thermo& expected, const SumTolerance& tolerance,
                  const std::string& source, CheckContext& context);
Thermo to_thermo(const OracleResult& oracle);

/// Compares forces and sums with the oracle, and with `reference`, which gets the same state.
Observation check_forces(const TestSystem& test, Simulation& tested, Simulation& reference,
                         CheckContext& context);

/// Checks the stages bin, scan and sort. `lists` must be downloaded right after `state` is loaded.
void check_cells(const NeighborListSnapshot& lists, const State& state);

/// Checks that the neighbor lists hold each pair once: those within r_cut at `state`, and those
/// within r_cut + skin at the last rebuild. `tested` must be a run of `test`, at `state`.
void check_lists(const TestSystem& test, Simulation& tested, const State& state);

/// The most steps between two checks in `single` and `double`: too few for errors to grow much.
constexpr std::int64_t kShortRun = 5;

/// Checks every stage at the start and at each of `check_steps`. The CPU restarts from the device's
/// state after each check, so that both have the same input.
void check_stages(const TestSystem& test, const std::vector<std::int64_t>& check_steps,
                  CheckContext& context);

/// For `fixed`. `good` is a verified state, and `actual` is the device's at `bad_step`, unless the
/// run became unstable. If the CPU differs there, reports the first step, stage and particle.
void bisect_divergence(const TestSystem& test, const State& good, std::int64_t bad_step,
                       const std::optional<State>& actual, CheckContext& context);

/// Compares the oracle with HOOMD-blue or LAMMPS. `system` is that of `reference`.
void check_oracle(const System& system, const Reference& reference, CheckContext& context);

/// Compares the initial forces and sums, and each particle's final state, with `reference`.
void check_trajectory(const TestSystem& test, const Reference& reference, CheckContext& context);

/// A conservation law or an ensemble average. It detects errors that all backends share.
struct PhysicsCheck {
  Case system;
  std::function<void(const TestSystem&, CheckContext&)> run;
};
std::vector<PhysicsCheck> get_physics_checks();
/// Those under the barostat, which take longer.
std::vector<PhysicsCheck> get_npt_checks();

}  // namespace mdmini::validate
