// Statistics of times, one per process. Timing noise is multiplicative, so they use logarithms.
#pragma once

#include <cmath>
#include <vector>

namespace mdmini::perf {

/// Logarithms of B's time over A's.
struct Change {
  double estimate = 0;
  double margin = 0;      ///< the half-width of the confidence interval
  double detectable = 0;  ///< the minimum detectable effect, at a power of 90%
};

inline double to_percent(double log_ratio) { return 100 * std::expm1(log_ratio); }

double compute_geometric_mean(const std::vector<double>& times);

struct Interval {
  double value = 0;
  double low = 0;
  double high = 0;
};

/// With Student's interval at the confidence 1 - `alpha`. Requires at least two `values`.
Interval compute_geometric_mean(const std::vector<double>& values, double alpha);

double compute_median(std::vector<double> values);

/// Welch's interval at the confidence 1 - `alpha`. A set of one time is assumed to have the other
/// set's variance. With one time in each, the margin is infinite.
Change estimate_change(const std::vector<double>& a, const std::vector<double>& b, double alpha);

}  // namespace mdmini::perf
