// The suite's answers, and the replicas.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "cpu/backend.hpp"
#include "perf/bench/replicas.hpp"
#include "perf/bench/result.hpp"

namespace mdmini::perf::bench {
namespace {

TEST(Suite, HasAnAnswerForEachCaseInThisNumberFormat) {
  EXPECT_EQ(get_answers_number_format(), kNumberFormatVersion);
  for (const Length length : {Length::Full, Length::Quick}) {
    for (const Case& one : get_cases(length, true)) {
      const bool has_hash = one.precision == Precision::Fixed && !one.large;
      EXPECT_EQ(get_reference_result(one).state_hash.size(), has_hash ? 16 : 0) << one.name();
    }
  }
  EXPECT_EQ(get_cases(Length::Full, true).size(), 15 * 2 * 3 + 2);
}

TEST(Suite, AStoredHashIsThatOfAllPairs) {
  const Case one = get_cases(Length::Quick, false)[0];
  const InitialState start = one.make_start(0);
  const auto backend = cpu::make_all_pairs_backend(start.system, {});
  backend->load(start.state);
  std::vector<Thermo> rows;
  backend->advance(one.steps, one.steps, rows);
  EXPECT_EQ(compute_state_hash(backend->capture(false)().state),
            get_reference_result(one).state_hash);
}

TEST(Suite, TheLargeCaseTakesItsShareOfAGpu) {
  const auto atoms = [](double gigabytes, Length length) {
    return 4000 << get_doubling_count({"", std::uint64_t(gigabytes * 1e9), GpuProperties{}},
                                      length);
  };
  EXPECT_EQ(atoms(4, Length::Full), 2'048'000);  // twice as many would take 2.05 GB
  EXPECT_EQ(atoms(4.2, Length::Full), 4'096'000);
  EXPECT_EQ(atoms(4.2, Length::Quick), 1'024'000);
}

double simulate_replica_spread(const InitialState& start, int step_count = 40) {
  const auto backend = cpu::make_backend(start.system, {});
  backend->load(start.state);
  std::vector<Thermo> rows;
  backend->advance(step_count, step_count, rows);
  return compute_replica_spread(backend->capture(false)().state, 4000);
}

TEST(Replicas, StayBitwiseEqualInFixedAndDetectASmallPerturbation) {
  for (int doublings = 1; doublings <= 4; ++doublings) {
    InitialState start = get_large_cases()[0].make_start(doublings);
    EXPECT_NEAR(double(start.system.size()) / start.system.composition.box.length.product(), 0.8442,
                1e-4);
    EXPECT_EQ(simulate_replica_spread(start), 0);
    start.state.velocity.back().x += 1e-6;
    EXPECT_GT(simulate_replica_spread(start), 0);
  }
}

TEST(Replicas, AmplifyAnErrorByLessThanTheBound) {
  constexpr double kError = 1e-11;
  const Case large = get_large_cases()[1];
  InitialState start = large.make_start(1);
  std::mt19937 random(1);
  std::uniform_real_distribution<double> error(-kError, kError);
  for (std::size_t i = 4000; i < 8000; ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      const double fraction = error(random) / start.system.composition.box.length[axis];
      start.state.position[i][axis] += std::llround(std::ldexp(fraction, 64));
    }
  }
  const double amplification = simulate_replica_spread(start, large.steps) / kError;
  RecordProperty("amplification", std::to_string(amplification));
  EXPECT_LT(amplification, kErrorAmplification);
  EXPECT_GT(amplification, kErrorAmplification / 20);
}

TEST(Replicas, ShowANan) {
  InitialState start = get_large_cases()[1].make_start(2);
  start.state.velocity[5000].y = NAN;
  EXPECT_TRUE(std::isnan(compute_replica_spread(start.state, 4000)));
}

TEST(Soak, DriftIsFromTheFirstQuarterToTheLast) {
  std::vector<SoakRound> rounds;
  for (const double rate : {100.1, 99.9, 200.0, 1.0, 50.0, 97.0, 90.09, 89.91}) {
    rounds.push_back({1, rate, {}});
  }
  EXPECT_NEAR(to_percent(compute_drift(rounds)->estimate), -10, 1e-9);
  EXPECT_LT(compute_drift(rounds)->margin, 0.01);
}

}  // namespace
}  // namespace mdmini::perf::bench
