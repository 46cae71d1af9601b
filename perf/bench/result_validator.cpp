#include "perf/bench/result_validator.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "config/load.hpp"
#include "perf/bench/replicas.hpp"
#include "perf/compare/compare.hpp"

namespace mdmini::perf::bench {
namespace {

// docs/bench.md gives the measured errors beside these.
constexpr double kThermoTolerance = 1e-7;
/// A large box has coarser positions in `fixed` than the small one that gave the reference result.
constexpr double kLargeFixedTolerance = 2e-4;
/// The pressure is a small difference of large sums.
constexpr double kPressureFactor = 10;

void require_equal(const char* key, const auto& actual, const auto& expected) {
  if (actual == expected) return;
  throw InputError(fmt::format("{} is {}, and should be {}", key,
                               dump_compact_json(encode_json(actual)),
                               to_plain_text(encode_json(expected))));
}

void check_config(Json config, const Case& bench_case) {
  // Records from before output.checkpoint had a default omit the key, and wrote no checkpoint.
  config.at("output").emplace("checkpoint", false);
  const Config actual = parse_config(dump_compact_json(config), "config", "", {});
  if (const auto key = find_changed_key(bench_case.make_config(), actual)) {
    throw InputError(fmt::format("it ran with another {:.80} than the suite's", *key));
  }
}

/// The tuning keys of `config.compute` that are not "auto", in the syntax of --set.
std::string get_overrides(const Json& compute) {
  Strings assignments;
  const auto add_assignment = [&](const std::string& key, const Json& value) {
    const std::string text = dump_compact_json(value);
    if (text != R"("auto")") assignments.push_back(fmt::format("compute.{}={}", key, text));
  };
  for (const char* key : {"skin", "threads"}) add_assignment(key, compute.at(key));
  for (const auto& item : compute.at("launch").items()) {
    add_assignment("launch." + item.key(), item.value());
  }
  return fmt::to_string(fmt::join(assignments, " "));
}

void check_work(const StoredRecord& record, const Case& bench_case) {
  require_equal("precision", record.precision, bench_case.precision);
  require_equal("first_step", record.first_step, 0);
  require_equal("last_step", record.result.last_step, bench_case.steps);
  require_equal("versions/number_format", record.number_format, get_answers_number_format());
  // `tiled` falls back to `classic` where tiles do not fit.
  const auto& kernel_set = record.result.backend.kernel_set;
  const bool is_fallback =
      bench_case.kernels == KernelSet::Tiled && kernel_set == KernelSet::Classic;
  if (record.device.gpu && !is_fallback)
    require_equal("backend/kernel_set", kernel_set, bench_case.kernels);
  const auto base_count = std::size_t(get_reference_result(bench_case).n_particles);
  const int doublings = std::clamp(int(std::bit_width(record.n_particles / base_count)) - 1, 1, 30);
  require_equal("n_particles", record.n_particles,
                base_count << (bench_case.large ? doublings : 0));
}

void require_near(const char* name, double actual, double expected, double tolerance) {
  if (std::isnan(actual)) throw InputError(fmt::format("wrong answer: {} is not a number", name));
  if (std::abs(actual - expected) <= tolerance) return;
  throw InputError(fmt::format("wrong answer: {} is {:.9g}, and should be {:.9g} within {:.2g}",
                               name, actual, expected, tolerance));
}

/// A large case has no stored hash, so its soak rounds must reproduce `first_hash`.
void check_answer(const StoredRecord& record, const BenchFields& bench, const Case& bench_case,
                  std::string& first_hash) {
  const ReferenceResult& expected = get_reference_result(bench_case);
  const bool is_fixed = bench_case.precision == Precision::Fixed;
  const auto count = double(record.n_particles);
  if (bench_case.large) {
    require_near("the spread of the replicas", bench.replica_spread.value_or(NAN), 0,
                 is_fixed ? 0 : compute_replica_tolerance(count, bench_case.steps));
  }
  const std::string& hash = record.result.state_hash;
  const std::string& expected_hash = bench_case.large ? first_hash : expected.state_hash;
  if (is_fixed && !expected_hash.empty() && hash != expected_hash) {
    throw InputError(fmt::format("wrong hash: {:.20}, and should be {:.20}", hash, expected_hash));
  }
  const auto& last = record.result.last_thermo;
  if (!last) throw InputError("is malformed: thermo.last is missing");

  const double tolerance = is_fixed && bench_case.large ? kLargeFixedTolerance : kThermoTolerance;
  require_near("potential_energy", last->potential_energy / count, expected.potential_energy,
               tolerance * std::abs(expected.potential_energy));
  require_near("kinetic_energy", last->kinetic_energy / count, expected.kinetic_energy,
               tolerance * std::abs(expected.kinetic_energy));
  require_near("pressure", last->pressure, expected.pressure,
               kPressureFactor * tolerance * std::max(1.0, std::abs(expected.pressure)));
  first_hash = hash;
}

CaseResult make_case_result(const StoredRecord& record, const Case& bench_case, double rate) {
  const auto watts = bench_case.large ? read_mean_power(record) : std::nullopt;
  return {bench_case.name(), std::int64_t(record.n_particles), rate,
          require_positive("backend.memory_bytes", double(record.result.backend.memory_bytes)) /
              require_positive("device.memory_bytes", double(record.device.memory_bytes)),
          watts ? std::optional(*watts / rate) : std::nullopt};
}

}  // namespace

void add_problem(Result& result, const std::string& problem) {
  if (result.problems.size() > kMaxProblems) return;
  result.problems.push_back(result.problems.size() < kMaxProblems ? problem : "and more");
}

ResultValidator::ResultValidator(Result& result) : result_(result) {
  for (const Case& bench_case : get_cases(result.length, result.is_gpu())) {
    entries_.push_back({bench_case, {}, {}, "", {}});
  }
}

void ResultValidator::check_origin(const Json& json, const StoredRecord& record,
                                   const BenchFields& bench) {
  // These are compared as JSON, so that keys unknown to this version must match too.
  const Json& disclosure = result_.disclosure;
  if (find_difference(json.at(kDeviceKey), disclosure.at(kDeviceKey))) {
    throw InputError("it ran on another device than the one disclosed");
  }
  if (const auto difference = find_difference(json.at(kBuildKey), disclosure.at(kBuildKey))) {
    throw InputError(fmt::format("build{:.40} is {:.80}, and the disclosure has {:.80}",
                                 difference->path, difference->left, difference->right));
  }
  if (find_difference(encode_json(bench.run_id), find_json(disclosure, "/run_id"))) {
    throw InputError("bench.run_id differs from the disclosure's: it belongs to another result");
  }
  const std::string overrides = get_overrides(record.config.at("compute"));
  if (!result_.overrides) result_.overrides = overrides;
  if (overrides != result_.overrides) {
    throw InputError(fmt::format(R"(it ran with --set "{:.200}", and others with "{:.200}")",
                                 overrides, *result_.overrides));
  }
  // A short run has one sample, which can recur by chance. With the other times, it cannot.
  const Performance& performance = record.result.performance;
  const auto samples = std::views::transform(performance.samples, &TimeSample::seconds);
  const auto kernels = std::views::transform(record.result.backend.kernels, &KernelTime::total_ms);
  for (const std::string& times :
       {fmt::format("{} {} {}", samples, record.wall_seconds, performance.warmup.seconds),
        fmt::format("{} {}", samples, kernels)}) {
    const auto [first, is_new] = labels_by_times_.emplace(times, bench.get_label());
    if (!is_new) throw InputError("its times are a copy of those of " + first->second);
  }
}

RunTiming ResultValidator::check_record(const Json& json, const BenchFields& bench, Entry& entry) {
  const StoredRecord record = read_record(json);
  const Case& bench_case = entry.bench_case;
  if (record.result.status != RunStatus::Ok) {
    throw InputError(fmt::format("{:.20}: {:.300}", record.status, record.result.error));
  }
  if (const std::string config = dump_compact_json(record.config); config != entry.checked_config) {
    check_config(record.config, bench_case);
    entry.checked_config = config;
  }
  if (!json.at(kStateHashKey).is_string()) throw InputError("state_hash is not a string");
  check_origin(json, record, bench);
  check_work(record, bench_case);
  check_answer(record, bench, bench_case, entry.first_hash);
  RunTiming timing = read_timing(record, bench, bench_case);
  if (entry.result.name.empty())
    entry.result = make_case_result(record, bench_case, timing.atom_steps_per_s);
  if (record.device.gpu && record.result.backend.kernel_set != bench_case.kernels) {
    result_.fallback_cases.insert(bench_case.name());
  }
  result_.telemetry.add(record.gpu_state);
  return timing;
}

void ResultValidator::check_timings() const {
  std::vector<RunTiming> in_execution_order;
  for (const auto& [index, round] : get_schedule(result_.length, result_.is_gpu())) {
    in_execution_order.push_back(entries_[index].timings.at(round));
  }
  check_timeline(parse_utc_time(result_.get_disclosed("/started")), in_execution_order);

  std::vector<std::pair<Case, std::vector<RunTiming>>> scored_cases;
  for (const Entry& entry : entries_) {
    if (entry.bench_case.large) continue;
    const auto timings = std::views::values(entry.timings);
    scored_cases.emplace_back(entry.bench_case, std::vector(timings.begin(), timings.end()));
  }
  check_timed_fraction(scored_cases);
}

std::optional<double> ResultValidator::add(const Json& json) {
  const auto bench = decode_json<BenchFields>(json.at("bench"));
  try {
    return with_json_context(bench.get_label(), [&] {
      const auto entry = std::ranges::find(entries_, bench.case_name,
                                           [](const Entry& e) { return e.bench_case.name(); });
      if (entry == entries_.end() || bench.round < 1) throw InputError("is not in the suite");
      if (bench.round > count_rounds(*entry))
        return check_record(json, bench, *entry).atom_steps_per_s;
      const auto [timing, is_new] = entry->timings.try_emplace(bench.round);
      if (!is_new) throw InputError("has two records");
      timing->second = check_record(json, bench, *entry);
      return timing->second.atom_steps_per_s;
    });
  } catch (const InputError& error) {
    add_problem(result_, error.what());
    return std::nullopt;
  }
}

void ResultValidator::compute_scores() {
  Strings missing;
  for (const Entry& entry : entries_) {
    for (int round = 1; round <= count_rounds(entry); ++round) {
      if (entry.timings.contains(round)) continue;
      missing.push_back(fmt::format("{}, round {}", entry.bench_case.name(), round));
    }
  }
  if (!missing.empty()) {
    add_problem(result_, fmt::format("records missing: {}, first {}", missing.size(), missing[0]));
  }
  if (!result_.problems.empty()) return;
  try {
    check_timings();
  } catch (const InputError& error) {
    return add_problem(result_, error.what());
  }

  std::map<Precision, std::map<std::int64_t, std::vector<double>>> scored;
  for (const Entry& entry : entries_) {
    std::vector<double> rates;
    for (const auto& [round, timing] : entry.timings) {
      rates.push_back(timing.atom_steps_per_s);
      if (!entry.bench_case.large)
        scored[entry.bench_case.precision][round].push_back(rates.back());
    }
    result_.cases.push_back(entry.result);
    result_.cases.back().atom_steps_per_s = compute_geometric_mean(rates);
  }
  for (const auto& [precision, by_round] : scored) {
    std::vector<double> means;
    for (const auto& [round, rates] : by_round) means.push_back(compute_geometric_mean(rates));
    result_.scores[std::string(to_string(precision))] = compute_geometric_mean(means, kAlpha);
  }
}

}  // namespace mdmini::perf::bench
