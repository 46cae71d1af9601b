// Per-kernel time changes, with confidence intervals and causes. docs/compare.md gives the method.
#pragma once

#include <array>
#include <functional>

#include "perf/compare/sample.hpp"
#include "perf/compare/statistics.hpp"
#include "util/document.hpp"
#include "util/json.hpp"

namespace mdmini::perf {

using SampleSet = std::vector<Sample>;

/// The family-wise error rate: the probability that any interval misses its true change.
constexpr double kAlpha = 0.05;

constexpr double kDefaultResolution = 0.05;

enum class Verdict { Same, Slower, Faster, Inconclusive };
constexpr EnumNames<4> get_enum_names(Verdict /*any*/) {
  return {"same", "slower", "faster", "inconclusive"};
}

struct ComparedTime {
  Timing a;  ///< with the geometric mean of the side's times
  Timing b;
  Change change;
  Verdict verdict = Verdict::Inconclusive;
  bool counts = true;           ///< false for time between kernels, which is not gated
  bool affects_step = false;    ///< a `slower` verdict fails the comparison
  double control = 0;           ///< A/A: the larger change between the halves of a side
  bool control_failed = false;  ///< `control` is significant, and has widened the interval
  std::string cause;            ///< if slower or faster

  [[nodiscard]] bool has_changed() const {
    return verdict == Verdict::Slower || verdict == Verdict::Faster;
  }
};

struct ComparedWorkload {
  SampleSet a;
  SampleSet b;
  std::string label;
  Facts evidence_a;  ///< from collect_evidence
  Facts evidence_b;
  std::vector<ComparedTime> times;
  std::vector<std::string> unmatched;  ///< the times that some record lacks
  bool hashes_differ = false;
};

struct Comparison {
  double threshold = 0;
  double resolution = 0;  ///< the minimum detectable effect that a pass requires
  std::vector<ComparedWorkload> workloads;
  std::string missing_evidence;  ///< why it cannot pass; empty if it can

  [[nodiscard]] bool has_failed() const;
  [[nodiscard]] bool is_inconclusive() const { return !has_failed() && !missing_evidence.empty(); }
};

/// `threshold` is the smallest relevant change: 0.01 for 1%. `families` is the number of such
/// comparisons that kAlpha has to cover. A `resolution` that is not above `threshold` is added to
/// it. Throws InputError if the workloads differ, or a side mixes builds.
Comparison compare(const SampleSet& a, const SampleSet& b, double threshold, int families = 1,
                   double resolution = kDefaultResolution);

/// Extends both sides to `repeat_count` samples, and returns all of them.
using CollectSamples = std::function<std::array<SampleSet, 2>(int repeat_count)>;

/// Compares after `min_repeats` samples per side, and doubles them, up to `max_repeats`, while the
/// result is inconclusive. kAlpha bounds the error rate of all analyses together.
Comparison compare_sequentially(const CollectSamples& collect_samples, int min_repeats,
                                int max_repeats, double threshold, double resolution);

/// Whether both sides ran the same machine code: of `time`'s kernel, or of all kernels if it has
/// none. Returns nothing if a record lacks a code hash.
std::optional<bool> has_same_machine_code(const ComparedWorkload& workload,
                                          const ComparedTime& time);
std::string find_likely_cause(const ComparedWorkload& workload, const ComparedTime& time);
/// A side's setup, with its tuning, work, clocks and throttling.
Facts collect_evidence(const SampleSet& side);

/// "+1.20% (+0.95 to +1.45)"
std::string describe(const Change& change);
/// The change and its interval, in percent.
Bars::Bar make_change_bar(const std::string& name, const Change& change);
Document to_document(const Comparison& comparison);
/// The outcome, in one line.
std::string summarize(const Comparison& comparison);
std::string to_json_text(const Comparison& comparison);
/// Reads what `to_json_text` wrote: no samples, and no `missing_evidence`. Throws InputError.
Comparison read_comparison(const Json& json);

}  // namespace mdmini::perf
