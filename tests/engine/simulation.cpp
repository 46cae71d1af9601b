#include "tests/engine/simulation.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "config/load.hpp"
#include "cpu/backend.hpp"
#include "cuda/backend.hpp"
#include "model/units.hpp"
#include "validate/oracle/oracle.hpp"

#ifdef MDMINI_HAS_CUDA
#include "cuda/handles.hpp"
#include "tests/engine/gpu_model.hpp"
#endif

namespace mdmini::testing {
namespace {

std::optional<KernelSet> get_kernel_set(Target target) {
  if (target < Target::Tiled || target > Target::Clustered) return std::nullopt;
  return KernelSet(int(target) - int(Target::Tiled));
}

/// The value of MDMINI_GPU_MODEL, or 0.
std::size_t get_model_kilobytes() {
  const char* value = std::getenv("MDMINI_GPU_MODEL");
  return value != nullptr ? std::stoul(value) : 0;
}

/// Whether shared memory limits a halo before the list format does.
bool has_small_shared_memory() {
  std::size_t kilobytes = get_model_kilobytes();
#ifdef MDMINI_HAS_CUDA
  if (kilobytes == 0)
    kilobytes = cuda::get_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, 0) / 1024;
#endif
  return kilobytes < 163;
}

std::unique_ptr<Backend> make_backend(Target target, const System& system, ComputeConfig compute,
                                      const LogCallback& log) {
  if (target == Target::Cpu) return cpu::make_backend(system, compute);
  if (target == Target::AllPairs) return cpu::make_all_pairs_backend(system, compute);
  if (target != Target::Gpu) compute.kernels = get_kernel_set(target);
#ifdef MDMINI_HAS_CUDA
  if (const std::size_t kilobytes = get_model_kilobytes())
    return std::make_unique<GpuModel>(kilobytes, system, compute, log);
#endif
  static const Device device = cuda::open_device(0);
  return cuda::make_backend(device, system, compute, log);
}

/// The rounding errors of each precision: see docs/physics.md.
validate::OracleOptions make_oracle_options(const System& system) {
  const Units units(system);
  const Box& box = system.composition.box;
  double max_coordinate = 0;
  for (int axis = 0; axis < 3; ++axis)
    max_coordinate = std::max(max_coordinate, std::abs(box.lo[axis]) + box.length[axis]);
  validate::OracleOptions options;
  const bool is_double = system.precision == Precision::Double;
  options.length_error = (is_double ? 0x1p-47 : 0x1p-18) * units.length + 0x1p-50 * max_coordinate;
  options.relative_error = is_double ? 0x1p-47 : 0x1p-19;
  options.force_step = system.precision == Precision::Fixed ? units.force : 0;
  return options;
}

}  // namespace

Config builtin(const std::string& name, const Settings& settings) {
  return parse_config(std::string(get_builtin_configs().at(name)), name, ".", settings);
}

Config make_melt_config_from_file(const Settings& settings) {
  return melt(Settings{"system={file: positions.gsd}"} + settings);
}

InputFiles make_input_files(Box box, std::vector<Vec3d> positions, std::vector<Vec3d> velocities) {
  Snapshot snapshot;
  snapshot.composition = {box, {"A"}, {1}, std::vector<std::uint8_t>(positions.size())};
  snapshot.frame.position = std::move(positions);
  snapshot.frame.velocity = std::move(velocities);
  return {std::move(snapshot), std::nullopt};
}

Vec3d widen_box(Target target, Vec3d box_lengths, double r_cut, double skin) {
  // The limits of docs/architecture.md, with a margin.
  const double min_length = target == Target::Tiled ? std::max(2.11 * (r_cut + skin), 5.01 * skin)
                            : target == Target::Clustered ? 2.25 * (r_cut + 2 * skin)
                                                          : 0;
  for (int axis = 0; axis < 3; ++axis) box_lengths[axis] = std::max(box_lengths[axis], min_length);
  return box_lengths;
}

TestSimulation::TestSimulation(Target target, const Config& config, InputFiles files,
                               Fallbacks fallbacks)
    : Simulation(config, prepare(config, std::move(files), get_log()),
                 [&](const System& system, const ComputeConfig& compute) {
                   return make_backend(target, system, compute, get_log());
                 }),
      requested_set_(get_kernel_set(target)),
      expects_fallback_((target == Target::Tiled && fallbacks.tiled) ||
                        (target == Target::Clustered && fallbacks.clustered)) {
  expect_kernel_set();
}

TestSimulation::TestSimulation(Target target, const Config& config, const Checkpoint& checkpoint)
    : Simulation(config, prepare_resumed(config, {}, checkpoint, get_log()),
                 [&](const System& system, const ComputeConfig& compute) {
                   return make_backend(target, system, compute, get_log());
                 }),
      requested_set_(get_kernel_set(target)),
      expects_fallback_(false) {}

