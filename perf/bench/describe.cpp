#include "perf/bench/describe.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "perf/compare/compare.hpp"

namespace mdmini::perf::bench {
namespace {

std::string format_millions(double rate) { return format_figure(1e-6 * rate); }

std::string describe(const GpuTelemetry& telemetry) {
  Strings parts;
  for (const auto& [key, pattern] :
       {std::pair{"least_sm_clock_mhz", "SM clock at least {:.0f} MHz"},
        std::pair{"least_memory_clock_mhz", "memory {:.0f} MHz"},
        std::pair{"most_temperature_c", "at most {:.0f} C"}, std::pair{"most_power_w", "{:.0f} W"},
        std::pair{"power_limit_w", "with a limit of {:.0f} W"}}) {
    if (!telemetry.readings.contains(key)) continue;
    parts.push_back(fmt::format(fmt::runtime(pattern), telemetry.readings.at(key)));
  }
  if (parts.empty()) return "no readings from NVML";
  return fmt::format("{}; {}{}", fmt::join(parts, ", "),
                     telemetry.throttle_reasons.empty() ? "not throttled" : "throttled: ",
                     fmt::join(telemetry.throttle_reasons, ", "));
}

void add_rates(const Result& result, Document& out) {
  Document::Row head{"M atom-steps/s"};
  std::vector<Document::Row> rows;
  for (const Case& bench_case : get_cases(result.length, result.is_gpu())) {
    if (bench_case.large) continue;
    const CaseResult& found = *result.find_case(bench_case.name());
    const std::string system = fmt::format("{}, {} atoms", bench_case.workload, found.n_particles);
    if (rows.empty() || rows.back()[0] != system) rows.push_back({system});
    rows.back().push_back(format_millions(found.atom_steps_per_s));
    if (rows.size() > 1) continue;
    head.emplace_back(to_string(bench_case.precision));
    if (result.is_gpu()) head.back() += fmt::format(" {}", to_string(bench_case.kernels));
  }
  out.add(Document::Table{'l' + std::string(head.size() - 1, 'r'), head, rows});

  out.add_table("lrrrr", {"replicated melt", "atoms", "share of memory", "M atom-steps/s",
                          "nJ per atom-step"});
  for (const Case& bench_case : get_large_cases()) {
    const CaseResult& found = *result.find_case(bench_case.name());
    const auto& joules = found.joules_per_atom_step;
    out.add_row({std::string(to_string(bench_case.precision)), std::to_string(found.n_particles),
                 fmt::format("{:.1f}%", 100 * found.memory_share),
                 format_millions(found.atom_steps_per_s),
                 joules ? format_figure(1e9 * *joules) : ""});
  }
}

void add_soak(const Result& result, Document& out) {
  if (result.soak.empty()) return;
  const auto throttled = std::ranges::count_if(result.soak, [](const SoakRound& round) {
    return !round.telemetry.throttle_reasons.empty();
  });
  out.add_line(
      fmt::format("Soak: {} rounds in {:.0f} s, {} of them throttled. Drift in speed: {}. {}",
                  result.soak.size(), result.soak.back().seconds, throttled,
                  result.soak_drift ? perf::describe(*result.soak_drift) : "unknown",
                  result.has_passed() ? "No hash changed." : ""));
  constexpr std::size_t kMaxPoints = 2000;
  std::map<std::string, Plot::Series> series;
  for (std::size_t i = 0; i < result.soak.size(); i += 1 + result.soak.size() / kMaxPoints) {
    const auto& [seconds, rate, telemetry] = result.soak[i];
    series["M atom-steps/s"].points.push_back({seconds / 60, 1e-6 * rate});
    for (const auto& [key, name] : {std::pair{"least_sm_clock_mhz", "least SM clock (MHz)"},
                                    std::pair{"most_temperature_c", "temperature (C)"}}) {
      if (!telemetry.readings.contains(key)) continue;
      series[name].points.push_back({seconds / 60, telemetry.readings.at(key)});
    }
  }
  for (auto& [name, curve] : series) {
    curve.name = name;
    out.add(Plot{"Soak: " + name, "minutes", name, Plot::Style::Lines, {curve}});
  }
}

}  // namespace

std::string describe(const Interval& score) {
  return fmt::format("{} ({} to {})", format_millions(score.value), format_millions(score.low),
                     format_millions(score.high));
}

std::string describe(const SoakRound& round) {
  return fmt::format("soak at {:.0f} s: {} M atom-steps/s; {}", round.seconds,
                     format_millions(round.atom_steps_per_s), describe(round.telemetry));
}

std::string summarize(const Result& result) {
  if (!result.has_passed()) return "VOID: " + result.problems.at(0);
  return fmt::format(
      "PASSED: score {}, FP64 score {}, in M atom-steps/s; suite {}, {}, {}",
      describe(result.scores.at("fixed")), describe(result.scores.at("double")), kSuiteVersion,
      result.run_class,
      result.length == Length::Quick ? "quick: not comparable with the full suite" : "full");
}

std::string summarize(const Fleet& fleet) {
  if (fleet.findings.empty()) {
    return fmt::format(
        "PASSED: all {} ranks {}", fleet.ranks,
        fleet.has_gpu ? "passed every check" : "ran on the CPU, so no GPU was tested");
  }
  return fmt::format("FAILED: {} of {} ranks are slow, wrong or missing",
                     fleet.ranks - fleet.passed_count, fleet.ranks);
}

Document to_document(const Result& result) {
  Document out;
  if (result.has_passed()) add_rates(result, out);
  if (result.is_gpu())
    out.add_line(result.get_disclosed("/device/name") + ": " + describe(result.telemetry) + ".");
  add_soak(result, out);
  for (const std::string& warning : get_warnings(result)) out.add_line("Warning: " + warning);
  for (const std::string& problem : result.problems) out.add_line("Problem: " + problem);
  return out;
}

Document to_document(const Fleet& fleet) {
  Document out;
  for (const std::string& warning : get_warnings(fleet)) out.add_line("Warning: " + warning);
  out.add_table("llll", {"rank", "host", "device", "finding"});
  for (const auto& [first, last, host, device, message] : fleet.findings) {
    out.add_row({first == last ? std::to_string(first) : fmt::format("{} to {}", first, last), host,
                 device, message});
  }
  for (const auto& [model, spreads] : fleet.by_model) {
    std::vector<Plot> plots;
    out.add_table("lrrrr", {model, "ranks", "least", "median (M atom-steps/s)", "most"});
    for (const auto& [metric, spread] : spreads) {
      Plot::Series series{"% from the median", {}};
      std::set<double> rates;
      for (const auto& [rank, rate] : spread.rates) {
        series.points.push_back({double(rank), 100 * (rate / spread.median - 1)});
        rates.insert(rate);
      }
      out.add_row({metric, std::to_string(spread.rates.size()), format_millions(*rates.begin()),
                   format_millions(spread.median), format_millions(*rates.rbegin())});
      plots.push_back({model + ": " + metric, "rank", series.name, Plot::Style::Dots, {series}});
    }
    for (Plot& plot : plots) out.add(std::move(plot));
  }
  return out;
}

Document make_disclosure_table(const Result& result) {
  Document out;
  out.add_table("ll", {"disclosure", "value"});
  for (const auto& part : result.disclosure.items()) {
    if (!part.value().is_object()) {
      out.add_row({part.key(), to_plain_text(part.value())});
      continue;
    }
    Strings entries;
    for (const auto& entry : part.value().items()) {
      entries.push_back(entry.key() + ": " + to_plain_text(entry.value()));
    }
    out.add_row({part.key(), fmt::to_string(fmt::join(entries, "; "))});
  }
  if (!result.disclosure.contains("executable_sha256")) {
    out.add_row({"executable_sha256", "not recorded"});
  }
  if (const auto& overrides = result.overrides) {
    out.add_row({"--set", overrides->empty() ? "none" : *overrides});
  }
  return out;
}

}  // namespace mdmini::perf::bench
