// The CPU's SIMD code, at each level that this processor supports.
#include <fmt/format.h>

#include <random>

#include "cpu/backend.hpp"
#include "tests/engine/simulation.hpp"

namespace mdmini::testing {
namespace {

using cpu::SimdLevel;

class OnEachSimdLevel : public ::testing::TestWithParam<SimdLevel> {
 protected:
  void SetUp() override {
    if (GetParam() > cpu::detect_simd_level())
      GTEST_SKIP() << "this processor lacks this SIMD level";
  }

  static TestSimulation make_simulation(SimdLevel simd_level, const Config& config,
                                        const InputFiles& files) {
    return {config, files, [=](const System& system, const ComputeConfig& compute) {
              return cpu::make_backend_with(simd_level, system, compute);
            }};
  }

  /// `fixed` has the bits of the all-pairs sum. The other formats depend on the order of a sum,
  /// which is the same at every SIMD level.
  static void expect_same_bits(Config config, const InputFiles& files = {}) {
    for (const Precision precision : {Precision::Fixed, Precision::Single, Precision::Double}) {
      SCOPED_TRACE(to_string(precision));
      config.compute.precision = precision;
      TestSimulation tested = make_simulation(GetParam(), config, files);
      TestSimulation reference(precision == Precision::Fixed ? Target::AllPairs : Target::Cpu,
                               config, files);
      for (const int step : {0, 25}) {
        ASSERT_NO_FATAL_FAILURE(expect_same_state(tested, reference, step));
      }
      expect_oracle_forces(tested);
    }
  }
};

std::string get_simd_level_name(const ::testing::TestParamInfo<SimdLevel>& info) {
  return std::array{"baseline", "avx2", "avx512"}.at(static_cast<int>(info.param));
}

INSTANTIATE_TEST_SUITE_P(Cpu, OnEachSimdLevel,
                         ::testing::Values(SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx512),
                         get_simd_level_name);

/// 5 x 5 x 5 warm particles around the corner of a box, so that pairs cross every face.
InputFiles make_corner_input(Vec3d box_lengths) {
  std::mt19937_64 random(1);
  const auto noise = [&] { return double(random() >> 11) * 0x1p-52 - 1; };
  std::vector<Vec3d> positions;
  std::vector<Vec3d> velocities;
  for (int i = 0; i < 125; ++i) {
    const Vec3i site{i % 5 - 2, i / 5 % 5 - 2, i / 25 - 2};
    positions.push_back(site.as<double>() + Vec3d{noise(), noise(), noise()} * 0.03);
    velocities.push_back(Vec3d{noise(), noise(), noise()} * 2.0);
  }
  return make_input_files({{}, box_lengths}, positions, velocities);
}

TEST_P(OnEachSimdLevel, EachCoefficientStorageHasTheSameBits) {
  for (const int types : {1, 2, 3}) {
    for (const PairMode mode : {PairMode::Shift, PairMode::Xplor}) {
      SCOPED_TRACE(fmt::format("{} types, {}", types, to_string(mode)));
      Config config = melt({"system.lattice.cells=[3,5,7]", "compute.skin=0.2"});
      config.pair.mode = mode;
      config.pair.params.clear();
      for (int a = 0; a < types; ++a) {
        config.system.fractions[fmt::format("T{}", a)] = 1.0 / types;
        for (int b = 0; b <= a; ++b) {
          PairParams params{1 + 0.2 * a, 1 - 0.1 * b, 2.5 - 0.15 * (a + b)};
          if (mode == PairMode::Xplor) params.r_on = 1.5 + 0.1 * a;
          config.pair.params.push_back({{fmt::format("T{}", a), fmt::format("T{}", b)}, params});
        }
      }
      expect_same_bits(config);
    }
  }
}

TEST_P(OnEachSimdLevel, TinyAndHugeBoxesHaveTheSameBits) {
  for (const Vec3d box_lengths : {Vec3d{5, 5, 5}, {5.000001, 6.3, 11.7}, {2039.7, 1500.3, 1024}}) {
    SCOPED_TRACE(box_lengths.x);
    expect_same_bits(make_melt_config_from_file({}), make_corner_input(box_lengths));
  }
}

TEST_P(OnEachSimdLevel, AForceBeyond32BitsHasTheSameBits) {
  const Vec3d close{0.55, 0.1, 0};  // a force of 1e5 epsilon / sigma, which is 2^32 units
  expect_same_bits(
      make_melt_config_from_file({"integrate.dt=0.0001"}),
      make_input_files({{}, {8, 8, 8}}, {{4, 4, 4}, {7.9, 0, 0}, Vec3d{7.9, 0, 0} + close}));
}

TEST_P(OnEachSimdLevel, ASumBeyond32BitsOfSmallTermsHasTheSameBits) {
  // Thirty B, which ignore each other, push one A with 1,500 epsilon / sigma each. It is sorted
  // before them or after them, and so gets their forces as a member or as a listed neighbor.
  for (const double direction : {1, -1}) {
    std::vector<Vec3d> positions{{4, 4, 4}};
    for (int i = 0; i < 30; ++i) positions.push_back({4 + 0.76 * direction, 4, 4 + 1e-3 * i});
    InputFiles files = make_input_files({{}, {20, 20, 20}}, positions);
    Composition composition{
        {{}, {20, 20, 20}}, {"A", "B"}, {1, 1}, std::vector<std::uint8_t>(31, 1)};
    composition.type[0] = 0;
    files.start.value().composition = composition;
    Config config = make_melt_config_from_file({"integrate.dt=0.0001"});
    config.pair.params.push_back({{"A", "B"}, {1, 1, 2.5}});
    config.pair.params.push_back({{"B", "B"}, {0, 1, 0}});
    TestSimulation tested = make_simulation(GetParam(), config, files);
    TestSimulation reference(Target::AllPairs, config, files);
    EXPECT_LT(tested.capture_frame().force[0].x * direction, -0x1p15);
    expect_same_state(tested, reference, 3);
  }
}

TEST_P(OnEachSimdLevel, HalfListsHaveEveryPairAtAnyThreadCount) {
  // Hot particles and wide skins spread the clusters, in boxes down to two cutoffs wide.
  std::mt19937_64 random(2);
  for (int sample = 0; sample < 6; ++sample) {
    const Config config =
        melt({fmt::format("system.lattice.cells=[{},{},{}]", 3 + random() % 3, 3 + random() % 3,
                          3 + random() % 6),
              fmt::format("system.lattice.density=0.{}", 1 + random() % 8),
              fmt::format("compute.skin=0.{}", random() % 10),
              fmt::format("compute.threads={}", 1 + random() % 5), "system.temperature=8"});
    SCOPED_TRACE(sample);
    TestSimulation tested = make_simulation(GetParam(), config, {});
    TestSimulation reference(Target::AllPairs, config);
    expect_same_state(tested, reference, 30);
  }
}

TEST_P(OnEachSimdLevel, FieldAndNoiseHaveTheBitsOfTheScalarCode) {
  for (const Precision precision : {Precision::Fixed, Precision::Single, Precision::Double}) {
    SCOPED_TRACE(to_string(precision));
    Config config = builtin("pore.yaml", {"system.lattice.cells=[6,6,3]", "field.width=9"});
    config.compute.precision = precision;
    config.pair.params.front().params.r_cut = 0.5;  // no pairs, so no sum has an order
    TestSimulation tested = make_simulation(GetParam(), config, {});
    TestSimulation reference(Target::AllPairs, config);
    EXPECT_EQ(tested.run_to(10).compute_hash(), reference.run_to(10).compute_hash());
  }
}

TEST(CpuHalfLists, AThreadStoresOnlyItsOwnParticlesAndAHalo) {
  const auto get_memory_bytes = [](int threads) {
    TestSimulation simulation(Target::Cpu, melt({fmt::format("compute.threads={}", threads)}));
    return simulation.run_to(1).get_backend().report().memory_bytes;
  };
  // A 16-byte force for each of the 32,000 particles in each added thread would be 7.7 MB.
  EXPECT_LT(get_memory_bytes(16), get_memory_bytes(1) + 15 * 32'000 * 16 / 2);
}

}  // namespace
}  // namespace mdmini::testing