void TestSimulation::expect_kernel_set() {
  if (!requested_set_) return;
  const KernelSet actual = get_backend().report().kernel_set.value();
  const auto has_note = ::testing::Contains(::testing::HasSubstr("so the classic kernels run"));
  EXPECT_EQ(::testing::Value(notes, has_note), actual != requested_set_);
  if (requested_set_ == KernelSet::Tiled && actual == KernelSet::Classic && !expects_fallback_ &&
      has_small_shared_memory()) {
    GTEST_SKIP() << "a halo exceeds this GPU's shared memory, so the classic kernels ran";
  }
  const Vec3d box_lengths = get_start().system.composition.box.length;
  EXPECT_EQ(to_string(actual), to_string(expects_fallback_ ? KernelSet::Classic : *requested_set_))
      << get_start().system.size() << " particles in a box of " << box_lengths.x << " x "
      << box_lengths.y << " x " << box_lengths.z;
}

TestSimulation& TestSimulation::run_to(std::int64_t step) {
  advance_to(step);
  expect_kernel_set();
  return *this;
}

void expect_oracle_forces(TestSimulation& simulation) {
  const System& system = simulation.get_start().system;
  const Frame frame = simulation.capture_frame();
  const validate::OracleResult expected =
      validate::compute_oracle(system, frame, make_oracle_options(system));
  for (std::size_t i = 0; i < system.size(); ++i) {
    ASSERT_LE(std::sqrt(validate::squared(frame.force[i] - expected.force[i])),
              expected.force_tolerance[i])
        << "particle " << i;
  }
  // Sums round each pair to 2^-32 of the energy unit in `fixed`, and each particle to 2^-44.
  const double terms = system.precision == Precision::Fixed ? 0x1p-32 * double(expected.pairs) : 0;
  const double summing = Units(system).energy * (terms + 0x1p-43 * double(system.size()));
  const Thermo thermo = simulation.measure();
  EXPECT_NEAR(thermo.potential_energy, expected.potential_energy(),
              expected.energy_tolerance + summing);
  simulation.expect_kernel_set();
  // Floating-point atomics add in a new order each time, so there the frame and the row come from
  // forces, and with them velocities, that differ by a rounding.
  const auto set = simulation.get_backend().report().kernel_set;
  const bool repeatable = system.precision != Precision::Single ||
                          (set != KernelSet::Atomic && set != KernelSet::Clustered);
  EXPECT_NEAR(thermo.kinetic_energy, expected.kinetic_energy,
              (repeatable ? 1e-13 : 0x1p-23) * expected.kinetic_energy + summing);
  for (int k = 0; k < 6; ++k) {
    EXPECT_NEAR(thermo.pressure_tensor[k], expected.pressure_tensor[k],
                expected.pressure_tolerance + summing / system.composition.box.length.product());
  }
}

double compute_relative_force_error(TestSimulation& simulation) {
  const Frame frame = simulation.capture_frame();
  const std::vector<Vec3d> expected =
      validate::compute_oracle(simulation.get_start().system, frame).force;
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += validate::squared(frame.force[i] - expected[i]);
    size += validate::squared(expected[i]);
  }
  return std::sqrt(error / size);
}

void expect_same_state(TestSimulation& tested, TestSimulation& reference, std::int64_t step) {
  ASSERT_EQ(tested.run_to(step).compute_hash(), reference.run_to(step).compute_hash());
  const Thermo row = tested.measure();
  const Thermo expected = reference.measure();
  EXPECT_EQ(row.potential_energy, expected.potential_energy);
  EXPECT_EQ(row.conserved, expected.conserved);
  EXPECT_EQ(row.pressure_tensor, expected.pressure_tensor);
}

void expect_every_pair(Target target, const Config& config, std::int64_t steps,
                       const InputFiles& files, Fallbacks fallbacks) {
  TestSimulation tested(target, config, files, fallbacks);
  TestSimulation reference(Target::AllPairs, config, files);
  ASSERT_EQ(tested.get_start().system.precision, Precision::Fixed);
  ASSERT_NO_FATAL_FAILURE(expect_same_state(tested, reference, steps));
  expect_oracle_forces(tested);
}

void OnGpu::SetUp() {
  if (get_model_kilobytes() > 0) return;
  if (const auto reason = cuda::check_gpu_availability()) GTEST_SKIP() << *reason;
}

std::string get_target_name(const ::testing::TestParamInfo<Target>& info) {
  return std::array{"cpu", "tiled", "classic", "atomic", "clustered"}.at(
      static_cast<int>(info.param));
}

}  // namespace mdmini::testing
