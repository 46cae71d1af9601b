#include "perf/bench/result.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "perf/compare/compare.hpp"

namespace mdmini::perf {

void map_fields(JsonMapper& mapper, Interval& score) {
  mapper.map("atom_steps_per_s", score.value);
  mapper.map("low", score.low);
  mapper.map("high", score.high);
}

void map_fields(JsonMapper& mapper, Change& drift) {
  mapper.map("log_ratio", drift.estimate);
  mapper.map_optional("margin", drift.margin);
  if (std::isnan(drift.margin)) drift.margin = HUGE_VAL;  // JSON stores infinity as null
}

}  // namespace mdmini::perf

namespace mdmini::perf::bench {

constexpr std::string_view kBenchSchema = "mdmini-bench/1";

enum class SuiteStatus { Running, Ok, Void };
constexpr EnumNames<3> get_enum_names(SuiteStatus /*any*/) { return {"running", "ok", "void"}; }

void map_fields(JsonMapper& mapper, GpuTelemetry& telemetry) {
  mapper.map("readings", telemetry.readings);
  mapper.map("throttle_reasons", telemetry.throttle_reasons);
}

void map_fields(JsonMapper& mapper, Rank& rank) {
  mapper.map("host", rank.host);
  mapper.map("rank", rank.rank);
  mapper.map("ranks", rank.ranks);
}

void map_fields(JsonMapper& mapper, CaseResult& result) {
  mapper.map("name", result.name);
  mapper.map("n_particles", result.n_particles);
  mapper.map("atom_steps_per_s", result.atom_steps_per_s);
  mapper.map("memory_share", result.memory_share);
  mapper.map_if("joules_per_atom_step", result.joules_per_atom_step);
}

void map_fields(JsonMapper& mapper, SoakRound& round) {
  mapper.map("atom_steps_per_s", round.atom_steps_per_s);
  mapper.map("health", round.telemetry);
  mapper.map("seconds", round.seconds);
}

void map_fields(JsonMapper& mapper, Result& result) {
  mapper.map("schema", std::string(kBenchSchema));
  mapper.map("suite", [&](JsonMapper& suite) {
    int version = kSuiteVersion;
    suite.map("version", version);
    if (version != kSuiteVersion) {
      throw InputError(fmt::format("it is of version {} of the suite, and this mdmini has {}",
                                   version, kSuiteVersion));
    }
    suite.map("length", result.length);
  });
  mapper.map("class", result.run_class);
  using enum SuiteStatus;
  SuiteStatus status = result.has_passed() ? Ok : result.finished ? Void : Running;
  mapper.map("status", status);
  mapper.map("problems", result.problems);
  result.finished = status != Running;
  if (status == Void && result.problems.empty()) result.problems = {"its status is void"};
  mapper.map("soak_seconds", result.soak_seconds);
  mapper.map_if(!result.error.empty(), "error", result.error);
  mapper.map_if("overrides", result.overrides);
  mapper.map_if("fleet", result.rank);
  if (result.has_passed()) mapper.map("scores", result.scores);
  mapper.map_if("soak_drift", result.soak_drift);
  mapper.map("health", result.telemetry);
  mapper.map("disclosure", result.disclosure);
  if (result.has_passed()) mapper.map("cases", result.cases);
}

void GpuTelemetry::add(const std::optional<GpuState>& state) {
  if (!state) return;
  GpuTelemetry run{{}, state->throttle_reasons.value_or(std::set<std::string>{})};
  const auto add_reading = [&](const char* name, const auto& range, auto bound) {
    if (range && !std::isnan((*range).*bound)) run.readings[name] = (*range).*bound;
  };
  add_reading("least_sm_clock_mhz", state->sm_clock_mhz, &GpuState::Range::min);
  add_reading("least_memory_clock_mhz", state->memory_clock_mhz, &GpuState::Range::min);
  add_reading("most_temperature_c", state->temperature_c, &GpuState::Range::max);
  add_reading("most_power_w", state->power_w, &GpuState::Range::max);
  add_reading("power_limit_w", state->power_limit_w, &GpuState::Range::min);
  add(run);
}

void GpuTelemetry::add(const GpuTelemetry& other) {
  for (const auto& [name, value] : other.readings) {
    double& extreme = readings.try_emplace(name, value).first->second;
    extreme = name.starts_with("most_") ? std::max(extreme, value) : std::min(extreme, value);
  }
  throttle_reasons.insert(other.throttle_reasons.begin(), other.throttle_reasons.end());
}

std::optional<Change> compute_drift(const std::vector<SoakRound>& rounds) {
  if (rounds.size() < 2) return std::nullopt;
  std::vector<double> first;
  std::vector<double> last;
  for (std::size_t i = 0; i < (rounds.size() + 3) / 4; ++i) {
    first.push_back(rounds[i].atom_steps_per_s);
    last.push_back(rounds[rounds.size() - 1 - i].atom_steps_per_s);
  }
  return estimate_change(first, last, kAlpha);
}

const CaseResult* Result::find_case(const std::string& name) const {
  const auto found = std::ranges::find(cases, name, &CaseResult::name);
  return found == cases.end() ? nullptr : &*found;
}

bool Result::is_soak_complete() const {
  // The runner reads its clock once more after it has written the last round.
  return soak_seconds <= 0 || (soak.size() >= 2 && soak.back().seconds + 1 >= soak_seconds);
}

Strings get_warnings(const Result& result) {
  Strings warnings;
  if (result.run_class == kClasses[0] &&
      result.get_disclosed("/build/commit").ends_with("-dirty")) {
    warnings.emplace_back("its class is baseline, and its source was modified after its commit");
  }
  if (!result.get_disclosed("/environment/LD_PRELOAD").empty()) {
    warnings.emplace_back("LD_PRELOAD was set, and a preloaded library can replace the clock");
  }
  if (const auto& names = result.fallback_cases; !names.empty()) {
    warnings.push_back(fmt::format("the classic kernels ran in {}", fmt::join(names, ", ")));
  }
  if (result.has_passed() && !result.is_soak_complete()) {
    warnings.push_back(fmt::format("the soak ended early, after {:.0f} of {:g} s",
                                   result.soak.empty() ? 0 : result.soak.back().seconds,
                                   result.soak_seconds));
  }
  return warnings;
}

std::string to_json_text(const Result& result) { return dump_json(encode_json(result)); }

Result read_claims(const std::filesystem::path& directory) {
  require_regular_file(directory / kBenchFile);
  return read_json(directory / kBenchFile, [](const Json& json) {
    require_schema(json, kBenchSchema);
    auto result = decode_json<Result>(json);
    if (std::ranges::count(kClasses, result.run_class) == 0) {
      throw InputError(fmt::format("class is {:.40}; expected one of {}", result.run_class,
                                   fmt::join(kClasses, ", ")));
    }
    if (!result.has_passed()) return result;
    for (const char* name : {"fixed", "double"}) require_positive(name, result.scores[name].value);
    for (const CaseResult& claimed : result.cases) {
      require_positive("n_particles", double(claimed.n_particles));
      require_positive("atom_steps_per_s", claimed.atom_steps_per_s);
      require_positive("joules_per_atom_step", claimed.joules_per_atom_step.value_or(1));
    }
    return result;
  });
}

std::string to_json_line(const SoakRound& round) {
  return dump_compact_json(encode_json(round)) + '\n';
}

SoakRound read_soak_round(const Json& json) {
  auto round = decode_json<SoakRound>(json);
  require_positive("seconds", round.seconds);
  require_positive("atom_steps_per_s", round.atom_steps_per_s);
  return round;
}

}  // namespace mdmini::perf::bench
