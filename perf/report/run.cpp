// The section of one run.
#include <algorithm>
#include <cmath>

#include "perf/report/sections.hpp"
#include "record/averages.hpp"
#include "record/output_directory.hpp"
#include "record/thermo_log.hpp"

namespace mdmini::perf::report {
namespace {

namespace fs = std::filesystem;

/// The record of an unfinished run, or of an older mdmini, has no segments: they are computed.
void add_missing_segments(StoredRecord& record, const fs::path& thermo_file) {
  std::vector<SegmentResult>& segments = record.result.segments;
  if (!segments.empty()) return;
  const std::size_t max_count = std::max(find_json(record.config, "/protocol").size(), 1UZ);
  read_thermo_log(thermo_file, MalformedRows::Throw, [&](const Thermo& row) {
    if (std::size_t(row.segment) >= max_count) return;
    while (segments.size() <= std::size_t(row.segment)) {
      const Json& config = find_segment_config(record, segments.size());
      const std::int64_t start = segments.empty() ? 0 : segments.back().last_step;
      SegmentResult segment{find_text(config, "/name"), start, start};
      if (segment.name.empty()) segment.name = "run";
      if (config.contains("minimize")) segment.converged = false;
      segment.has_ramp = find_json(config, "/thermostat/kT").is_array() ||
                         find_json(config, "/barostat/pressure").is_array();
      segments.push_back(segment);
    }
    segments.back().last_step = row.step;
  });
  add_averages(thermo_file, record.n_particles, segments);
  // The rows do not show whether a minimization converged.
  for (SegmentResult& segment : segments) segment.converged.reset();
}

/// Evenly spaced rows, at most a few thousand however long the file, and of each segment the first
/// row, the first averaged row and the last row.
std::vector<Thermo> sample_thermo(const fs::path& file,
                                  const std::vector<SegmentResult>& segments) {
  constexpr std::size_t kMaxRows = 2048;
  std::vector<Thermo> rows;
  std::vector<Thermo> required_rows;
  std::optional<Thermo> previous;
  std::size_t row_index = 0;
  std::size_t stride = 1;
  read_thermo_log(file, MalformedRows::Throw, [&](const Thermo& row) {
    if (std::size_t(row.segment) < segments.size()) {
      const auto& averages = segments[row.segment].averages;
      if (previous && previous->segment < row.segment)
        required_rows.insert(required_rows.end(), {*previous, row});
      if (averages && averages->first_step == row.step) required_rows.push_back(row);
    }
    previous = row;
    if (row_index++ % stride == 0) rows.push_back(row);
    if (rows.size() < kMaxRows) return;
    for (std::size_t k = 0; k < kMaxRows / 2; ++k) rows[k] = rows[2 * k];
    rows.resize(kMaxRows / 2);
    stride *= 2;
  });
  if (previous) rows.push_back(*previous);
  rows.insert(rows.end(), required_rows.begin(), required_rows.end());
  const auto get_order = [](const Thermo& row) { return std::pair(row.segment, row.step); };
  std::ranges::sort(rows, {}, get_order);
  rows.erase(std::ranges::unique(rows, {}, get_order).begin(), rows.end());
  return rows;
}

Plot make_step_plot(const StoredRecord& record, const char* title, const Plot::Series& series) {
  Plot plot{title, "step", series.name, Plot::Style::Lines, {series}};
  if (record.result.segments.size() < 2) return plot;
  for (const SegmentResult& segment : record.result.segments)
    plot.regions.push_back({segment.name, double(segment.first_step), double(segment.last_step)});
  return plot;
}

void add_thermo_plots(const StoredRecord& record, const std::vector<Thermo>& rows, Document& out) {
  const auto is_minimization = [&](const Thermo& row) {
    return find_segment_config(record, row.segment).contains("minimize");
  };
  // Overlapping particles have energies of any size, so a minimization is plotted only up to twice
  // the largest magnitude in the dynamics or, without any, twice its own median.
  const auto add_plot = [&](const char* title, const char* name, const auto& get_value) {
    std::vector<double> magnitudes;
    double limit = -1;
    for (const Thermo& row : rows) {
      const double magnitude = std::abs(get_value(row));
      if (!std::isnan(magnitude)) magnitudes.push_back(magnitude);
      if (!is_minimization(row)) limit = std::max(limit, 2 * magnitude);
    }
    if (magnitudes.empty()) return;
    std::ranges::sort(magnitudes);
    if (limit < 0) limit = 2 * magnitudes[(magnitudes.size() - 1) / 2];
    Plot::Series series{name, {}};
    for (const Thermo& row : rows) {
      const double value = get_value(row);
      series.points.push_back({double(row.step), std::abs(value) <= limit ? value : NAN});
    }
    out.add(make_step_plot(record, title, series));
  };
  const auto count = double(record.n_particles);
  add_plot("Temperature", "kT",
           [&](const Thermo& row) { return is_minimization(row) ? NAN : row.temperature; });
  add_plot("Pressure", "pressure", [](const Thermo& row) { return row.pressure; });
  add_plot("Potential energy", "energy per atom",
           [&](const Thermo& row) { return row.potential_energy / count; });
  if (std::ranges::any_of(
          rows, [&](const Thermo& row) { return std::abs(row.volume - rows[0].volume) > 0; }))
    add_plot("Density", "atoms per volume", [&](const Thermo& row) { return count / row.volume; });
}

/// `conserved` restarts in each segment, and under a barostat is conserved only to first order.
void add_drift(const StoredRecord& record, const std::vector<Thermo>& rows, Document& out) {
  Plot::Series series{"change per atom", {}};
  Document lines;
  for (std::size_t index = 0; index < record.result.segments.size(); ++index) {
    const SegmentResult& segment = record.result.segments[index];
    if (!segment.averages || !find_json(find_segment_config(record, index), "/barostat").is_null())
      continue;
    auto own = std::ranges::equal_range(rows, int(index), {}, &Thermo::segment);
    while (own.size() > 2 && own.front().step < segment.averages->first_step) own.advance(1);
    if (own.size() < 2) continue;
    if (!series.points.empty()) series.points.push_back({double(own.front().step), NAN});
    for (const Thermo& row : own) {
      series.points.push_back(
          {double(row.step), (row.conserved - own.front().conserved) / double(record.n_particles)});
    }
    lines.add_line(
        fmt::format("From step {} to {}, the conserved energy changed by {:.3g} per atom.",
                    own.front().step, own.back().step, series.points.back().y));
  }
  if (!series.points.empty()) out.add(make_step_plot(record, "Energy drift", series));
  out.append(lines);
}

void add_kernels(const std::vector<KernelTime>& kernels, Document& out) {
  if (kernels.empty()) return;
  double total = 0;
  for (const KernelTime& kernel : kernels) total += kernel.total_ms;
  Bars bars{"Time by kernel", "% of the time", {}};
  Document::Table table{"lrrr", {"kernel", "calls", "ms", "share"}, {}};
  if (std::ranges::any_of(kernels, [](const KernelTime& k) { return k.resources.has_value(); })) {
    table.align += "rrr";
    table.head.insert(table.head.end(), {"registers", "spill stores (B)", "occupancy"});
  }
  for (const auto& [name, calls, total_ms, resources] : kernels) {
    const double share = total > 0 ? 100 * total_ms / total : 0;
    bars.bars.push_back({name, share});
    Document::Row row{name, std::to_string(calls), format_figure(total_ms),
                      fmt::format("{:.1f}%", share)};
    if (resources) {
      row.insert(row.end(), {std::to_string(resources->registers),
                             to_plain_text(encode_json(resources->spill_store_bytes)),
                             fmt::format("{:.0f}%", 100 * resources->occupancy)});
    }
    row.resize(table.head.size());
    table.rows.push_back(row);
  }
  out.add(bars);
  out.add(table);
}

}  // namespace

Section make_run_section(StoredRecord& record, const fs::path& directory) {
  const RunResult& result = record.result;
  const bool is_ok = result.status == RunStatus::Ok;
  Section section{record.status == "running" ? "it is still running, or was killed" : result.error};
  section.require_status(record.status, "ok");
  if (is_ok || result.status == RunStatus::Stopped) {
    section.require(!result.state_hash.empty(), Status::Failed, "it has no state_hash");
    const auto& rate = result.performance.atom_steps_per_s;
    section.verdict = fmt::format(
        "{} atoms {} step {} on {}{}; hash {}", record.n_particles, is_ok ? "ran to" : "stopped at",
        result.last_step, record.device.name,
        rate ? ", at " + format_figure(1e-6 * *rate) + " M atom-steps/s" : "", result.state_hash);
  }

  Document& out = section.body;
  require_positive("n_particles", double(record.n_particles));
  require_regular_file(directory / kThermoFile);
  add_missing_segments(record, directory / kThermoFile);
  const std::vector<Thermo> rows = sample_thermo(directory / kThermoFile, result.segments);
  if (is_ok && !rows.empty()) {
    section.require(result.last_step == rows.back().step, Status::Failed,
                    fmt::format("{} ends at step {}", kThermoFile, rows.back().step));
  }
  out.append(make_averages_tables(result.segments, record.n_particles));
  add_thermo_plots(record, rows, out);
  add_drift(record, rows, out);
  add_kernels(result.backend.kernels, out);
  out.add_table("ll", {"setup", "value"});
  out.add_row({"config", fs::path(record.config_name).filename()});
  const auto add_setting = [&](const char* name, std::string_view value) {
    if (!value.empty()) out.add_row({name, std::string(value)});
  };
  add_setting("started", record.started);
  add_setting("precision", to_string(record.precision));
  if (result.backend.kernel_set) add_setting("kernels", to_string(*result.backend.kernel_set));
  if (record.status != "running" && result.backend.skin >= 0)
    add_setting("skin", to_plain_text(result.backend.skin));
  if (record.device.gpu) add_setting("driver", record.device.gpu->driver);
  if (record.build.cuda) add_setting("toolkit", record.build.cuda->toolkit);
  add_setting("commit", record.build.commit);
  return section;
}

}  // namespace mdmini::perf::report
