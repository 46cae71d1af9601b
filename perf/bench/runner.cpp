#include "perf/bench/runner.hpp"

#include "perf/bench/describe.hpp"
#include "perf/bench/disclosure.hpp"
#include "perf/bench/replicas.hpp"
#include "perf/bench/result_validator.hpp"
#include "perf/bench/verify.hpp"
#include "util/file.hpp"
#include "util/stopwatch.hpp"

namespace mdmini::perf::bench {
namespace {

namespace fs = std::filesystem;

/// A smaller case takes milliseconds, and an NVML call would perturb its timing.
constexpr std::size_t kMinMonitoredParticles = 100'000;

/// Runs the cases and appends their records. It observes each run, to sample the GPU.
struct SuiteRunner : OutputObserver {
  SuiteRunner(Result& suite_result, const Strings& overrides, const RunnerHooks& runner_hooks,
              OutputFile& records_file)
      : result(suite_result), tuning(overrides), hooks(runner_hooks), records(records_file) {}

  void run_rounds() {
    cases = get_cases(result.length, result.is_gpu());
    validator.emplace(result);
    double progress = 0;
    for (const auto& [index, round] : get_schedule(result.length, result.is_gpu())) {
      if (const auto reason = hooks.get_stop_reason()) throw MachineError("stopped by " + *reason);
      hooks.progress(progress / double(cases.size()), "");
      run_case(cases[index], round);
      progress += cases[index].large ? 1 : 1.0 / round_count;
    }
  }

  void run_soak(OutputFile& soak_file) {
    const Stopwatch stopwatch;
    for (int round = 1; round <= 2 || stopwatch.get_seconds() < result.soak_seconds; ++round) {
      SoakRound summary;
      std::vector<double> rates;
      for (const Case& bench_case : cases) {
        if (hooks.get_stop_reason() || result.problems.size() > kMaxProblems) return;
        hooks.progress(std::min(1.0, stopwatch.get_seconds() / result.soak_seconds), "");
        if (const auto rate = run_case(bench_case, round_count + round, &summary.telemetry))
          rates.push_back(*rate);
      }
      if (rates.size() < cases.size()) continue;
      summary.seconds = stopwatch.get_seconds();
      summary.atom_steps_per_s = compute_geometric_mean(rates);
      soak_file.append(to_json_line(summary));
      result.soak.push_back(summary);
      hooks.progress(std::min(1.0, summary.seconds / result.soak_seconds), describe(summary));
    }
  }

  /// Returns the rate if the run is valid. In a soak, only an invalid run's record is written.
  std::optional<double> run_case(const Case& bench_case, int round,
                                 GpuTelemetry* telemetry = nullptr) {
    bench = {bench_case.name(), round, result.get_disclosed("/run_id"), 0, NAN, {}};
    StoredRecord record = simulate_case(bench_case);
    record.build = decode_json<BuildDescription>(result.disclosure.at(kBuildKey));
    if (record.result.status == RunStatus::Ok) {
      bench.other_seconds = compute_other_seconds(record);
      try {
        read_mean_power(record);
      } catch (const InputError& error) {  // a faulty sensor voids the energy, and not the score
        record.gpu_state->seconds = 0;
        record.notes.push_back(std::string("energy omitted: ") + error.what());
      }
    }
    const std::string line = dump_compact_json(encode_json([&](JsonMapper& mapper) {
      map_fields(mapper, record);
      mapper.map("bench", bench);
    }));
    const auto rate = validator->add(parse_json(line));  // as `verify` will read it
    if (round <= round_count || !rate) records.append(line + '\n');
    if (telemetry != nullptr) telemetry->add(record.gpu_state);
    if (record.result.status == RunStatus::Failed) throw MachineError(record.result.error);
    return rate;
  }

