// Faults that mdmini_faulty lacks, injected by modifying the results of a correct backend.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "tests/validate/cpu_backends.hpp"
#include "validate/checks/hashes.hpp"
#include "validate/harness/saved_case.hpp"

namespace mdmini::validate {
namespace {

using ::testing::HasSubstr;

struct FaultHooks {
  std::function<void(NeighborListSnapshot&)> lists = [](NeighborListSnapshot&) {};
  std::function<void(StateSnapshot&)> capture = [](StateSnapshot&) {};
  std::function<void(Thermo&)> thermo = [](Thermo&) {};
  std::function<void(System&)> system = [](System&) {};
};

class FaultInjectingBackend : public Backend {
 public:
  FaultInjectingBackend(System system, const ComputeConfig& compute, FaultHooks hooks)
      : system_(std::move(system)), hooks_(std::move(hooks)) {
    hooks_.system(system_);
    backend_ = cpu::make_backend(system_, compute);
  }
  void load(const State& state) override { backend_->load(state); }
  void tune(const State& /*state*/, std::int64_t /*steps*/) override {}
  std::int64_t advance(std::int64_t target, std::int64_t every,
                       std::vector<Thermo>& rows) override {
    return backend_->advance(target, every, rows);
  }
  Thermo measure() override { return apply_hook(backend_->measure(), hooks_.thermo); }
  std::function<StateSnapshot()> capture(bool with_force) override {
    return [this, fetch = backend_->capture(with_force)] {
      return apply_hook(fetch(), hooks_.capture);
    };
  }
  NeighborListSnapshot download_neighbor_list() override {
    return apply_hook(backend_->download_neighbor_list(), hooks_.lists);
  }
  void reset_timers() override {}
  BackendReport report() override { return backend_->report(); }

 private:
  template <class T>
  static T apply_hook(T value, const std::function<void(T&)>& change) {
    change(value);
    return value;
  }

