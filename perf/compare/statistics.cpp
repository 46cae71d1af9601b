#include "perf/compare/statistics.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>

namespace mdmini::perf {
namespace {

constexpr double kPower = 0.9;

/// The value that Student's t exceeds with probability `tail`. This is the only use of Boost.Math;
/// the policy keeps it from instantiating its special functions in long double.
double get_critical_t(double degrees_of_freedom, double tail) {
  using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return -quantile(boost::math::students_t_distribution<double, Policy>(degrees_of_freedom), tail);
}

struct LogMoments {
  explicit LogMoments(const std::vector<double>& times) : n(double(times.size())) {
    for (const double time : times) mean += std::log(time) / n;
    for (const double time : times) {
      variance += std::pow(std::log(time) - mean, 2) / std::max(n - 1, 1.0);
    }
  }
  double n;
  double mean = 0;
  double variance = 0;
};

}  // namespace

double compute_geometric_mean(const std::vector<double>& times) {
  return std::exp(LogMoments(times).mean);
}

Interval compute_geometric_mean(const std::vector<double>& values, double alpha) {
  const LogMoments logs(values);
  const double margin = get_critical_t(logs.n - 1, alpha / 2) * std::sqrt(logs.variance / logs.n);
  return {std::exp(logs.mean), std::exp(logs.mean - margin), std::exp(logs.mean + margin)};
}

double compute_median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Change estimate_change(const std::vector<double>& a, const std::vector<double>& b, double alpha) {
  const LogMoments x(a);
  const LogMoments y(b);
  const double estimate = y.mean - x.mean;
  if (x.n + y.n == 2) return {estimate, HUGE_VAL, HUGE_VAL};

  double variance = (x.variance + y.variance) * (1 / x.n + 1 / y.n);
  double freedom = x.n + y.n - 2;
  if (x.n > 1 && y.n > 1 && variance > 0) {
    const double u = x.variance / x.n;
    const double v = y.variance / y.n;
    variance = u + v;
    freedom = variance * variance / (u * u / (x.n - 1) + v * v / (y.n - 1));
  }
  const double margin = get_critical_t(freedom, alpha / 2) * std::sqrt(variance);
  return {estimate, margin, margin + get_critical_t(freedom, 1 - kPower) * std::sqrt(variance)};
}

}  // namespace mdmini::perf
