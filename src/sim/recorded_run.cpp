#include "sim/recorded_run.hpp"

#include <fmt/format.h>

#include <utility>

#include "config/load.hpp"
#include "cpu/backend.hpp"
#include "cuda/backend.hpp"
#include "model/output_schedule.hpp"
#include "record/averages.hpp"
#include "sim/lattice.hpp"

namespace mdmini {
namespace {

bool can_evaluate(const Config& config, std::shared_ptr<const InitialState> start,
                  const Device& device) {
  try {
    Simulation(config, std::move(start), get_backend_factory(device)).measure();
    return true;
  } catch (const UnstableError&) {
    return false;
  }
}

}  // namespace

RecordedRun::RecordedRun(std::filesystem::path output_directory, ExistingResults policy,
                         LogCallback log)
    : resumes_(policy == ExistingResults::Resume),
      log_([this, log = std::move(log)](const std::string& line) {
        log(line);
        record_.notes.push_back(line);
      }),
      directory_(std::move(output_directory)) {
  record_.started = std::time(nullptr);
  // It parses the embedded ptxas log, which is too slow to repeat for each run of a sweep.
  static const std::optional<CudaBuild> kCudaBuild = cuda::describe_build();
  record_.cuda = kCudaBuild;
}

RecordedRun::RecordedRun(const RunRequest& request, LogCallback log)
    : RecordedRun(request.output_directory, request.existing_results, std::move(log)) {
  const Config config = load_config(request.config_file, request.overrides, log_);
  if (request.existing_results == ExistingResults::Refuse) directory_.require_no_results();
  record_.device = choose_device(request.device, log_);
  monitor_.emplace(record_.device);
  read_inputs(config);
}

RecordedRun::RecordedRun(const Config& config, std::filesystem::path output_directory,
                         ExistingResults policy, const SharedDevice& shared, LogCallback log)
    : RecordedRun(std::move(output_directory), policy, std::move(log)) {
  if (policy == ExistingResults::Refuse) directory_.require_no_results();
  record_.device = shared.device;
  record_.device_shared_by = shared.run_count;
  shared_tuning_ = shared.tuning;
  monitor_.emplace(Device{});
  read_inputs(config);
}

void RecordedRun::read_inputs(const Config& config) {
  const bool has_checkpoint = resumes_ && directory_.has(kCheckpointFile);
  // A field leaves an unknown fraction of the lattice sites empty.
  if (const auto& lattice = config.system.lattice; lattice && record_.device.gpu && !config.field) {
    cuda::require_device_memory(record_.device, config, count_lattice_sites(*lattice),
                                lattice->density);
  }
  if (const auto& random = config.system.random; random && record_.device.gpu)
    cuda::require_device_memory(record_.device, config, double(random->count), random->density);
  directory_.require_not_a_result(config.name);
  start_ = std::make_shared<InitialState>(load_start(config, has_checkpoint, log_));
  if (config.get_max_steps() == 0 && !can_evaluate(config, start_, record_.device)) {
    widen_evaluation(config);
  }
  describe_start(config, *start_, record_);
  if (!resumes_) return;

  earlier_ = read_earlier_run(directory_ / kRecordFile, record_, start_->state.get_segment_index());
  const std::vector<Segment>& segments = start_->system.segments;
  if (!has_checkpoint) {
    require_restartable();
    log_(get_path().string() + " has no checkpoint yet, so the run starts from step 0");
  } else if (earlier_ && earlier_->status == to_string(RunStatus::Ok) &&
             earlier_->last_step == record_.first_step &&
             start_->state.get_segment_index() + 1 == segments.size() &&
             OutputSchedule::make(segments, start_->state).last_step == record_.first_step) {
    record_.result.emplace().state_hash = compute_state_hash(start_->state);
  }
}

InitialState RecordedRun::load_start(const Config& config, bool has_checkpoint,
                                     const LogCallback& log) const {
  // A checkpoint does not need the starting file, but must not belong to a different one.
  InputFiles files = read_input_files(
      config, has_checkpoint, [&](const auto& file) { directory_.require_not_a_result(file); });
  InitialState start = has_checkpoint
                           ? prepare_resumed(config, std::move(files),
                                             io::read_checkpoint(directory_ / kCheckpointFile), log)
                           : prepare(config, std::move(files), log);
  start.system.is_evaluation_only = config.get_max_steps() == 0;
  return start;
}

/// Only the CPU in `double` has sums without a bound.
void RecordedRun::widen_evaluation(const Config& config) {
  Config in_double = config;
  in_double.compute.precision = Precision::Double;
  auto wide = std::make_shared<InitialState>(load_start(in_double, false, ignore_log));
  wide->physics = start_->physics;
  if (!can_evaluate(config, wide, cpu::describe())) return;
  log_("evaluating in precision double on the CPU: a force or energy is beyond integer sums");
  start_ = std::move(wide);
  record_.device = cpu::describe();
}

/// With no checkpoint, --resume may rewrite only the files of this same run, interrupted.
void RecordedRun::require_restartable() const {
  const bool was_interrupted =
      earlier_ && earlier_->first_step == 0 &&
      (earlier_->status == "running" || earlier_->status == to_string(RunStatus::Failed));
  if (directory_.results().empty() || (was_interrupted && !earlier_->differing_key)) return;
  throw InputError(fmt::format(
      "{}: holds {} and no {} to resume from; choose another --out, or start again with --force",
      get_path().string(),
      was_interrupted ? "a run with another " + *earlier_->differing_key : "results",
      kCheckpointFile));
}

void RecordedRun::execute(RunListener& listener) {
  listener_ = &listener;
  Simulation simulation(record_.config, start_,
                        shared_tuning_ ? get_backend_factory(record_.device, *shared_tuning_, log_)
                                       : get_backend_factory(record_.device, log_));
  monitor_->wait_until_ready(record_.device);
  directory_.create();

  RunResult result;
  result.last_step = record_.first_step;
  std::exception_ptr failure;
  const auto record_failure_of = [&](const auto& work) {
    try {
      work();
    } catch (const std::exception& error) {
      if (!output_.has_begun() && dynamic_cast<const InputError*>(&error) != nullptr) throw;
      if (!result.error.empty()) return;  // the first failure is the cause
      failure = std::current_exception();
      result.status = RunStatus::Failed;
      result.error = error.what();
      result.state_hash.clear();
    }
  };
  record_failure_of([&] {
    // Results to be replaced stay until the backend has loaded and measured the start.
    if (resumes_ || directory_.results().empty()) get_output();
    record_.startup_seconds = get_seconds_since_start();
    listener.on_begin(get_path());
    result = simulation.run(*this, !shared_tuning_);
    // An unstable start is this run's result, and replaces the earlier ones too.
    if (result.status == RunStatus::Unstable) get_output();
  });
  record_failure_of([&] { output_.sync(); });
  if (output_.has_begun())
    record_failure_of(
        [&] { add_averages(directory_ / kThermoFile, record_.n_particles, result.segments); });
  record_.wall_seconds = get_seconds_since_start();
  record_.result = result;
  if (record_.device.gpu) record_.gpu_state = monitor_->take();
  if (has_opened_output_) record_failure_of([&] { output_.end(record_); });
  if (failure) std::rethrow_exception(failure);
  if (result.status == RunStatus::Unstable) throw UnstableError(result.error);
  if (result.status == RunStatus::Failed) throw MachineError(result.error);
}

RunOutput& RecordedRun::get_output() {
  const std::lock_guard lock(opening_);
  if (!std::exchange(has_opened_output_, true)) {
    resumes_ ? output_.resume(record_, start_->system, start_->state, earlier_, log_)
             : output_.begin(record_, start_->system);
  }
  return output_;
}

void RecordedRun::on_segment(std::size_t index, std::int64_t max_last_step) {
  listener_->on_segment(index, max_last_step_ = max_last_step);
}

void RecordedRun::on_thermo(const Thermo& row) {
  get_output().write_thermo(row);
  listener_->on_thermo(row);
}

void RecordedRun::on_progress(std::int64_t step) {
  monitor_->set_sampling(step < max_last_step_);
  // Frequent frames make many short slices, and the device would idle during each one's writes.
  constexpr double kMinFlushSeconds = 0.02;
  if (since_flush_.get_seconds() >= kMinFlushSeconds) {
    get_output().flush();
    since_flush_.restart();
  }
  listener_->on_progress(step);
}

bool RecordedRun::should_stop() {
  record_.stopped_by = listener_->get_stop_reason().value_or("");
  return !record_.stopped_by.empty();
}

}  // namespace mdmini
