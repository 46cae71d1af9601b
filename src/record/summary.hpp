// Tables of averages: those of one run's segments, and a row for each of many runs.
#pragma once

#include "record/json.hpp"
#include "util/document.hpp"

namespace mdmini {

/// Each segment's steps and discarded rows, and then its means and errors.
Document make_averages_tables(const std::vector<SegmentResult>& segments,
                              std::size_t particle_count);

struct NamedRun {
  std::string name;
  StoredRecord record;
};

/// A segment's keys in the resolved config: an element of `protocol`, or else `integrate`.
const Json& find_segment_config(const StoredRecord& record, std::size_t index);

struct RunSummary {
  /// The averages are those of the run's last segment that has any; without one, all are NaN.
  struct Row {
    std::string name;
    std::vector<std::string> values;  ///< of `varied_keys`; empty where the config lacks the key
    std::string status;
    std::size_t particle_count = 0;
    std::string segment{};  ///< empty without a protocol
    std::string kT{};       ///< the thermostat's
    std::string note{};
    std::array<Estimate, 5> estimates{};  ///< of kSummaryQuantities
  };
  enum class Format {
    Display,  ///< rounded, and without the kinetic energy, empty columns or more than 6 varied keys
    Data      ///< every column and digit, for format_csv_table
  };

  std::vector<std::string> varied_keys;  ///< dotted, as for --set
  std::vector<Row> rows;

  [[nodiscard]] Document::Table to_table(Format format) const;
};

constexpr std::array<std::string_view, 5> kSummaryQuantities{
    "density", "temperature", "potential_per_atom", "kinetic_per_atom", "pressure"};

/// The varied keys are those whose values differ between the resolved configs.
RunSummary summarize_runs(const std::vector<NamedRun>& runs);

}  // namespace mdmini
