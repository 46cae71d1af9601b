// A system on a backend, and the backends that each test runs on. A target that names a kernel set
// fails its test if another set runs. To check that without a GPU, set MDMINI_GPU_MODEL to a GPU's
// kilobytes of shared memory per block (227 for an H100): GPU targets then run on gpu_model.hpp.
// Tests of textures or of kernel timers fail on that model.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "model/backend.hpp"
#include "sim/simulation.hpp"

namespace mdmini::testing {

/// `Gpu` has the kernels that the config asks for.
enum class Target { Cpu, Tiled, Classic, Atomic, Clustered, Gpu, AllPairs };

using Settings = std::vector<std::string>;  ///< as for --set

inline Settings operator+(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A built-in config with `settings`.
Config builtin(const std::string& name, const Settings& settings);
inline Config melt(const Settings& settings) { return builtin("lj.yaml", settings); }

/// The melt's physics, for positions that a test supplies.
Config make_melt_config_from_file(const Settings& settings);
InputFiles make_input_files(Box box, std::vector<Vec3d> positions,
                            std::vector<Vec3d> velocities = {});

/// The kernel sets that a system does not fit by design. Their targets must run `classic`, with a
/// note.
struct Fallbacks {
  bool tiled = false;
  bool clustered = false;
};
constexpr Fallbacks kBothFallBack{true, true};

class RandomSource {
 public:
  explicit RandomSource(int seed) : random_(seed) {}
  double draw_uniform(double low, double high) {
    return low + (high - low) * double(random_() >> 11) * 0x1p-53;
  }
  int draw_index(int count) { return static_cast<int>(random_() % count); }

 private:
  std::mt19937_64 random_;
};

/// `box_lengths`, each raised to about the minimum that the kernel set of `target` needs.
Vec3d widen_box(Target target, Vec3d box_lengths, double r_cut = 2.5, double skin = 0.4);

/// Holds the notes, which must exist before the Simulation that writes them.
struct NoteLog {
  std::vector<std::string> notes;

  LogCallback get_log() {
    return [this](const std::string& note) { notes.push_back(note); };
  }
};

class TestSimulation : public NoteLog, public Simulation {
 public:
  TestSimulation(Target target, const Config& config, InputFiles files = {},
                 Fallbacks fallbacks = {});
  /// Resumes from `checkpoint`.
  TestSimulation(Target target, const Config& config, const Checkpoint& checkpoint);
  TestSimulation(const Config& config, InputFiles files, const BackendFactory& make_backend)
      : Simulation(config, prepare(config, std::move(files), get_log()), make_backend),
        expects_fallback_(false) {}

  TestSimulation& run_to(std::int64_t step);
  std::string compute_hash() { return compute_state_hash(capture_state()); }
  /// Expects the target's kernel set, or its fallback. The constructor and `run_to` call it.
  void expect_kernel_set();

 private:
  std::optional<KernelSet> requested_set_;
  bool expects_fallback_;
};

/// Compares forces, energy and pressure with the independent all-pairs sum.
void expect_oracle_forces(TestSimulation& simulation);

/// The root mean square of the forces' error, over that of the forces.
double compute_relative_force_error(TestSimulation& simulation);

/// Runs both to `step`, and expects the same bits in their states, energies and pressures.
void expect_same_state(TestSimulation& tested, TestSimulation& reference, std::int64_t step);

/// Runs `steps` in `fixed`, and expects the bits of a run with no lists; then checks the forces.
void expect_every_pair(Target target, const Config& config, std::int64_t steps,
                       const InputFiles& files = {}, Fallbacks fallbacks = {});

/// Skips where there is no GPU.
class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override;
};

class OnEachTarget : public OnGpu, public ::testing::WithParamInterface<Target> {
 protected:
  void SetUp() override {
    if (GetParam() != Target::Cpu) OnGpu::SetUp();
  }
};

std::string get_target_name(const ::testing::TestParamInfo<Target>& info);

}  // namespace mdmini::testing

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define MDMINI_TEST_ON_EACH_TARGET(Suite)                                                 \
  using Suite = OnEachTarget;                                                             \
  INSTANTIATE_TEST_SUITE_P(On, Suite,                                                     \
                           ::testing::Values(Target::Cpu, Target::Tiled, Target::Classic, \
                                             Target::Atomic, Target::Clustered),          \
                           get_target_name)
// NOLINTEND(bugprone-macro-parentheses)
