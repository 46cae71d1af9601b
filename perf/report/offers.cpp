#include <fmt/ranges.h>

#include <algorithm>

#include "perf/bench/describe.hpp"
#include "perf/report/sections.hpp"

namespace mdmini::perf::report {
namespace {

constexpr const char* kUnit = "M atom-steps/s";

std::string describe_lead(const Submission& best, const Submission& next, const char* precision) {
  const Interval& a = best.result.scores.at(precision);
  const Interval& b = next.result.scores.at(precision);
  if (a.low <= b.high) {
    return fmt::format("{} and {} cannot be told apart", best.name, next.name);
  }
  return fmt::format("{} leads, with {:.3f} times the score of {}", best.name, a.value / b.value,
                     next.name);
}

void add_offer_table(const std::vector<Submission>& offers, Document& out) {
  out.add_table("lllrrr", {"offer", "device", "class", "score (95% interval)", "FP64 score",
                           "nJ per atom-step"});
  for (const auto& [name, result] : offers) {
    const auto& joules = result.find_case(bench::get_large_cases()[0].name())->joules_per_atom_step;
    out.add_row({name, result.get_disclosed("/device/name"), result.run_class,
                 bench::describe(result.scores.at("fixed")),
                 bench::describe(result.scores.at("double")),
                 joules ? format_figure(1e9 * *joules) : ""});
  }
  out.add_line(
      fmt::format("Scores are in {}. Each offer gave the suite's hashes in fixed.", kUnit));
}

/// Offers are comparable if all of these are equal. A GPU and a CPU run different cases.
Strings get_attributes(const bench::Result& result) {
  return {fmt::format("{} suite", to_string(result.length)), "class " + result.run_class,
          "commit " + result.get_disclosed("/build/commit"),
          result.is_gpu() ? "GPU cases" : "CPU cases"};
}

/// Whether the commit identifies the source: it is not "unknown", and has no "-dirty".
bool has_known_source(const bench::Result& result) {
  const std::string commit = result.get_disclosed("/build/commit");
  return !commit.empty() && commit.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string explain_unranked(const Submission& offer, const std::vector<Submission>& offers) {
  if (!has_known_source(offer.result)) {
    return fmt::format("its commit \"{}\" does not identify its source",
                       offer.result.get_disclosed("/build/commit"));
  }
  Strings differences = get_attributes(offer.result);
  std::erase_if(differences, [&](const std::string& attribute) {
    return std::ranges::all_of(offers, [&](const Submission& other) {
      return std::ranges::count(get_attributes(other.result), attribute) > 0;
    });
  });
  return fmt::format("no other offer has the same {}", fmt::join(differences, " and "));
}

Strings find_shared_gpus(const std::vector<Submission>& offers) {
  std::map<std::string, Strings> names_by_uuid;
  for (const auto& [name, result] : offers) {
    if (result.is_gpu()) names_by_uuid[result.get_disclosed("/device/uuid")].push_back(name);
  }
  Strings warnings;
  for (const auto& [uuid, names] : names_by_uuid) {
    if (names.size() < 2) continue;
    warnings.push_back(fmt::format("{} ran on the same GPU, {}", fmt::join(names, " and "), uuid));
  }
  return warnings;
}

Section rank_offers(std::vector<Submission> offers) {
  std::map<std::string, std::string> leads;
  std::map<std::string, Bars> bars{{"fixed", {"Score", kUnit, {}}},
                                   {"double", {"FP64 score", kUnit, {}}}};
  for (const char* precision : {"double", "fixed"}) {
    std::ranges::stable_sort(offers, std::greater(), [&](const Submission& offer) {
      return offer.result.scores.at(precision).value;
    });
    leads[precision] = describe_lead(offers[0], offers[1], precision);
    for (const Submission& offer : offers) {
      const auto& [value, low, high] = offer.result.scores.at(precision);
      bars[precision].bars.push_back({offer.name, 1e-6 * value, 1e-6 * low, 1e-6 * high});
    }
  }

  Section section{fmt::format("{}. In FP64, {}.", leads["fixed"], leads["double"])};
  Document& out = section.body;
  out.add_line(fmt::format("All have: {}.", fmt::join(get_attributes(offers[0].result), ", ")));
  add_offer_table(offers, out);
  out.add(bars["fixed"]);
  out.add(bars["double"]);
  add_curves(offers, out);
  return section;
}

}  // namespace

void add_curves(const std::vector<Submission>& offers, Document& out) {
  std::vector<Plot> plots;
  for (const Submission& offer : offers) {
    for (const bench::Case& bench_case :
         bench::get_cases(offer.result.length, offer.result.is_gpu())) {
      if (offers.size() > 1 && bench_case.kernels != KernelSet::Tiled) continue;
      const std::string title =
          fmt::format("{}, {}", bench_case.workload, to_string(bench_case.precision));
      auto plot = std::ranges::find(plots, title, &Plot::title);
      if (plot == plots.end()) {
        plot = plots.insert(plot, {title, "atoms", kUnit, Plot::Style::Curves, {}});
      }
      const auto index =
          offers.size() > 1 ? &offer - offers.data() : std::size_t(bench_case.kernels);
      plot->series.resize(std::max(plot->series.size(), index + 1));
      Plot::Series& series = plot->series[index];
      series.name = offers.size() > 1       ? offer.name
                    : offer.result.is_gpu() ? to_string(bench_case.kernels)
                                            : "cpu";
      const bench::CaseResult& found = *offer.result.find_case(bench_case.name());
      if (!series.points.empty() && double(found.n_particles) <= series.points.back().x) continue;
      series.points.push_back({double(found.n_particles), 1e-6 * found.atom_steps_per_s});
    }
  }
  for (Plot& plot : plots) {
    if (plot.series[0].points.size() > 1) out.add(std::move(plot));
  }
}

NamedSections make_ranking_sections(const std::vector<Submission>& offers) {
  if (offers.size() < 2) return {};
  std::map<Strings, std::vector<Submission>> groups;
  for (const Submission& offer : offers) groups[get_attributes(offer.result)].push_back(offer);

  NamedSections sections;
  std::vector<Submission> unranked_offers;
  Section unranked;
  for (const auto& [attributes, group] : groups) {
    if (group.size() > 1 && has_known_source(group[0].result)) {
      sections.emplace_back(
          "Offers, " +
              (groups.size() == 1 ? attributes[0] : fmt::to_string(fmt::join(attributes, ", "))),
          rank_offers(group));
      continue;
    }
    for (const Submission& offer : group) {
      unranked_offers.push_back(offer);
      unranked.warnings.push_back(
          fmt::format("{} is not ranked: {}", offer.name, explain_unranked(offer, offers)));
    }
  }
  if (!unranked_offers.empty()) {
    add_offer_table(unranked_offers, unranked.body);
    sections.emplace_back("Unranked offers", unranked);
  }
  std::ranges::copy(find_shared_gpus(offers), std::back_inserter(sections[0].second.warnings));
  return sections;
}

}  // namespace mdmini::perf::report
