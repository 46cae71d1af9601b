#include "perf/compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "model/stages.hpp"

namespace mdmini::perf {
namespace {

/// One run per side gives no variance. The noise is then assumed to be within this factor, for
/// times that are at least this fraction of a step.
constexpr double kUnmeasuredNoise = 1.3;
constexpr double kMinShareOfOneRun = 0.1;
/// A failed control costs only power, so it is not corrected for the number of times.
constexpr double kControlAlpha = 0.01;
/// A kernel's change affects the step from this fraction of the threshold, times the step's time.
constexpr double kMinStepFraction = 0.25;

/// Describes the first key in which `a` and `b` differ.
std::string describe_difference(Facts a, Facts b) {
  Facts all = a;
  all.insert(b.begin(), b.end());
  const auto format_value = [](const std::string& value) {
    return value.empty() ? "not set" : value;
  };
  for (const auto& [key, unused] : all) {
    if (a[key] == b[key]) continue;
    return fmt::format("{:.80} is {:.120} against {:.120}", key, format_value(a[key]),
                       format_value(b[key]));
  }
  return "";
}

Facts get_auto_workload(const Sample& sample) {
  Facts workload = sample.workload;
  workload[kKernelsKey] = "auto";
  return workload;
}

/// Where both sides ran with `compute.kernels: auto`, the set that it chose is not part of the key.
std::map<Facts, SampleSet> group_by_workload(const SampleSet& side, const SampleSet& other_side) {
  std::set<Facts> auto_workloads;
  for (const Sample& sample : other_side) {
    if (sample.has_auto_kernels) auto_workloads.insert(get_auto_workload(sample));
  }
  std::map<Facts, SampleSet> groups;
  for (const Sample& sample : side) {
    if (sample.setup != side[0].setup) {
      throw InputError(fmt::format(
          "records {} and {} differ: {}; all records of one side must come from one build",
          side[0].file.string(), sample.file.string(),
          describe_difference(side[0].setup, sample.setup)));
    }
    const Facts key = get_auto_workload(sample);
    const bool is_auto = sample.has_auto_kernels && auto_workloads.contains(key);
    groups[is_auto ? key : sample.workload].push_back(sample);
  }
  return groups;
}

void require_counterparts(const std::map<Facts, SampleSet>& groups,
                          const std::map<Facts, SampleSet>& other_groups) {
  for (const auto& [workload, samples] : groups) {
    if (other_groups.contains(workload)) continue;
    const auto& [other_workload, others] = *other_groups.begin();
    throw InputError(
        fmt::format("unlike workloads: the other side has no run like {}; beside {}, {}",
                    samples[0].file.string(), others[0].file.string(),
                    describe_difference(workload, other_workload)));
  }
}

auto list_samples(const ComparedWorkload& workload) {
  return std::views::join(std::array{std::span(workload.a), std::span(workload.b)});
}

void require_same_start(const ComparedWorkload& workload) {
  const Sample* first = nullptr;
  for (const Sample& sample : list_samples(workload)) {
    if (sample.start_checksum.empty()) continue;
    if (first == nullptr) first = &sample;
    if (sample.start_checksum == first->start_checksum) continue;
    throw InputError(fmt::format("unlike workloads: system.file differs between {} and {}",
                                 sample.file.string(), first->file.string()));
  }
}

/// Empty unless every sample has that time.
std::vector<double> get_times(const SampleSet& side, const std::string& name) {
  std::vector<double> times;
  for (const Sample& sample : side) {
    const Timing* timing = sample.find(name);
    if (timing == nullptr) return {};
    times.push_back(timing->seconds);
  }
  return times;
}

void match_times(ComparedWorkload& workload) {
  std::set<std::string> seen;
  for (const Sample& sample : list_samples(workload)) {
    for (const Timing& timing : sample.timings) {
      const std::string& name = timing.name;
      if (!seen.insert(name).second) continue;
      if (get_times(workload.a, name).empty() || get_times(workload.b, name).empty()) {
        workload.unmatched.push_back(name);
        continue;
      }
      ComparedTime& time = workload.times.emplace_back();
      time.a = *workload.a[0].find(name);
      time.b = *workload.b[0].find(name);
      time.counts = name != to_string(Stage::Host) && name != to_string(Stage::Skipped);
    }
  }
}

/// The A/A control: a side's earlier runs against its later ones. If they differ, its processes
/// were not independent, so the interval is widened by that difference.
void apply_control(const std::vector<double>& times, ComparedTime& time) {
  if (times.size() < 4) return;
  const auto middle = times.begin() + std::ptrdiff_t(times.size() / 2);
  const Change drift =
      estimate_change({times.begin(), middle}, {middle, times.end()}, kControlAlpha);
  const double size = std::abs(drift.estimate);
  time.control = std::max(time.control, size);
  if (size <= drift.margin + 1e-12) return;
  time.control_failed = true;
  time.change.margin += size;
  time.change.detectable += size;
}

Verdict classify_change(const Change& change, double threshold) {
  const double size = std::abs(change.estimate);
  if (size > change.margin && size > threshold) {
    return change.estimate > 0 ? Verdict::Slower : Verdict::Faster;
  }
  return size + change.margin <= threshold ? Verdict::Same : Verdict::Inconclusive;
}

void analyze_time(const ComparedWorkload& workload, double alpha, double threshold,
                  ComparedTime& time) {
  const std::vector<double> a = get_times(workload.a, time.a.name);
  const std::vector<double> b = get_times(workload.b, time.a.name);
  time.a.seconds = compute_geometric_mean(a);
  time.b.seconds = compute_geometric_mean(b);
  time.change = estimate_change(a, b, alpha);
  const Timing* step = workload.a[0].find(kOverall);
  if (a.size() + b.size() == 2 && step != nullptr && a[0] >= kMinShareOfOneRun * step->seconds) {
    time.change.margin = time.change.detectable = std::log(kUnmeasuredNoise);
  }
  apply_control(a, time);
  apply_control(b, time);
  time.change.detectable += std::max(0.0, threshold - time.change.margin);
  time.verdict = classify_change(time.change, threshold);
  if (time.counts && time.has_changed()) time.cause = find_likely_cause(workload, time);
}

/// Whether `member` has one value in all samples of both sides.
bool is_uniform(const ComparedWorkload& workload, auto Sample::* member) {
  const auto matches = [&](const Sample& one) { return one.*member == workload.a[0].*member; };
  return std::ranges::all_of(list_samples(workload), matches);
}

void mark_effects_on_step(ComparedWorkload& workload, double threshold) {
  for (ComparedTime& time : workload.times) time.affects_step = time.counts;
  const ComparedTime& step = workload.times[0];
  if (step.a.name != kOverall) return;  // a probe
  const double min_seconds =
      kMinStepFraction * threshold * std::min(step.a.seconds, step.b.seconds);
  const bool has_same_kernels = is_uniform(workload, &Sample::kernel_set);
  const bool has_same_tuning = is_uniform(workload, &Sample::tuning);
  for (ComparedTime& time : workload.times | std::views::drop(1)) {
    // Tuning moves time between kernels, as from `step` to `list` with a smaller skin.
    const bool is_offset = !has_same_tuning && time.change.estimate * step.change.estimate <= 0;
    time.affects_step &=
        has_same_kernels && !is_offset && std::abs(time.b.seconds - time.a.seconds) >= min_seconds;
  }
}

/// Why the absence of a regression in `workload` is not a pass. Empty if it is one.
std::string find_missing_evidence(const ComparedWorkload& workload, double resolution) {
  std::set<std::filesystem::path> files;
  for (const SampleSet* side : {&workload.a, &workload.b}) {
    const std::vector<double> times = get_times(*side, workload.times[0].a.name);
    if (times.size() > 1 && std::ranges::min(times) == std::ranges::max(times)) {
      return fmt::format("{} and the other records of its side have identical times, like copies",
                         side->front().file.string());
    }
    for (const Sample& sample : *side) {
      if (sample.file.empty() || files.insert(weakly_canonical(sample.file)).second) continue;
      return sample.file.string() + " is on both sides";
    }
  }
  // The overall time of a run includes every kernel. A probe has no such total.
  const bool is_run = workload.times[0].a.name == kOverall;
  if (!is_run && !workload.unmatched.empty()) {
    return fmt::format("\"{:.80}\" is not in every record", workload.unmatched[0]);
  }
  for (const ComparedTime& time : workload.times) {
    if ((is_run && time.a.name != kOverall) || time.change.detectable < std::log1p(resolution)) {
      continue;
    }
    return fmt::format(
        "with {} and {} runs, the minimum detectable effect for \"{:.80}\" is {:.2f}%, and the "
        "resolution is {:g}%; use more repeats, longer runs or a larger --resolution",
        workload.a.size(), workload.b.size(), time.a.name, to_percent(time.change.detectable),
        100 * resolution);
  }
  return "";
}

}  // namespace

bool Comparison::has_failed() const {
  const auto is_regression = [](const ComparedTime& time) {
    return time.affects_step && time.verdict == Verdict::Slower;
  };
  return std::ranges::any_of(workloads, [&](const ComparedWorkload& workload) {
    return workload.hashes_differ || std::ranges::any_of(workload.times, is_regression);
  });
}

Comparison compare(const SampleSet& a, const SampleSet& b, double threshold, int families,
                   double resolution) {
  const auto groups_a = group_by_workload(a, b);
  const auto groups_b = group_by_workload(b, a);
  require_counterparts(groups_a, groups_b);
  require_counterparts(groups_b, groups_a);

  // No change below the threshold gets a verdict, however many samples there are.
  if (resolution <= threshold) resolution += threshold;
  Comparison comparison{threshold, resolution, {}, ""};
  double interval_count = 0;
  for (const auto& [key, samples] : groups_a) {
    ComparedWorkload& workload = comparison.workloads.emplace_back();
    workload.a = samples;
    workload.b = groups_b.at(key);
    workload.label = samples[0].label;
    workload.evidence_a = collect_evidence(workload.a);
    workload.evidence_b = collect_evidence(workload.b);
    require_same_start(workload);
    match_times(workload);
    if (workload.times.empty()) throw InputError("unlike workloads: no time is in every record");
    interval_count += double(families) * double(workload.times.size());
    workload.hashes_differ = !is_uniform(workload, &Sample::fixed_hash);
  }
  for (ComparedWorkload& workload : comparison.workloads) {
    for (ComparedTime& time : workload.times) {
      analyze_time(workload, kAlpha / interval_count, std::log1p(threshold), time);  // Bonferroni
    }
    mark_effects_on_step(workload, threshold);
    if (comparison.missing_evidence.empty()) {
      comparison.missing_evidence = find_missing_evidence(workload, resolution);
    }
  }
  return comparison;
}

Comparison compare_sequentially(const CollectSamples& collect_samples, int min_repeats,
                                int max_repeats, double threshold, double resolution) {
  // One sample per side has no variance, so an analysis of it has no known error rate.
  std::vector<int> repeat_counts{std::min(std::max(min_repeats, 2), max_repeats)};
  while (repeat_counts.back() < max_repeats) {
    repeat_counts.push_back(std::min(2 * repeat_counts.back(), max_repeats));
  }
  const int later_count = int(repeat_counts.size()) - 1;
  for (int index = 0;; ++index) {
    // Alpha spending: the first analysis takes half of kAlpha, and the later ones share the rest.
    const int families = later_count == 0 ? 1 : index == 0 ? 2 : 2 * later_count;
    const auto [a, b] = collect_samples(repeat_counts[index]);
    Comparison comparison = compare(a, b, threshold, families, resolution);
    if (!comparison.is_inconclusive() || index == later_count) return comparison;
  }
}

}  // namespace mdmini::perf
