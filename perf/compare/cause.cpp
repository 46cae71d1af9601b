// Attributes a time change to the differences between the two sides.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "perf/compare/compare.hpp"

namespace mdmini::perf {
namespace {

/// Joins the distinct values that `get` returns, at most three.
std::string join_distinct(const SampleSet& side,
                          const std::function<std::string(const Sample&)>& get) {
  std::set<std::string> values;
  for (const Sample& sample : side) values.insert(get(sample));
  std::vector<std::string> shown(values.begin(), values.end());
  if (shown.size() > 3) shown = {shown[0], shown[1], shown[2], "others"};
  return fmt::format("{}", fmt::join(shown, " or "));
}

std::optional<double> compute_mean_clock(const SampleSet& side) {
  std::vector<double> clocks;
  for (const Sample& sample : side) {
    if (sample.sm_clock_mhz > 0) clocks.push_back(*sample.sm_clock_mhz);
  }
  return clocks.empty() ? std::nullopt : std::optional(compute_geometric_mean(clocks));
}

/// The differences between the builds that can change machine code.
std::vector<std::string> list_build_changes(Facts& a, Facts& b) {
  const bool gpu = a.contains("toolkit");
  std::vector<std::string> changes;
  for (const auto& [key, what] : {std::pair{gpu ? "toolkit" : "host compiler", "the compiler"},
                                  {"flags", "the compiler's flags"},
                                  {"targets", "the target"},
                                  {"commit", "the source"}}) {
    if (a[key] != b[key]) changes.emplace_back(what);
  }
  return changes;
}

std::string attribute_change(Facts a, Facts b, std::optional<bool> same_code) {
  if (a["device"] != b["device"]) return "another device";
  const std::vector<std::string> changes = list_build_changes(a, b);
  const bool is_one_side_jit = a["code"] != b["code"];
  const bool has_different_code = is_one_side_jit || !same_code.value_or(changes.empty());
  if (a["driver"] != b["driver"]) {
    if (has_different_code) {
      return "cannot tell, since both the code and the driver changed; run A's executable on B's "
             "driver, and compare that with each";
    }
    return same_code            ? "the driver, since the machine code is the same"
           : a["code"] == "jit" ? "the driver, which compiled the same build's PTX on both sides"
                                : "the driver, since the build is the same";
  }
  if (is_one_side_jit) {
    return fmt::format("the compiler: the driver's JIT made {}'s code, and the toolkit the other's",
                       a["code"] == "jit" ? "A" : "B");
  }
  if (!has_different_code) {
    return fmt::format(
        "neither the compiler nor the driver, since the {} and the driver are the same; "
        "look at the host code, the environment and other load",
        same_code ? "machine code" : "recorded build");
  }
  return fmt::format("{}, since the {} differs{}",
                     changes.empty() ? "an edit that is not committed"
                                     : fmt::format("{}", fmt::join(changes, " or ")),
                     same_code ? "machine code" : "build",
                     a["driver"].empty() ? "" : " and the driver is the same");
}

}  // namespace

Facts collect_evidence(const SampleSet& side) {
  Facts facts = side[0].setup;
  facts["runs"] = std::to_string(side.size());
  facts["GPU"] = join_distinct(side, &Sample::gpu_uuid);
  facts["kernel set"] = join_distinct(side, &Sample::kernel_set);
  facts["tuning"] = join_distinct(
      side, [](const Sample& one) { return fmt::format("{}", fmt::join(one.tuning, " ")); });
  facts["work"] = join_distinct(side, &Sample::work);
  facts["fixed hash"] = join_distinct(side, &Sample::fixed_hash);
  if (const auto clock = compute_mean_clock(side))
    facts["SM clock"] = fmt::format("{:.0f} MHz", *clock);
  std::set<std::string> reasons;
  for (const Sample& one : side)
    reasons.insert(one.throttle_reasons.begin(), one.throttle_reasons.end());
  facts["throttling"] = fmt::format("{}", fmt::join(reasons, ", "));
  return facts;
}

std::optional<bool> has_same_machine_code(const ComparedWorkload& workload,
                                          const ComparedTime& time) {
  std::optional<bool> same;
  for (const ComparedTime& one : workload.times) {
    if (!one.a.resources || !one.b.resources || (time.a.resources && &one != &time)) continue;
    if (one.a.resources->code_hash.empty() || one.b.resources->code_hash.empty())
      return std::nullopt;
    same = same.value_or(true) && one.a.resources->code_hash == one.b.resources->code_hash;
  }
  return same;
}

std::string find_likely_cause(const ComparedWorkload& workload, const ComparedTime& time) {
  Facts a = workload.evidence_a;
  Facts b = workload.evidence_b;
  std::string cause = attribute_change(workload.a[0].setup, workload.b[0].setup,
                                       has_same_machine_code(workload, time));
  if (a["device"] != b["device"]) return cause;
  if (a["environment"] != b["environment"]) cause += ". Or --env-a and --env-b, which differ";
  if (a["kernel set"] != b["kernel set"]) cause += ". Or the kernel set, which differs";
  if (a["tuning"] != b["tuning"]) cause += ". Or the tuning, which differs: pin it";
  if (a["GPU"] != b["GPU"]) cause += ". Or the card, which is another of the same model";
  const auto clock_a = compute_mean_clock(workload.a);
  const auto clock_b = compute_mean_clock(workload.b);
  // The clock is a candidate if it explains more than a quarter of the change.
  if (clock_a && clock_b && std::log(*clock_a / *clock_b) / time.change.estimate > 0.25) {
    cause += fmt::format(". Or the SM clock: {} against {}", a["SM clock"], b["SM clock"]);
  }
  const char* slower = time.change.estimate > 0 ? "B" : "A";
  if (const std::string& reasons = (time.change.estimate > 0 ? b : a)["throttling"];
      !reasons.empty()) {
    cause += fmt::format(". {} was throttled ({})", slower, reasons);
  }
  return cause;
}

}  // namespace mdmini::perf
