#include "record/summary.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

namespace mdmini {
namespace {

/// In the order of kSummaryQuantities.
std::array<Estimate, 5> get_intensive_estimates(const Averages& averages,
                                                std::size_t particle_count) {
  const auto get_per_atom = [count = double(particle_count)](Estimate total) {
    return Estimate{total.mean / count, total.error / count};
  };
  return {averages.density, averages.temperature, get_per_atom(averages.potential_energy),
          get_per_atom(averages.kinetic_energy), averages.pressure};
}

std::string format_unless_nan(double value, const char* format) {
  return std::isnan(value) ? "" : fmt::format(fmt::runtime(format), value);
}

/// "mean +- error", rounded to two significant digits of the error, if that is positive.
std::string format_estimate(Estimate estimate) {
  const auto [mean, error] = estimate;
  if (!(error > 0)) return format_unless_nan(mean, "{:.6g}");
  const double decimals = 1 - std::floor(std::log10(error));
  if (decimals < 0 || decimals > 9) return fmt::format("{:.9g} +- {:.2g}", mean, error);
  return fmt::format("{0:.{2}f} +- {1:.{2}f}", mean, error, int(decimals));
}

std::string get_segment_note(const SegmentResult& segment) {
  if (segment.converged) return *segment.converged ? "converged" : "not converged";
  if (segment.has_ramp) return "ramp";
  return segment.averages && segment.averages->is_too_short ? "too short" : "";
}

using FlatConfig = std::map<std::string, std::string>;

/// A list of scalars, such as a ramp, is one value.
void flatten_config(const Json& node, const std::string& key, FlatConfig& values) {
  if (!node.is_object() && !(node.is_array() && !node.empty() && node[0].is_object())) {
    values[key] = to_plain_text(node);
    return;
  }
  for (const auto& child : node.items())
    flatten_config(child.value(), key.empty() ? child.key() : key + '.' + child.key(), values);
}

/// A report is shared, so the absolute paths of a config should not reveal a home directory.
void remove_common_directory(std::vector<std::string>& paths) {
  const std::string last = std::ranges::max(paths);
  std::size_t common_size = last.size();
  for (const std::string& path : paths) {
    if (path.empty()) continue;
    common_size =
        std::min<std::size_t>(common_size, std::ranges::mismatch(path, last).in1 - path.begin());
  }
  const std::size_t directory_size = last.substr(0, common_size).rfind('/') + 1;
  for (std::string& path : paths) path.erase(0, directory_size);
}

RunSummary::Row make_summary_row(const NamedRun& run) {
  const StoredRecord& record = run.record;
  RunSummary::Row row{run.name, {}, record.status, record.n_particles};
  row.estimates.fill({NAN, NAN});
  for (std::size_t index = 0; index < record.result.segments.size(); ++index) {
    const SegmentResult& segment = record.result.segments[index];
    if (!segment.averages) continue;
    if (!find_json(record.config, "/protocol").empty()) row.segment = segment.name;
    row.kT = find_text(find_segment_config(record, index), "/thermostat/kT");
    row.note = get_segment_note(segment);
    row.estimates = get_intensive_estimates(*segment.averages, record.n_particles);
  }
  return row;
}

void remove_empty_columns(Document::Table& table) {
  for (auto column = std::ssize(table.head); column-- > 0;) {
    if (!std::ranges::all_of(table.rows, [&](const auto& row) { return row[column].empty(); }))
      continue;
    table.align.erase(column, 1);
    table.head.erase(table.head.begin() + column);
    for (Document::Row& row : table.rows) row.erase(row.begin() + column);
  }
}

}  // namespace

Document make_averages_tables(const std::vector<SegmentResult>& segments,
                              std::size_t particle_count) {
  Document::Table ranges{
      "lrrrrl", {"segment", "steps", "averaged from", "rows", "rows left out", "note"}, {}};
  std::array<Document::Table, 3> means{
      {{"lrrrrr",
        {"segment", "density", "temperature", "potential/N", "kinetic/N", "pressure"},
        {}},
       {"lrrr", {"segment", "pressure_xx", "pressure_yy", "pressure_zz"}, {}},
       {"lrrr", {"segment", "pressure_xy", "pressure_xz", "pressure_yz"}, {}}}};
  bool has_short_segment = false;
  for (const SegmentResult& segment : segments) {
    const std::string steps = fmt::format("{} to {}", segment.first_step, segment.last_step);
    if (!segment.averages) {
      ranges.rows.push_back({segment.name, steps, "", "", "", get_segment_note(segment)});
      continue;
    }
    const Averages& averages = *segment.averages;
    ranges.rows.push_back({segment.name, steps, std::to_string(averages.first_step),
                           std::to_string(averages.row_count),
                           std::to_string(averages.discarded_row_count),
                           get_segment_note(segment)});
    has_short_segment |= averages.is_too_short;
    const auto add_row = [&](Document::Table& table, const auto& estimates) {
      Document::Row& cells = table.rows.emplace_back(1, segment.name);
      for (const Estimate estimate : estimates) cells.push_back(format_estimate(estimate));
    };
    const auto& [xx, xy, xz, yy, yz, zz] = averages.pressure_tensor;
    add_row(means[0], get_intensive_estimates(averages, particle_count));
    add_row(means[1], std::array{xx, yy, zz});
    add_row(means[2], std::array{xy, xz, yz});
  }

  Document out;
  if (segments.empty()) return out;
  out.add_line("Averages after equilibration, as mean +- one standard error:");
  remove_empty_columns(ranges);
  out.add(ranges);
  for (const Document::Table& table : means) out.add(table);
  if (has_short_segment)
    out.add_line(
        "too short: the means may be biased and the errors too small; run more steps or write more "
        "rows.");
  if (std::ranges::any_of(segments, &SegmentResult::has_ramp))
    out.add_line(
        "ramp: the means are over the whole ramp, which has no equilibrium and so no errors.");
  return out;
}

const Json& find_segment_config(const StoredRecord& record, std::size_t index) {
  const Json& segment = find_json(record.config, fmt::format("/protocol/{}", index).c_str());
  return segment.is_null() && index == 0 ? find_json(record.config, "/integrate") : segment;
}

Document::Table RunSummary::to_table(Format format) const {
  const bool is_data = format == Format::Data;
  Document::Table table{"", {}, std::vector<Document::Row>(rows.size())};
  const auto add_column = [&](char alignment, std::string_view name,
                              const std::function<std::string(const Row&)>& get_cell) {
    table.align += alignment;
    table.head.emplace_back(name);
    for (std::size_t i = 0; i < rows.size(); ++i) table.rows[i].push_back(get_cell(rows[i]));
  };
  add_column('l', "run", &Row::name);
  for (std::size_t i = 0; i < varied_keys.size() && (is_data || i < 6); ++i)
    add_column('l', varied_keys[i], [&](const Row& row) { return row.values[i]; });
  add_column('l', "status",
             [&](const Row& row) { return is_data || row.status != "ok" ? row.status : ""; });
  add_column('l', "segment", &Row::segment);
  add_column('r', "N", [](const Row& row) { return std::to_string(row.particle_count); });
  add_column('r', "kT", &Row::kT);
  for (std::size_t i = 0; i < kSummaryQuantities.size(); ++i) {
    std::string name(kSummaryQuantities[i]);
    if (is_data) {
      add_column('r', name,
                 [&](const Row& row) { return format_unless_nan(row.estimates[i].mean, "{}"); });
      add_column('r', name + "_error",
                 [&](const Row& row) { return format_unless_nan(row.estimates[i].error, "{}"); });
    } else if (!name.starts_with("kinetic")) {
      std::ranges::replace(name, '_', ' ');
      add_column('r', name, [&](const Row& row) { return format_estimate(row.estimates[i]); });
    }
  }
  add_column('l', "note", &Row::note);
  if (!is_data) remove_empty_columns(table);
  return table;
}

RunSummary summarize_runs(const std::vector<NamedRun>& runs) {
  RunSummary summary;
  std::map<std::string, std::vector<std::string>> columns;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    summary.rows.push_back(make_summary_row(runs[i]));
    FlatConfig config;
    flatten_config(runs[i].record.config, "", config);
    for (const auto& [key, value] : config)
      columns.try_emplace(key, runs.size()).first->second[i] = value;
  }
  for (auto& [key, values] : columns) {
    if (std::ranges::count(values, values[0]) == std::ssize(values)) continue;
    if (key.ends_with(".file")) remove_common_directory(values);
    summary.varied_keys.push_back(key);
    for (std::size_t i = 0; i < runs.size(); ++i) summary.rows[i].values.push_back(values[i]);
  }
  return summary;
}

}  // namespace mdmini
