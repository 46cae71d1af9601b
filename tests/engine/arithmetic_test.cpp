// The pieces that make the bits the same everywhere, against libm and long double.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "physics/math/exact_sum.hpp"
#include "physics/thermostat.hpp"

namespace mdmini {
namespace {

TEST(PortableMath, IsWithinAFewUlpOfLibm) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20000; ++i) {
    const double u = double(random() >> 11) * 0x1p-53;
    const double x = std::exp(80 * u - 40);
    EXPECT_DOUBLE_EQ(portable::log(x), std::log(x));
    EXPECT_FLOAT_EQ(portable::log(float(x)), std::log(float(x)));
    EXPECT_DOUBLE_EQ(portable::exp(200 * u - 100).value, std::exp(200 * u - 100));
    EXPECT_DOUBLE_EQ(portable::cbrt(x), std::cbrt(x));
    const double angle = (u - 0.5) * M_PI / 2;
    EXPECT_DOUBLE_EQ(portable::compute_sin_cos(angle).cos, std::cos(angle));
    EXPECT_DOUBLE_EQ(portable::compute_sin_cos(angle).sin, std::sin(angle));
    EXPECT_FLOAT_EQ(portable::compute_sin_cos(float(angle)).sin, std::sin(float(angle)));
  }
  EXPECT_EQ(portable::exp(0).value, 1);
}

/// The Kolmogorov-Smirnov statistic times sqrt(n), which exceeds 1.95 once in a thousand.
template <class Distribution>
double misfit(std::vector<double> sample, const Distribution& cumulative) {
  std::sort(sample.begin(), sample.end());
  const auto n = static_cast<double>(sample.size());
  double largest = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    largest = std::max(largest, std::abs(cumulative(sample[i]) - (double(i) + 0.5) / n));
  }
  return largest * std::sqrt(n);
}

TEST(Random, NormalNumbersAreNormalAndUncorrelated) {
  std::vector<double> sample;
  double products = 0;
  constexpr int kCount = 50000;
  for (int i = 0; i < kCount; ++i) {
    const auto v = convert<double>(draw_normal_vector<Strict<float>>(
        draw_random_bits(3, RandomPurpose::Langevin, i / 100, i % 100)));
    sample.insert(sample.end(), {v.x, v.y, v.z});
    products += v.x * v.y + v.y * v.z + v.z * v.x;
  }
  EXPECT_LT(misfit(sample, [](double x) { return 0.5 * std::erfc(-x / std::sqrt(2)); }), 1.95);
  EXPECT_LT(std::abs(products), 3.3 * std::sqrt(3.0 * kCount));
}

TEST(Random, ChiSquaredNumbersHaveTheirDistribution) {
  std::vector<double> two(20000);
  std::vector<double> four(two.size());
  for (std::size_t i = 0; i < two.size(); ++i) {
    two[i] = draw_chi_squared(2, 1, std::int64_t(i)).value;
    four[i] = draw_chi_squared(4, 2, std::int64_t(i)).value;
  }
  EXPECT_LT(misfit(two, [](double x) { return 1 - std::exp(-x / 2); }), 1.95);
  EXPECT_LT(misfit(four, [](double x) { return 1 - std::exp(-x / 2) * (1 + x / 2); }), 1.95);
}

TEST(ExactSum, IsAccurateAndDoesNotDependOnOrder) {
  std::mt19937_64 random(2);
  std::vector<double> terms(10000);
  long double expected = 0;
  for (double& term : terms) {
    expected += term = std::ldexp(double(std::int32_t(random())), -20 - int(random() % 50));
  }
  const auto sum = [&] {
    ExactSum total{};
    for (const double term : terms) total += ExactSum::from_double(term);
    return total.value();
  };
  const double first = sum();
  EXPECT_NEAR(first, double(expected), 0x1p-45 * double(terms.size()));
  std::shuffle(terms.begin(), terms.end(), random);
  EXPECT_EQ(sum(), first);
}

}  // namespace
}  // namespace mdmini