  System system_;
  FaultHooks hooks_;
  std::unique_ptr<Backend> backend_;
};

TestSystem make_faulty_system(const Case& system, const FaultHooks& hooks,
                              const std::string& precision = "fixed") {
  Backends backends = make_cpu_backends();
  backends.tested = [hooks](const System& given, const ComputeConfig& compute) {
    return std::make_unique<FaultInjectingBackend>(given, compute, hooks);
  };
  return make_test_system(system, {backends, {"compute.precision=" + precision}});
}

/// "STAGE: message", or "passed".
std::string run_check(const std::function<void(CheckContext&)>& check) {
  CheckContext context;
  try {
    check(context);
    return "passed";
  } catch (const Mismatch& mismatch) {
    return std::string(to_string(mismatch.stage)) + ": " + mismatch.what();
  }
}

std::string run_stages(const FaultHooks& hooks, const std::string& precision = "fixed",
                       const std::string& name = "bussi") {
  return run_check([&](CheckContext& context) {
    check_stages(make_faulty_system(get_stage_case(name), hooks, precision), {1, 5}, context);
  });
}

template <class T>
FaultHooks make_hooks(std::function<void(T&)> FaultHooks::* what,
                      const std::function<void(T&)>& change) {
  FaultHooks hooks;
  hooks.*what = change;
  return hooks;
}

TEST(FaultIsolation, AnyWrongListEntryNamesItsStage) {
  ASSERT_EQ(run_stages({}), "passed");
  std::mt19937 random(1);
  for (int draw = 0; draw < 20; ++draw) {
    const auto corrupt_entry = [&, index = random()](
                                   std::vector<std::uint32_t> NeighborListSnapshot::* table,
                                   const char* precision = "fixed") {
      return run_stages(
          make_hooks<NeighborListSnapshot>(&FaultHooks::lists,
                                           [=](NeighborListSnapshot& lists) {
                                             (lists.*table)[index % (lists.*table).size()] ^= 1U;
                                           }),
          precision);
    };
    EXPECT_THAT(corrupt_entry(&NeighborListSnapshot::rank), HasSubstr("bin: step 0"));
    EXPECT_THAT(corrupt_entry(&NeighborListSnapshot::cell_start), HasSubstr("scan: step 0"));
    EXPECT_THAT(corrupt_entry(&NeighborListSnapshot::order), HasSubstr("sort: step 0"));
    // In full lists every entry matters. The half lists of `fixed` also hold distant particles.
    EXPECT_THAT(corrupt_entry(&NeighborListSnapshot::neighbors, "single"),
                HasSubstr("list: step 0"));
  }
}

TEST(FaultIsolation, EmptyListsDoNotPass) {
  EXPECT_THAT(run_stages(make_hooks<NeighborListSnapshot>(
                  &FaultHooks::lists, [](NeighborListSnapshot& lists) { lists.first = {}; })),
              HasSubstr("list: "));
}

TEST(FaultIsolation, AnInstabilityOfTheDeviceAloneIsAMismatch) {
  const FaultHooks tiny_mass = make_hooks<System>(
      &FaultHooks::system, [](System& system) { system.composition.masses.assign(1, 1e-9); });
  EXPECT_THAT(run_check([&](CheckContext& context) {
                replay(make_faulty_system(get_stage_case("bussi"), tiny_mass), context);
              }),
              ::testing::MatchesRegex("force: step 0: particle [0-9]+ became unstable.*"));
}

TEST(FaultIsolation, APairInBothHalvesOfAHalfList) {
  EXPECT_THAT(
      run_stages(make_hooks<NeighborListSnapshot>(
                     &FaultHooks::lists, [](NeighborListSnapshot& lists) { lists.half = true; }),
                 "single"),
      HasSubstr("listed 2 times"));
}

TEST(FaultIsolation, SmallFaultsAreNamedInEveryPrecision) {
  for (const char* precision : {"fixed", "single", "double"}) {
    SCOPED_TRACE(precision);
    const auto offset_force = [](double change) {
      return make_hooks<StateSnapshot>(&FaultHooks::capture, [=](StateSnapshot& capture) {
        if (!capture.force.empty()) capture.force[200].z += change;
      });
    };
    // Only `fixed` can tell that these forces are wrongly reported, and rightly used.
    const std::string stage = precision == std::string("fixed") ? "measure" : "force";
    EXPECT_THAT(run_stages(offset_force(0.04), precision),
                HasSubstr(stage + ": step 0: particle 200"));
    EXPECT_THAT(run_stages(offset_force(NAN), precision),
                HasSubstr(stage + ": step 0: particle 200"));
    const auto stress = [](Thermo& row) { row.pressure_tensor[4] += 0.01; };  // one close pair
    EXPECT_THAT(run_stages(make_hooks<Thermo>(&FaultHooks::thermo, stress), precision),
                HasSubstr("measure: "));
    const auto scale_tau = [](System& system) {
      if (system.segments[0].thermostat) system.segments[0].thermostat->tau *= 1.5;
    };
    EXPECT_THAT(run_stages(make_hooks<System>(&FaultHooks::system, scale_tau), precision),
                HasSubstr("thermostat: step 1"));
  }
}

TEST(FaultIsolation, AWrongRampIsNamed) {
  const auto run_with = [](const std::function<void(System&)>& change, const char* name) {
    return run_stages(make_hooks<System>(&FaultHooks::system, change), "fixed", name);
  };
  const auto change_pressure = [](System& system) {
    if (auto& last = system.segments[0].barostat->last_pressure) *last += 0.1;
  };
  EXPECT_THAT(run_with(change_pressure, "barostat"),
              ::testing::ContainsRegex("^barostat: step 4: .*without the ramp of pressure"));
  const auto lengthen_ramp = [](System& system) { system.segments[0].steps += 1; };
  EXPECT_THAT(run_with(lengthen_ramp, "ramp"),
              ::testing::ContainsRegex("^thermostat: step 2: .*without the ramp of kT"));
}

TEST(FaultIsolation, AFaultThatDoesNotRecurIsCalledARace) {
  bool is_injected = false;
  const FaultHooks once =
      make_hooks<StateSnapshot>(&FaultHooks::capture, [&](StateSnapshot& capture) {
        if (capture.state.step == 1000 && !std::exchange(is_injected, true))
          capture.state.image[9].y += 1;
      });
  const std::string outcome = run_check([&](CheckContext& context) {
    check_hashes(make_faulty_system(get_stage_case("bussi"), once), "bussi", 1000, context);
  });
  EXPECT_THAT(outcome, HasSubstr("unknown: step 1000: particle 9"));
  EXPECT_THAT(outcome, HasSubstr("race"));
}

TEST(FaultIsolation, AChangeThatTheCpuSharesStillFailsTheHashes) {
  const TestSystem other =
      make_test_system(get_stage_case("bussi"), {make_cpu_backends(), {"system.seed=2"}});
  EXPECT_THAT(run_check([&](CheckContext& context) { check_hashes(other, "bussi", 500, context); }),
              HasSubstr("the shared physics code"));
}

TEST(FaultIsolation, AChangeThatTheCpuSharesStillFailsTheReferences) {
  for (const char* precision : {"fixed", "single", "double"}) {
    const TestSystem test =
        make_test_system({"wca", "wca", {"integrate.dt=0.005005"}},
                         {make_cpu_backends(), {std::string("compute.precision=") + precision}});
    EXPECT_THAT(run_check([&](CheckContext& context) {
                  check_trajectory(test, get_reference("wca"), context);
                }),
                HasSubstr("a particle after 100 steps"));
  }
}

TEST(FaultIsolation, WrongPhysicsFailsItsCheck) {
  const auto run_physics = [](const std::string& name, const FaultHooks& hooks,
                              const char* precision = "fixed") {
    std::vector<PhysicsCheck> checks = get_physics_checks();
    std::ranges::copy(get_npt_checks(), std::back_inserter(checks));
    for (const PhysicsCheck& check : checks) {
      if (check.system.name != name) continue;
      return run_check([&](CheckContext& context) {
        check.run(make_faulty_system(check.system, hooks, precision), context);
      });
    }
    return std::string("no such check");
  };
  // Half lists conserve momentum with any table, so this needs the full lists of `single`.
  const auto break_symmetry = [](System& system) { system.pairs[1].epsilon *= 1.001; };
  EXPECT_THAT(
      run_physics("momentum", make_hooks<System>(&FaultHooks::system, break_symmetry), "single"),
      HasSubstr("momentum"));
  const auto remove_smoothing = [](System& system) { system.mode = PairMode::None; };
  EXPECT_THAT(
      run_physics("second_order", make_hooks<System>(&FaultHooks::system, remove_smoothing)),
      HasSubstr("falls as"));
  const auto raise_temperature = [](System& system) { system.segments[0].thermostat->kT *= 1.015; };
  EXPECT_THAT(run_physics("bussi", make_hooks<System>(&FaultHooks::system, raise_temperature)),
              HasSubstr("mean kinetic"));
  const auto raise_pressure = [](System& system) { system.segments[0].barostat->pressure *= 1.05; };
  EXPECT_THAT(run_physics("lammps_wca", make_hooks<System>(&FaultHooks::system, raise_pressure)),
              HasSubstr("density over LAMMPS's"));
  const auto stop_early = [](System& system) {
    system.segments[0].minimize->force_tolerance = 0.1;
  };
  EXPECT_THAT(run_physics("fire", make_hooks<System>(&FaultHooks::system, stop_early)),
              HasSubstr("minimize: force at a minimum"));
}

}  // namespace
}  // namespace mdmini::validate