  StoredRecord simulate_case(const Case& bench_case) {
    const double start_seconds = suite_stopwatch.get_seconds();
    const Stopwatch stopwatch;
    current_case = &bench_case;
    RunRecord record;
    record.started = start_time + std::time_t(start_seconds);
    record.device = device;
    // The kernel sets of a system run consecutively, and share its initial state.
    if (bench_case.kernels == KernelSet::Tiled) {
      start = {};
      start = std::make_shared<InitialState>(bench_case.make_start(doubling_count));
    }
    describe_start(bench_case.make_config(tuning), *start, record);
    Simulation simulation(record.config, start, hooks.get_backend_factory(device));
    record.startup_seconds = stopwatch.get_seconds();
    record.result = simulation.run(*this);
    record.gpu_state = monitor->take();
    record.wall_seconds = stopwatch.get_seconds();
    bench.idle_seconds = start_seconds - previous_end_seconds;
    previous_end_seconds = start_seconds + record.wall_seconds;
    return to_stored_record(record);
  }

  void on_progress(std::int64_t step) override {
    monitor->set_sampling(start->system.size() >= kMinMonitoredParticles &&
                          step < current_case->steps);
  }
  void on_last_state(const State& state) override {
    if (!current_case->large) return;
    const auto replica_size = std::size_t(get_reference_result(*current_case).n_particles);
    bench.replica_spread = compute_replica_spread(state, replica_size);
  }

  Result& result;
  const Strings& tuning;
  const RunnerHooks& hooks;
  OutputFile& records;
  /// Timestamps add the steady clock to this, so that an adjustment of the system clock cannot make
  /// the records contradict each other.
  std::time_t start_time = std::time(nullptr);
  Stopwatch suite_stopwatch;
  double previous_end_seconds = 0;  ///< on suite_stopwatch
  int round_count = get_round_count(result.length);
  int doubling_count = 0;
  Device device;
  std::optional<GpuMonitor> monitor;
  std::optional<ResultValidator> validator;
  std::vector<Case> cases;
  const Case* current_case = nullptr;
  BenchFields bench;  ///< of current_case
  std::shared_ptr<const InitialState> start;
};

}  // namespace

void require_only_tuning(const Strings& overrides) {
  for (const Case& bench_case : get_cases(Length::Quick, true)) {
    if (const auto key =
            find_changed_key(bench_case.make_config(), bench_case.make_config(overrides))) {
      throw InputError(
          fmt::format("--set: {} is frozen. The suite takes only compute.skin, compute.launch and "
                      "compute.threads",
                      *key));
    }
  }
}

Result run_suite(const Setup& setup, const Strings& tuning, const fs::path& directory,
                 const RunnerHooks& hooks) {
  Result result;
  static_cast<Setup&>(result) = setup;
  OutputFile records(directory / kRecordsFile, OutputFile::Mode::New);
  SuiteRunner runner(result, tuning, hooks, records);
  result.disclosure["started"] = format_utc_time(runner.start_time);
  const auto save = [&] { write_text(directory / kBenchFile, to_json_text(result)); };
  save();
  records.publish();
  std::optional<OutputFile> soak;
  if (setup.soak_seconds > 0) soak.emplace(directory / kSoakFile, OutputFile::Mode::New).publish();
  try {
    runner.device = hooks.open_device();
    runner.monitor.emplace(runner.device).wait_until_ready(runner.device);
    runner.doubling_count = get_doubling_count(runner.device, result.length);
    result.disclosure[kDeviceKey] = mdmini::to_json(runner.device);
    save();
    runner.run_rounds();
    if (soak) runner.run_soak(*soak);
    runner.validator->compute_scores();
  } catch (const std::exception& error) {
    result.error = redact_paths(error.what());
    result.problems.insert(result.problems.begin(), result.error);
  }
  result.soak_drift = compute_drift(result.soak);
  result.finished = true;
  save();
  write_text(directory / kManifestFile, make_manifest(directory));
  return result;
}

}  // namespace mdmini::perf::bench
