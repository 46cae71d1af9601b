#include "sim/sweep.hpp"

#include <fmt/ranges.h>
#include <omp.h>
#include <sys/resource.h>

#include <algorithm>
#include <future>

#include "config/load.hpp"
#include "cuda/sharing.hpp"
#include "sim/shared_tuning.hpp"
#include "sim/variation.hpp"
#include "util/host.hpp"
#include "util/stopwatch.hpp"

namespace mdmini {
namespace {

namespace fs = std::filesystem;

/// How many runs fit in the limit on open files.
std::size_t count_runs_by_descriptors() {
  constexpr std::int64_t kPerRun = 6;  // lock, thermo, trajectory, checkpoint, and a pipe
  constexpr std::int64_t kReserved = 8;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  std::error_code ignored;
  const auto open_count = std::distance(fs::directory_iterator("/proc/self/fd", ignored), {});
  const auto available = std::int64_t(std::min<rlim_t>(limit.rlim_cur, INT32_MAX)) - open_count;
  return std::max<std::int64_t>((available - kReserved) / kPerRun, 1);
}

/// Whether `record` is of `config`, apart from integrate.max_seconds.
bool has_same_config(const StoredRecord& record, const Config& config) {
  std::array configs{record.config, parse_json(dump_json(to_json(config)))};
  for (Json& json : configs) {
    if (find_json(json, "/integrate").is_object()) json["integrate"].erase("max_seconds");
  }
  return !find_difference(configs[0], configs[1]);
}

/// Stopped outranks Unstable, so that a script resumes the other runs.
int get_severity(ExitCode code) {
  using enum ExitCode;
  constexpr std::array kOrder{Ok, Unstable, Stopped, BadInput, Machine};
  return int(std::ranges::find(kOrder, code) - kOrder.begin());
}

void with_run_context(const std::string& label, const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    throw InputError(label + ": " + error.what());
  } catch (const MachineError& error) {
    throw MachineError(label + ": " + error.what());
  }
}

}  // namespace

class Sweep::Listener : public RunListener {
 public:
  Listener(Run& run, const SweepCallbacks& callbacks) : run_(run), callbacks_(callbacks) {}

  void on_begin(const fs::path& /*output_directory*/) override {}
  void on_segment(std::size_t /*index*/, std::int64_t max_last_step) override {
    run_.total_steps = max_last_step - run_.first_step;
  }
  void on_progress(std::int64_t step) override { run_.done_steps = step - run_.first_step; }
  std::optional<std::string> get_stop_reason() override {
    return callbacks_.get_stop_reason(run_.config.integrate.max_seconds);
  }

 private:
  Run& run_;
  const SweepCallbacks& callbacks_;
};

Sweep::Sweep(const SweepRequest& request, SweepCallbacks callbacks)
    : callbacks_(std::move(callbacks)),
      directory_(request.output_directory, request.existing_results) {
  load_configs(request);
  cuda::request_work_queues();
  shared_.device = choose_device(request.device, callbacks_.log);
  // Serial, so that one system is in memory at a time.
  for (Run& run : runs_) {
    with_run_context(run.label, [&] { check_run(run, request.existing_results); });
    if (run.is_pending) pending_.push_back(&run);
  }
  // The longest first, so that the device stays full until the end.
  std::ranges::stable_sort(pending_, std::greater{},
                           [](const Run* run) { return run->to_atom_steps(run->total_steps); });
  shared_.run_count = choose_concurrent_count(request.max_concurrent_runs);
}

