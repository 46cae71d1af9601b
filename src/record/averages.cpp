#include "record/averages.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "record/thermo_log.hpp"

namespace mdmini {
namespace {

/// The scalars of Averages, then its pressure tensor. Only the scalars decide the equilibration.
constexpr std::size_t kScalarCount = 5;
constexpr std::size_t kQuantityCount = kScalarCount + 6;
using Quantities = std::array<double, kQuantityCount>;

constexpr std::size_t kMaxBlocks = 2048;
constexpr std::size_t kMinBlocksForError = 8;
constexpr double kMinEffectiveSamples = 20;

/// The means of equal blocks of rows. When kMaxBlocks are complete, adjacent ones are merged.
struct BlockMeans {
  void add_row(std::int64_t step, const Quantities& values) {
    if (get_complete_count() == kMaxBlocks) merge_pairs();
    const std::int64_t index_in_block = row_count++ % rows_per_block;
    if (index_in_block == 0) first_steps.push_back(step);
    for (std::size_t i = 0; i < kQuantityCount; ++i) {
      if (index_in_block == 0) means[i].push_back(values[i]);
      means[i].back() += (values[i] - means[i].back()) / double(index_in_block + 1);
    }
  }

  void merge_pairs() {
    for (std::size_t k = 0; k < kMaxBlocks / 2; ++k) {
      first_steps[k] = first_steps[2 * k];
      for (auto& series : means) series[k] = std::midpoint(series[2 * k], series[2 * k + 1]);
    }
    first_steps.resize(kMaxBlocks / 2);
    for (auto& series : means) series.resize(kMaxBlocks / 2);
    rows_per_block *= 2;
  }

  [[nodiscard]] std::size_t get_complete_count() const { return row_count / rows_per_block; }

  [[nodiscard]] std::span<const double> get_complete_blocks(std::size_t quantity) const {
    return std::span(means[quantity]).first(get_complete_count());
  }

  /// Over the rows from `first_block` on. Exact for a constant.
  [[nodiscard]] double compute_mean(std::size_t quantity, std::size_t first_block) const {
    const std::vector<double>& series = means[quantity];
    double sum = 0;  // the last block, which may be incomplete, adds 0
    for (std::size_t k = first_block; k < series.size(); ++k) sum += series[k] - series.back();
    return series.back() + sum / (double(row_count) / double(rows_per_block) - double(first_block));
  }

  std::array<std::vector<double>, kQuantityCount> means;
  std::vector<std::int64_t> first_steps;
  std::int64_t rows_per_block = 1;
  std::int64_t row_count = 0;
};

/// MSER (White, Simulation 69, 323, 1997): the d <= n / 2 that minimizes the variance of
/// series[d..n) divided by n - d.
std::size_t find_truncation_index(std::span<const double> series) {
  std::size_t best_index = 0;
  double best_statistic = HUGE_VAL;
  double mean = 0;
  double squares = 0;  // Welford's recurrence, from the end
  for (std::size_t index = series.size(); index-- > 0;) {
    const auto count = double(series.size() - index);
    const double deviation = series[index] - mean;
    mean += deviation / count;
    squares += deviation * (series[index] - mean);
    if (index <= series.size() / 2 && squares / (count * count) <= best_statistic) {
      best_statistic = squares / (count * count);
      best_index = index;
    }
  }
  return best_index;
}

struct StandardError {
  double value = NAN;
  double effective_samples = 0;
};

/// Sums the autocovariance by Geyer's initial monotone sequence (Statistical Science 7, 473, 1992).
StandardError estimate_error(std::span<const double> series, double mean) {
  if (series.size() < kMinBlocksForError) return {};
  const auto count = double(series.size());
  const auto compute_autocovariance = [&](std::size_t lag) {
    double sum = 0;
    for (std::size_t k = lag; k < series.size(); ++k)
      sum += (series[k] - mean) * (series[k - lag] - mean);
    return sum / count;
  };
  const double variance = compute_autocovariance(0);
  if (!(variance > 0)) return {variance, HUGE_VAL};  // a constant, or NaN

  double sum = -variance;
  double window = 1;  // the number of lags in `sum`, of either sign
  double pair = HUGE_VAL;
  for (std::size_t lag = 0; lag < series.size() / 3; lag += 2) {
    pair = std::min(pair, compute_autocovariance(lag) + compute_autocovariance(lag + 1));
    if (pair <= 0) break;
    sum += 2 * pair;
    window = 2 * double(lag) + 3;
  }
  // Subtracting the sample mean lowers each term by the variance of that mean.
  const double variance_of_mean = std::max(sum, variance) / (count - window);
  // That estimate has about count / window degrees of freedom, so the true mean has Student's t
  // distribution, whose variance is larger by this factor.
  const double degrees_of_freedom = std::max(count / window, 3.0);
  const double student_factor = degrees_of_freedom / (degrees_of_freedom - 2);
  return {std::sqrt(variance_of_mean * student_factor), variance / variance_of_mean};
}

/// A ramp has no stationary state, so it gets the means of all rows, and no errors.
Averages compute_averages(const BlockMeans& blocks, bool has_ramp) {
  std::size_t first_block = 0;
  for (std::size_t i = 0; i < kScalarCount && !has_ramp; ++i)
    first_block = std::max(first_block, find_truncation_index(blocks.get_complete_blocks(i)));

  Averages result;
  result.first_step = blocks.first_steps[first_block];
  result.discarded_row_count = std::int64_t(first_block) * blocks.rows_per_block;
  result.row_count = blocks.row_count - result.discarded_row_count;
  result.is_too_short = !has_ramp && first_block == blocks.get_complete_count() / 2;
  const std::array scalars{&result.temperature, &result.potential_energy, &result.kinetic_energy,
                           &result.pressure, &result.density};
  for (std::size_t i = 0; i < kQuantityCount; ++i) {
    Estimate& estimate = i < kScalarCount ? *scalars[i] : result.pressure_tensor[i - kScalarCount];
    estimate = {blocks.compute_mean(i, first_block), NAN};
    if (has_ramp) continue;
    const StandardError error =
        estimate_error(blocks.get_complete_blocks(i).subspan(first_block), estimate.mean);
    estimate.error = error.value;
    if (i < kScalarCount && error.effective_samples < kMinEffectiveSamples)
      result.is_too_short = true;
  }
  return result;
}

}  // namespace

void add_averages(const std::filesystem::path& thermo_file, std::size_t particle_count,
                  std::vector<SegmentResult>& segments) {
  std::size_t index = 0;
  BlockMeans blocks;
  const auto finish_segment = [&] {
    if (blocks.row_count > 0 && index < segments.size() && !segments[index].converged.has_value())
      segments[index].averages = compute_averages(blocks, segments[index].has_ramp);
    blocks = {};
  };
  // A line that a power failure damaged must not fail the resumed run at its end.
  read_thermo_log(thermo_file, MalformedRows::Skip, [&](const Thermo& row) {
    if (std::size_t(row.segment) != index) finish_segment();
    index = row.segment;
    Quantities values{row.temperature, row.potential_energy, row.kinetic_energy, row.pressure,
                      double(particle_count) / row.volume};
    std::ranges::copy(row.pressure_tensor, values.begin() + kScalarCount);
    blocks.add_row(row.step, values);
  });
  finish_segment();
}

}  // namespace mdmini
