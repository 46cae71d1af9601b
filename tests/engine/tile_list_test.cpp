// The arithmetic of the list build on tensor cores. It needs a CUDA build, but no GPU.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "kernels/tiled/bank_balance.hpp"
#include "kernels/tiled/distance_test.hpp"

namespace mdmini::testing {
namespace {

/// The largest result that PTX allows a tensor core, for the terms in a random order: each sum is
/// rounded upwards, and subnormal halves may be flushed.
float multiply_pessimistically(const kernels::DistanceProbe& probe,
                               const kernels::SplitPosition& other, std::mt19937_64& random) {
  const bool flushes = random() % 2 == 0;
  const auto read_half = [&](float x) { return flushes && std::abs(x) < 0x1p-14F ? 0 : x; };
  std::vector<float> terms{probe.offset};
  const auto add_products = [&](const __half2& left, const __half2& right) {
    terms.push_back(read_half(__low2float(left)) * read_half(__low2float(right)));
    terms.push_back(read_half(__high2float(left)) * read_half(__high2float(right)));
  };
  add_products(probe.xy, other.high_xy);
  add_products(probe.z1, other.high_zn);
  add_products(probe.xy, other.low_xy);
  add_products(probe.z1, other.low_zn);
  std::ranges::shuffle(terms, random);
  return std::accumulate(terms.begin() + 1, terms.end(), terms.front(), [](float sum, float term) {
    return std::nextafter(sum + term, INFINITY);
  });
}

/// Calls check(result) for pairs at get_distance(radius, extent), with coordinates up to `extent`.
void for_each_random_pair(const auto& get_distance, const auto& check) {
  std::mt19937_64 random(1);
  const auto draw = [&](double low, double high) {
    return low + (high - low) * double(random() >> 11) * 0x1p-53;
  };
  const auto draw_vector = [&] { return Vec3d{draw(-1, 1), draw(-1, 1), draw(-1, 1)}; };
  const auto split = [](Vec3d exact) {
    const Vec3<float> at = exact.as<float>();
    return kernels::split_position(at, at.x * at.x + at.y * at.y + at.z * at.z);
  };
  for (int pair = 0; pair < 30'000 && !::testing::Test::HasFailure(); ++pair) {
    const auto radius = float(draw(0.5, 8));
    const double extent =
        (kernels::kMaxTestCoordinate - 9) * std::exp2(-draw(0, pair % 2 == 0 ? 6 : 24));
    const Vec3d own = draw_vector() * extent;
    const Vec3d direction = draw_vector();
    const double scale =
        get_distance(radius, extent) / std::hypot(direction.x, direction.y, direction.z);
    check(multiply_pessimistically(kernels::make_probe(split(own), radius),
                                   split(own + direction * scale), random));
  }
}

TEST(DistanceTest, ListsEveryPairAtTheListRadius) {
  for_each_random_pair([](double radius, double /*extent*/) { return radius; },
                       [](float result) { EXPECT_LT(result, 0); });
}

TEST(DistanceTest, RejectsPairsJustBeyondIt) {
  // Twice the rounding of three coordinates to 11 bits, and the slack's share of the radius.
  const auto get_distance = [](double radius, double extent) {
    const double norm = std::sqrt(3) * extent + radius;
    return radius + std::sqrt(3) * extent * 0x1p-10 +
           (2e-5 * norm * norm + 5e-4 * (norm + 1)) / radius;
  };
  for_each_random_pair(get_distance, [](float result) { EXPECT_GT(result, 0); });
}

TEST(BankBalance, PairsEverySurplusEntryWithAGap) {
  using Locations = std::multiset<std::pair<int, int>>;
  std::mt19937 random(1);
  for (int draw = 0; draw < 3000; ++draw) {
    std::array<int, 8> sizes{};
    const int limit = 1 + draw % kernels::kMaxBufferChunks;
    // Banks that are either empty or full have the most gaps.
    for (int& size : sizes)
      size = int(draw % 3 == 0 ? random() % 2 * limit : random() % (limit + 1));
    const int chunk_count = (std::accumulate(sizes.begin(), sizes.end(), 0) + 7) / 8;
    std::uint64_t packed = 0;
    Locations expected_gaps;
    Locations expected_surplus;
    for (int bank = 0; bank < 8; ++bank) {
      packed |= std::uint64_t(sizes[bank]) << 8 * bank;
      for (int k = sizes[bank]; k < chunk_count; ++k) expected_gaps.emplace(k, bank);
      for (int k = chunk_count; k < sizes[bank]; ++k) expected_surplus.emplace(k, bank);
    }
    const kernels::BankBalance balance(packed, chunk_count);
    Locations gaps;
    Locations surplus;
    for (int rank = 0; rank < balance.get_gap_count(); ++rank) {
      gaps.emplace(balance.find_gap(rank).chunk, balance.find_gap(rank).bank);
      if (rank < balance.get_surplus_count())
        surplus.emplace(balance.find_surplus(rank).chunk, balance.find_surplus(rank).bank);
    }
    ASSERT_EQ(gaps, expected_gaps) << std::hex << packed;
    ASSERT_EQ(surplus, expected_surplus) << std::hex << packed;
  }
}

}  // namespace
}  // namespace mdmini::testing