void Sweep::load_configs(const SweepRequest& request) {
  const std::vector<Strings> combinations = expand_variations(request.variations);
  for (const std::string& assignment : request.overrides) {
    const std::string key = get_assigned_key(assignment);
    if (std::ranges::count(combinations.front(), key, get_assigned_key) > 0)
      throw InputError(key + ": is in both --set and --vary; give only one");
  }
  const std::vector<std::size_t> indices = directory_.assign_runs(combinations);
  const std::string& file = request.config_file;
  std::error_code ignored;
  // Read once, since it may be a pipe. Otherwise load_config finds a built-in config or throws.
  const auto text =
      fs::exists(file, ignored) ? std::optional(read_config_text(file)) : std::nullopt;
  runs_ = std::vector<Run>(combinations.size());
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    Run& run = runs_[i];
    run.index = indices[i];
    run.label = fmt::format("{} ({})", SweepDirectory::get_run_name(run.index),
                            fmt::join(combinations[i], " "));
    Strings overrides = request.overrides;
    overrides.insert(overrides.end(), combinations[i].begin(), combinations[i].end());
    with_run_context(run.label, [&] {
      run.config = text ? parse_config(*text, file, fs::path(file).parent_path(), overrides)
                        : load_config(file, overrides, i == 0 ? callbacks_.log : ignore_log);
      directory_.require_not_a_result(run.config.system.file);
      if (run.config.field) directory_.require_not_a_result(run.config.field->file);
    });
  }
}

void Sweep::check_run(Run& run, ExistingResults policy) {
  const fs::path path = directory_.get_run_path(run.index);
  const bool resumes = policy == ExistingResults::Resume;
  const auto earlier = resumes ? directory_.read_run_record(run.index) : std::nullopt;
  const bool has_checkpoint = resumes && fs::exists(path / kCheckpointFile);
  run.policy = resumes && !OutputDirectory(path).results().empty() ? policy : run.policy;
  // `run --resume` refuses these without a checkpoint, which would block the other runs.
  if (earlier && has_same_config(*earlier, run.config)) {
    const RunStatus status = earlier->result.status;
    if (status == RunStatus::Unstable || (status == RunStatus::Ok && !has_checkpoint)) {
      run.is_pending = false;
      run.exit_code = status == RunStatus::Ok ? ExitCode::Ok : ExitCode::Unstable;
      if (status == RunStatus::Unstable) callbacks_.log(run.label + ": " + earlier->result.error);
      return;
    }
    if (status == RunStatus::Stopped && !has_checkpoint) run.policy = ExistingResults::Replace;
  }
  const RecordedRun checked(run.config, path,
                            policy == ExistingResults::Replace ? policy : run.policy, shared_,
                            ignore_log);
  run.is_pending = !checked.is_finished();
  if (!run.is_pending) run.exit_code = ExitCode::Ok;
  run.particle_count = checked.get_record().n_particles;
  run.first_step = checked.get_record().first_step;
  run.total_steps = run.config.get_max_steps() - run.first_step;
  run.memory = estimate_memory(*checked.get_start(), run.config.compute);
}

std::size_t Sweep::choose_concurrent_count(std::size_t limit) const {
  constexpr double kUsableFraction = 0.8;
  const bool is_gpu = shared_.device.gpu.has_value();
  const double host_bytes = kUsableFraction * double(get_host_memory_bytes());
  const double gpu_bytes = is_gpu ? kUsableFraction * double(cuda::get_free_memory_bytes()) : 0;
  auto count = double(count_runs_by_descriptors());
  for (const Run* run : pending_) {
    const auto [host, backend] = run->memory;
    const double by_device =
        is_gpu ? cuda::kMaxConcurrentRuns
               : double(omp_get_max_threads()) / run->config.compute.threads.value_or(1);
    count = std::min({count, limit > 0 ? double(limit) : by_device,
                      is_gpu ? std::min(host_bytes / host, gpu_bytes / backend)
                             : host_bytes / (host + backend)});
  }
  // The fewest that need no more rounds, so that the last round is not nearly empty.
  const auto divide_up = [](std::size_t a, std::size_t b) { return (a + b - 1) / b; };
  const std::size_t run_count = std::max<std::size_t>(pending_.size(), 1);
  return divide_up(run_count, divide_up(run_count, std::max<std::size_t>(std::size_t(count), 1)));
}

