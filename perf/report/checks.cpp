// The sections for `validate` and `compare`.

#include "perf/compare/compare.hpp"
#include "perf/report/sections.hpp"
#include "record/validation.hpp"

namespace mdmini::perf::report {
namespace {

void add_changes(ComparedWorkload workload, Document& out) {
  Bars bars{workload.label, "% more time in B, with its 95% interval", {}};
  out.add_table("lrrrll",
                {workload.label, "A (us)", "B (us)", "change (95% interval)", "verdict", "cause"});
  for (const ComparedTime& time : workload.times) {
    const std::string& name = time.a.name;
    out.add_row({name, format_figure(1e6 * time.a.seconds), format_figure(1e6 * time.b.seconds),
                 describe(time.change), std::string(to_string(time.verdict)), time.cause});
    // The intervals of the time between kernels are so wide that they would set the plot's scale.
    if (name != "host" && name != "skipped")
      bars.bars.push_back(make_change_bar(name, time.change));
  }
  out.add(bars);

  out.add_table("lll", {"setup", "A", "B"});
  for (const auto& [key, a] : workload.evidence_a) {
    const std::string& b = workload.evidence_b[key];
    if (!a.empty() || !b.empty()) out.add_row({key, a, a == b ? "the same" : b});
  }
}

}  // namespace

Section make_comparison_section(const Json& json) {
  const Comparison comparison = read_comparison(json);
  Section section{json.at("summary")};
  section.require_status(json.at("status"), "ok");
  section.require(!comparison.workloads.empty(), Status::Inconclusive, "no workload was compared");
  for (const ComparedWorkload& workload : comparison.workloads) {
    add_changes(workload, section.body);
    section.require(!workload.hashes_differ, Status::Failed, "the hashes differ");
    section.require(!workload.times.empty(), Status::Inconclusive, "no time was compared");
    for (const ComparedTime& time : workload.times) {
      if (time.a.name != kOverall) continue;
      section.require(time.verdict != Verdict::Slower, Status::Failed, "the step is slower");
      section.require(
          time.change.detectable <= std::log1p(comparison.resolution), Status::Inconclusive,
          fmt::format("its minimum detectable effect exceeds {:g}%", 100 * comparison.resolution));
    }
  }
  return section;
}

Section make_validation_section(const Json& json) {
  using enum validate::Status;
  const auto outcome = decode_json<validate::Outcome>(json);
  Section section{fmt::format("validation on {}: {} passed, {} failed, {} skipped", outcome.device,
                              find_text(json, "/passed"), find_text(json, "/failed"),
                              find_text(json, "/skipped"))};
  section.require_status(json.at("status"), "passed");
  if (const auto* first = outcome.find_first_failure()) {
    section.verdict +=
        fmt::format("; first {}, in the stage {}", first->name, to_string(first->stage));
  }
  std::map<std::string, std::map<validate::Status, int>> counts;
  section.body.add_table("llll", {"failed check", "stage", "kernel", "message"});
  for (const validate::Result& check : outcome.results) {
    counts[check.get_group()][check.status] += 1;
    if (check.status != Failed) continue;
    section.require(false, Status::Failed, check.name + " did not pass");
    section.body.add_row(
        {check.name, std::string(to_string(check.stage)), check.get_kernel_name(), check.message});
  }
  for (const auto status : {Passed, Failed, Skipped}) {
    section.require(json.at(to_string(status)) == outcome.count(status), Status::Failed,
                    fmt::format("it lists {} {} checks", outcome.count(status), to_string(status)));
  }
  section.require(outcome.count(Passed) > 0, Status::Inconclusive, "no check ran");
  section.body.add_table("lrrr", {"checks", "passed", "failed", "skipped"});
  for (auto& [group, count] : counts) {
    section.body.add_row({group, std::to_string(count[Passed]), std::to_string(count[Failed]),
                          std::to_string(count[Skipped])});
  }
  return section;
}

}  // namespace mdmini::perf::report
