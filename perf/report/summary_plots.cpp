// The averages of many runs, against what varies between them.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "perf/report/sections.hpp"

namespace mdmini::perf::report {
namespace {

constexpr std::string_view kSeedKey = "system.seed";

/// NaN unless all of `text` is a number.
double parse_config_number(const std::string& text) {
  double value = NAN;
  const char* const end = text.data() + text.size();
  return std::from_chars(text.data(), end, value).ptr == end ? value : NAN;
}

/// The index of the numeric key with the most values. Those that set the physics come first.
std::optional<std::size_t> select_x_key(const RunSummary& summary) {
  std::optional<std::size_t> best;
  std::pair<bool, std::size_t> best_rank{};
  for (std::size_t index = 0; index < summary.varied_keys.size(); ++index) {
    std::set<std::string> values;
    for (const RunSummary::Row& row : summary.rows) values.insert(row.values[index]);
    const std::string& key = summary.varied_keys[index];
    const bool sets_physics =
        key != kSeedKey && !key.starts_with("compute.") && !key.contains("output.");
    const std::pair rank(sets_physics, values.size());
    const auto is_text = [](const std::string& value) {
      return std::isnan(parse_config_number(value));
    };
    if (rank <= best_rank || std::ranges::any_of(values, is_text)) continue;
    best = index;
    best_rank = rank;
  }
  return best;
}

/// For each row, the values of the keys, other than the seed, that the x key does not determine.
Strings get_series_names(const RunSummary& summary, std::size_t x_key) {
  constexpr std::size_t kMaxSeries = 8;
  Strings names(summary.rows.size());
  for (std::size_t index = 0; index < summary.varied_keys.size(); ++index) {
    std::map<std::string, std::string> value_by_x;
    const bool is_determined = std::ranges::all_of(summary.rows, [&](const RunSummary::Row& row) {
      return value_by_x.try_emplace(row.values[x_key], row.values[index]).first->second ==
             row.values[index];
    });
    if (is_determined || summary.varied_keys[index] == kSeedKey) continue;
    for (std::size_t i = 0; i < names.size(); ++i) {
      names[i] += fmt::format("{}{} = {}", names[i].empty() ? "" : ", ", summary.varied_keys[index],
                              summary.rows[i].values[index]);
    }
  }
  return std::set(names.begin(), names.end()).size() <= kMaxSeries ? names : Strings(names.size());
}

}  // namespace

Document make_summary_plots(const RunSummary& summary) {
  const std::optional<std::size_t> x_key = select_x_key(summary);
  const Strings names = x_key ? get_series_names(summary, *x_key) : Strings(summary.rows.size());
  Document out;
  for (std::size_t quantity = 0; quantity < kSummaryQuantities.size(); ++quantity) {
    std::string label(kSummaryQuantities[quantity]);
    if (label.starts_with("kinetic")) continue;  // proportional to the temperature
    std::ranges::replace(label, '_', ' ');
    Plot plot{"Mean " + label,
              x_key ? summary.varied_keys[*x_key] : "row of the table",
              label,
              Plot::Style::Dots,
              {}};
    std::set<double> means;
    for (std::size_t i = 0; i < summary.rows.size(); ++i) {
      const RunSummary::Row& row = summary.rows[i];
      const auto [mean, error] = row.estimates[quantity];
      if (std::isnan(mean)) continue;
      means.insert(mean);
      const std::string& name = names[i].empty() ? label : names[i];
      auto series = std::ranges::find(plot.series, name, &Plot::Series::name);
      if (series == plot.series.end()) series = plot.series.insert(series, {name, {}});
      series->points.push_back(
          {x_key ? parse_config_number(row.values[*x_key]) : double(i + 1), mean, error});
    }
    if (means.size() > 1) out.add(std::move(plot));
  }
  return out;
}

}  // namespace mdmini::perf::report
