// The result of one run of the suite on one device: bench.json.
#pragma once

#include <set>

#include "perf/bench/suite.hpp"
#include "perf/compare/statistics.hpp"
#include "util/json.hpp"

namespace mdmini::perf::bench {

constexpr const char* kBenchFile = "bench.json";
constexpr const char* kRecordsFile = "records.jsonl";
constexpr const char* kSoakFile = "soak.jsonl";
constexpr const char* kManifestFile = "SHA256SUMS";

/// The run classes, by what a vendor may change.
constexpr EnumNames<3> kClasses{"baseline", "ported", "optimized"};

/// NVML readings, aggregated over several runs.
struct GpuTelemetry {
  std::map<std::string, double> readings;  ///< minimum clocks, maximum temperature and power
  std::set<std::string> throttle_reasons;

  void add(const std::optional<GpuState>& state);
  void add(const GpuTelemetry& other);
};

struct CaseResult {
  std::string name;
  std::int64_t n_particles = 0;
  double atom_steps_per_s = 0;
  double memory_share = 0;
  std::optional<double> joules_per_atom_step;
};

struct SoakRound {
  double seconds = 0;           ///< since the soak began
  double atom_steps_per_s = 0;  ///< the geometric mean of its cases
  GpuTelemetry telemetry;
};

/// The change in rate from the first quarter of `rounds` to the last. Needs at least two rounds.
std::optional<Change> compute_drift(const std::vector<SoakRound>& rounds);

/// One process of a fleet.
struct Rank {
  int rank = 0;
  int ranks = 0;
  std::string host;
};

/// The part of a result that cannot be recomputed from its records.
struct Setup {
  Length length = Length::Full;
  std::string run_class;
  double soak_seconds = 0;  ///< as requested
  std::optional<Rank> rank;
  Json disclosure;    ///< as in docs/bench.md
  std::string error;  ///< why the suite ended early
};

struct Result : Setup {
  bool finished = false;
  Strings problems;                        ///< with any, there are no scores or cases
  std::map<std::string, Interval> scores;  ///< by precision
  std::vector<CaseResult> cases;
  /// The --set assignments that the records show, separated by spaces; nullopt before any record.
  std::optional<std::string> overrides;
  /// The `tiled` cases that ran the `classic` kernels.
  std::set<std::string> fallback_cases;
  GpuTelemetry telemetry;
  std::optional<Change> soak_drift;
  std::vector<SoakRound> soak;  ///< in kSoakFile

  [[nodiscard]] bool has_passed() const { return finished && problems.empty(); }
  /// The disclosure's value at a JSON pointer such as "/device/name"; empty if absent.
  [[nodiscard]] std::string get_disclosed(const char* pointer) const {
    return find_text(disclosure, pointer);
  }
  [[nodiscard]] bool is_gpu() const { return get_disclosed("/device/kind") == "gpu"; }
  /// False if a soak was requested, and ended early.
  [[nodiscard]] bool is_soak_complete() const;
  [[nodiscard]] const CaseResult* find_case(const std::string& name) const;
};

/// Conditions that a reader must know of, and that leave the score valid.
Strings get_warnings(const Result& result);

std::string to_json_text(const Result& result);
/// The directory's kBenchFile, unverified. Throws InputError.
Result read_claims(const std::filesystem::path& directory);

std::string to_json_line(const SoakRound& round);
SoakRound read_soak_round(const Json& json);

}  // namespace mdmini::perf::bench