void Sweep::tune() {
  if (!shared_.device.gpu || shared_.run_count == 1) return;
  cuda::enable_sharing();
  double atom_steps = 0;
  for (const Run* run : pending_) atom_steps += run->to_atom_steps(run->total_steps);
  const Run& longest = *pending_.front();
  const auto start = RecordedRun(longest.config, directory_.get_run_path(longest.index),
                                 longest.policy, shared_, ignore_log)
                         .get_start();
  shared_.tuning = tune_for_throughput(longest.config, start, shared_, atom_steps, [&] {
    return callbacks_.get_stop_reason(longest.config.integrate.max_seconds).has_value();
  });
}

SweepResult Sweep::execute() {
  SweepResult result;
  SweepPerformance& performance = result.performance;
  performance.concurrent_runs = shared_.run_count;
  GpuMonitor monitor(shared_.device);
  Stopwatch watch;
  tune();
  monitor.wait_until_ready(shared_.device);
  performance.tuning_seconds = watch.restart();

  monitor.set_sampling(true);
  const int threads_per_run = std::max(1, omp_get_max_threads() / int(shared_.run_count));
  auto workers = std::async(std::launch::async, [&] {
    run_in_parallel(pending_.size(), shared_.run_count, [&](std::size_t i) {
      omp_set_num_threads(threads_per_run);  // for the calling thread only
      execute_run(*pending_[i]);
    });
  });
  while (workers.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    const std::lock_guard lock(callback_mutex_);
    callbacks_.on_progress(get_progress());
  }
  workers.get();
  performance.seconds = watch.get_seconds();
  performance.gpu_state = monitor.take();

  for (const Run& run : runs_) {
    performance.atom_steps += run.to_atom_steps(run.done_steps);
    result.exit_code = std::ranges::max(result.exit_code, run.exit_code, {}, get_severity);
    if (run.exit_code != ExitCode::Ok) ++result.unfinished_run_count;
  }
  result.summary = summarize();
  directory_.end(result.summary, performance);
  return result;
}

void Sweep::execute_run(Run& run) {
  Listener listener(run, callbacks_);
  if (listener.get_stop_reason()) return;
  try {
    cuda::bind_thread(shared_.device);
    RecordedRun recorded(run.config, directory_.get_run_path(run.index), run.policy, shared_,
                         [&](const std::string& line) { log_once(run, line); });
    if (!recorded.is_finished()) recorded.execute(listener);
    if (recorded.get_record().result->status == RunStatus::Ok) run.exit_code = ExitCode::Ok;
  } catch (const std::exception& error) {
    run.exit_code = dynamic_cast<const UnstableError*>(&error) != nullptr ? ExitCode::Unstable
                    : dynamic_cast<const InputError*>(&error) != nullptr  ? ExitCode::BadInput
                                                                          : ExitCode::Machine;
    const std::lock_guard lock(callback_mutex_);
    callbacks_.log(run.label + ": " + error.what());
  }
  run.total_steps = run.done_steps.load();
  ++ended_run_count_;
}

SweepProgress Sweep::get_progress() const {
  double done = 0;
  double total = 0;
  for (const Run* run : pending_) {
    done += run->to_atom_steps(run->done_steps);
    total += run->to_atom_steps(run->total_steps);
  }
  return {ended_run_count_, pending_.size(), done / std::max(total, 1.0)};
}

RunSummary Sweep::summarize() const {
  std::vector<const Run*> requested(directory_.get_run_count());
  for (const Run& run : runs_) requested[run.index] = &run;
  std::vector<NamedRun> rows;
  for (std::size_t index = 0; index < requested.size(); ++index) {
    std::optional<StoredRecord> record = directory_.read_run_record(index);
    if (const Run* run = requested[index]; run != nullptr && !record) {
      record.emplace().config = parse_json(dump_json(to_json(run->config)));
      record->n_particles = run->particle_count;
      record->status = run->exit_code == ExitCode::Stopped ? "pending" : "failed";
    }
    if (record) rows.push_back({SweepDirectory::get_run_name(index), std::move(*record)});
  }
  return summarize_runs(rows);
}

void Sweep::log_once(const Run& run, const std::string& line) {
  const std::lock_guard lock(callback_mutex_);
  if (logged_lines_.insert(line).second) callbacks_.log(run.label + ": " + line);
}

}  // namespace mdmini
