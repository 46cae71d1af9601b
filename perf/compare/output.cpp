// A comparison as a document.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "perf/compare/compare.hpp"

namespace mdmini::perf {
namespace {

/// The keys of collect_evidence, in the order of the table.
constexpr std::array kEvidenceKeys{"executable",
                                   "executable SHA-256",
                                   "environment",
                                   "runs",
                                   "device",
                                   "GPU",
                                   "driver",
                                   "code",
                                   "toolkit",
                                   "flags",
                                   "targets",
                                   "host compiler",
                                   "nvcc host compiler",
                                   "commit",
                                   "SM clock",
                                   "throttling",
                                   "kernel set",
                                   "tuning",
                                   "work",
                                   "fixed hash"};

std::string format_percent(double log_ratio) {
  return std::isfinite(log_ratio) ? fmt::format("{:.2f}%", to_percent(log_ratio)) : "-";
}

Facts collect_kernel_facts(const Timing& timing) {
  Facts facts{{"calls", timing.calls > 0 ? std::to_string(timing.calls) : ""}};
  if (const auto& resources = timing.resources) {
    facts["registers"] = std::to_string(resources->registers);
    facts["spills"] =
        resources->spill_store_bytes
            ? fmt::format("{}/{}", *resources->spill_store_bytes, *resources->spill_load_bytes)
            : "?";
    facts["local"] = std::to_string(resources->local_bytes);
    facts["occupancy"] = fmt::format("{:.0f}%", 100 * resources->occupancy);
    facts["instructions"] =
        resources->code_hash.empty() ? "?" : std::to_string(resources->instructions);
  }
  return facts;
}

std::string describe_verdict(const ComparedTime& time) {
  const std::string verdict(to_string(time.verdict));
  if (!time.counts) return verdict + " (not a kernel)";
  return time.has_changed() && !time.affects_step ? verdict + " (not counted)" : verdict;
}

void add_setup(const ComparedWorkload& workload, Document& out) {
  Facts a = workload.evidence_a;
  Facts b = workload.evidence_b;
  for (const char* key : kEvidenceKeys) {
    if (a[key].empty() && b[key].empty()) continue;
    const bool same = a[key] == b[key];
    out.add_row({key, same ? "both" : "A", a[key].empty() ? "none" : a[key]});
    if (!same) out.add_row({"", "B", b[key].empty() ? "none" : b[key]});
  }
}

void add_kernels(const ComparedWorkload& workload, Document& out) {
  out.add_table("lrrrrrrl", {"A -> B", "calls", "registers", "spills (B)", "local (B)", "occupancy",
                             "instructions", "machine code"});
  for (const ComparedTime& time : workload.times) {
    if (!time.counts || (!time.a.resources && !time.b.resources)) continue;
    Facts a = collect_kernel_facts(time.a);
    Facts b = collect_kernel_facts(time.b);
    Document::Row row{time.a.name};
    for (const char* key : {"calls", "registers", "spills", "local", "occupancy", "instructions"}) {
      row.push_back(a[key] == b[key] ? a[key] : a[key] + " -> " + b[key]);
    }
    const auto same = has_same_machine_code(workload, time);
    row.emplace_back(!same ? "unknown" : *same ? "same" : "differs");
    out.add_row(row);
  }
}

void add_remarks(const ComparedWorkload& workload, Document& out) {
  std::map<std::string, std::vector<std::string>> by_cause;
  std::vector<std::string> drifted;
  for (const ComparedTime& time : workload.times) {
    if (!time.cause.empty()) by_cause[time.cause].push_back(time.a.name);
    if (time.control_failed) drifted.push_back(time.a.name);
  }
  for (const auto& [cause, names] : by_cause) {
    out.add_line(fmt::format("Cause for {}: {}.", fmt::join(names, ", "), cause));
  }
  if (!workload.unmatched.empty()) {
    out.add_line(fmt::format("Not in every record: {}.", fmt::join(workload.unmatched, ", ")));
  }
  if (workload.a.size() + workload.b.size() == 2) {
    out.add_line(
        "One run per side gives no variance, so only large changes of the main times get "
        "a verdict. Give directories of repeats, or two executables.");
  } else if (std::max(workload.a.size(), workload.b.size()) < 4) {
    out.add_line("A/A control: not done; it needs four runs on a side.");
  } else {
    out.add_line(drifted.empty()
                     ? "A/A control: each side's earlier and later runs agree."
                     : fmt::format("A/A control: a side's earlier and later runs differ in {}, "
                                   "so those intervals are widened.",
                                   fmt::join(drifted, ", ")));
  }
  if (workload.a[0].number_format != workload.b[0].number_format) {
    out.add_line("The two sides have different versions of the fixed number format.");
  }
}

}  // namespace

Bars::Bar make_change_bar(const std::string& name, const Change& change) {
  return {name, to_percent(change.estimate), to_percent(change.estimate - change.margin),
          to_percent(change.estimate + change.margin)};
}

std::string describe(const Change& change) {
  const Bars::Bar bar = make_change_bar("", change);
  if (!std::isfinite(change.margin)) return fmt::format("{:+.2f}%", bar.value);
  return fmt::format("{:+.2f}% ({:+.2f} to {:+.2f})", bar.value, bar.low, bar.high);
}

Document to_document(const Comparison& comparison) {
  Document out;
  for (const ComparedWorkload& workload : comparison.workloads) {
    out.add_table("lll", {"workload", "", workload.label});
    add_setup(workload, out);
    const bool is_run = workload.a[0].find(kOverall) != nullptr;
    out.add_table("lrrrrrl", {is_run ? "us per step" : "us each", "A", "B", "change (95% interval)",
                              "detectable", "A/A", "verdict"});
    for (const ComparedTime& time : workload.times) {
      out.add_row({time.a.name, fmt::format("{:.3f}", 1e6 * time.a.seconds),
                   fmt::format("{:.3f}", 1e6 * time.b.seconds), describe(time.change),
                   format_percent(time.change.detectable),
                   time.control > 0 ? format_percent(time.control) : "-", describe_verdict(time)});
    }
    add_kernels(workload, out);
    add_remarks(workload, out);
  }
  out.add_line(summarize(comparison));
  return out;
}

std::string summarize(const Comparison& comparison) {
  std::map<Verdict, std::set<std::string>> names;
  double detectable = 0;
  for (const ComparedWorkload& workload : comparison.workloads) {
    if (workload.hashes_differ) return "FAILED: the fixed hashes differ, for " + workload.label;
    for (const ComparedTime& time : workload.times) {
      if (time.verdict == Verdict::Inconclusive ? time.counts : time.affects_step) {
        names[time.verdict].insert(time.a.name);
      }
      if (time.a.name == kOverall) detectable = std::max(detectable, time.change.detectable);
    }
  }
  if (comparison.is_inconclusive()) return "INCONCLUSIVE: " + comparison.missing_evidence;
  std::string line =
      fmt::format("{} past {:g}%", comparison.has_failed() ? "REGRESSION" : "No regression",
                  100 * comparison.threshold);
  for (const Verdict verdict : {Verdict::Slower, Verdict::Faster}) {
    if (names[verdict].empty()) continue;
    line += fmt::format("; {}: {}", to_string(verdict), fmt::join(names[verdict], ", "));
  }
  line += fmt::format("; {} inconclusive", names[Verdict::Inconclusive].size());
  if (detectable > 0) line += "; minimum detectable effect overall: " + format_percent(detectable);
  return line;
}

}  // namespace mdmini::perf
