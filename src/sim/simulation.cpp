#include "sim/simulation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "model/output_schedule.hpp"
#include "sim/output_pipeline.hpp"
#include "sim/velocities.hpp"
#include "util/stopwatch.hpp"

namespace mdmini {
namespace {

/// How long a backend steps before the loop looks at progress and signals.
constexpr double kSliceSeconds = 0.05;
/// Above this, the copies of the state in several output jobs would take gigabytes.
constexpr std::size_t kMaxPipelinedParticles = 5'000'000;

Frame to_frame(const StateSnapshot& snapshot, const System& system) {
  Frame frame = to_frame(snapshot.state, system.composition.box, system.dt);
  frame.force = snapshot.force;
  return frame;
}

class RunLoop {
 public:
  RunLoop(const Config& config, const InitialState& start, Backend& backend,
          OutputObserver& observer, RunResult& result, bool tunes)
      : start_(start),
        segments_(config.get_segments()),
        backend_(backend),
        observer_(observer),
        result_(result),
        meter_(result.performance),
        step_(start.state.step),
        tunes_(tunes),
        pipeline_(start.system.size() <= kMaxPipelinedParticles ? 3 : 1) {}

  void execute() {
    for (const auto& [last_step, is_converged] : start_.state.finished_segments) {
      add_segment_result();
      end_segment(last_step, is_converged != 0);
    }
    begin_segment(start_.state);
    while (run_segment()) {
      State state = capture_state();
      begin_next_segment(start_.system, state, [&](const auto& line) { observer_.on_note(line); });
      begin_segment(state);
    }
    wait_for_writer();
    result_.status = is_finished() ? RunStatus::Ok : RunStatus::Stopped;
    meter_.compute_rate(start_.system.size());
  }

  /// Frames and checkpoints from before a failure are still written.
  void wait_for_writer() { pipeline_.wait_until_idle(); }

 private:
  enum class Output { Scheduled, WithRow, EndOfRun };

  [[nodiscard]] std::size_t get_index() const { return result_.segments.size() - 1; }
  [[nodiscard]] bool is_segment_finished() const { return step_ == schedule_.last_step; }
  [[nodiscard]] bool is_finished() const {
    return is_segment_finished() && get_index() + 1 == segments_.size();
  }

  void add_segment_result() {
    const std::int64_t first = result_.segments.empty() ? 0 : result_.segments.back().last_step;
    const Segment& segment = segments_[result_.segments.size()];
    result_.segments.push_back({.name = segment.name,
                                .first_step = first,
                                .last_step = step_,
                                .converged = segment.minimize ? std::optional(false) : std::nullopt,
                                .has_ramp = segment.has_ramp()});
  }

  void end_segment(std::int64_t last_step, bool is_converged) {
    result_.segments.back().last_step = last_step;
    if (segments_[get_index()].minimize) result_.segments.back().converged = is_converged;
  }

  void begin_segment(const State& state) {
    const bool is_first_load = &state == &start_.state;
    wait_for_writer();
    add_segment_result();
    schedule_ = OutputSchedule::make(segments_, state);
    is_converged_ = state.minimizer.is_converged != 0;
    max_last_step_ = schedule_.last_step;
    for (const Segment& later : segments_ | std::views::drop(get_index() + 1))
      max_last_step_ += later.steps;
    observer_.on_segment(get_index(), max_last_step_);

    // A minimization is no guide to the cost of dynamics.
    const bool begins_dynamics =
        !segments_[get_index()].minimize && !std::exchange(has_dynamics_begun_, true);
    if (begins_dynamics && tunes_) {
      const Stopwatch watch;
      backend_.tune(state, max_last_step_ - step_);
      result_.performance.tuning_seconds = watch.get_seconds();
    }
    backend_.load(state);
    if (is_first_load) {
      result_.first_thermo = result_.last_thermo = backend_.measure();
      if (schedule_.has_row(step_)) emit_rows({*result_.first_thermo});
    }
    if (!is_segment_finished()) write_output();
    if (!is_first_load && !begins_dynamics) return;
    meter_.restart_warmup(step_ + get_warmup_steps(max_last_step_ - step_));
    backend_.reset_timers();
    slice_watch_.restart();
    slice_steps_ = 1;
  }

  /// Returns whether another segment is to follow.
  bool run_segment() {
    try {
      while (!is_segment_finished() && !observer_.should_stop()) {
        const std::int64_t from = step_;
        advance();
        if (!is_segment_finished()) write_output(Output::WithRow);
        emit_current_row();
        meter_.add(step_, {step_ - from, slice_watch_.restart()});
        if (step_ == meter_.get_warmup_end()) backend_.reset_timers();
        observer_.on_progress(step_);
      }
    } catch (const BoxLimitError& error) {
      set_step(error.step);
      write_output(Output::EndOfRun);
      throw;
    }
    if (is_segment_finished()) end_segment(step_, is_converged_);
    if (const SegmentResult& segment = result_.segments.back();
        is_segment_finished() && segment.converged == false) {
      observer_.on_note(fmt::format(
          "{} has not converged: after max_steps = {}, a force is still above force_tolerance",
          segment.name, step_ - segment.first_step));
    }
    if (is_segment_finished() && !is_finished()) {
      write_output();
      return true;
    }
    result_.backend = backend_.report();
    if (!is_finished()) result_.last_thermo = backend_.measure();
    write_output(Output::EndOfRun);
    return false;
  }

  void set_step(std::int64_t step) {
    result_.last_step = result_.segments.back().last_step = step_ = step;
  }

  /// Steps to the next frame or checkpoint, or for about one slice of time.
  void advance() {
    const OutputConfig& output = schedule_.output;
    std::int64_t target = std::min(step_ + slice_steps_, schedule_.last_step);
    if (step_ < meter_.get_warmup_end()) target = std::min(target, meter_.get_warmup_end());
    if (output.trajectory) target = std::min(target, schedule_.get_next_frame(step_));
    if (output.checkpoint && output.checkpoint->every)
      target = std::min(target, schedule_.get_next(step_, *output.checkpoint->every));

    std::vector<Thermo> rows;
    const Stopwatch watch;
    const auto steps = double(target - step_);
    try {
      set_step(backend_.advance(target, output.thermo_every, rows));
    } catch (const UnstableError&) {
      emit_rows(rows);
      throw;
    }
    is_converged_ = step_ < target;
    if (is_converged_) schedule_.last_step = step_;
    const double steps_per_slice = std::min(steps * kSliceSeconds / watch.get_seconds(), 1e6);
    slice_steps_ = std::clamp<std::int64_t>(std::int64_t(steps_per_slice), 1, 16 * slice_steps_);
    emit_rows(rows);
  }

  void emit_current_row() {
    if (schedule_.has_row(step_) && last_row_step_ != step_) emit_rows({backend_.measure()});
  }

  void emit_rows(const std::vector<Thermo>& rows) {
    for (const Thermo& row : rows) {
      if (std::exchange(last_row_step_, row.step) == row.step) continue;
      result_.last_thermo = row;
      result_.last_step = result_.segments.back().last_step = std::max(result_.last_step, row.step);
      observer_.on_thermo(row);
    }
  }

  State capture_state() {
    wait_for_writer();
    return backend_.capture(false)().state;
  }

  [[nodiscard]] bool is_checkpoint_due() const {
    const auto& [every, seconds] = *schedule_.output.checkpoint;
    return (every && schedule_.is_due(step_, *every)) || since_checkpoint_.get_seconds() >= seconds;
  }

  /// Submits the frame and checkpoint of this step, if there are any.
  void write_output(Output kind = Output::Scheduled) {
    const bool ends_run = kind == Output::EndOfRun;
    const OutputConfig& output = schedule_.output;
    const bool frame =
        schedule_.has_frame(step_) && std::exchange(last_frame_step_, step_) != step_;
    const bool checkpoint = output.checkpoint && (ends_run || is_checkpoint_due());
    if (!frame && !checkpoint && !ends_run) return;

    pipeline_.wait_until_ready();
    if (checkpoint) since_checkpoint_.restart();
    const auto data = std::make_shared<std::pair<StateSnapshot, Frame>>();
    const auto fetch = [data, download = backend_.capture(frame && output.trajectory->force)] {
      data->first = download();
    };
    // After the capture, which on a GPU has measured too, and before the checkpoint.
    if (kind == Output::WithRow) emit_current_row();
    const auto convert = [=, this] {
      if (frame) data->second = to_frame(data->first, start_.system);
      if (ends_run) result_.state_hash = compute_state_hash(data->first.state);
    };
    const auto write = [=, this] {
      State& state = data->first.state;
      const System& system = start_.system;
      if (ends_run) observer_.on_last_state(state);
      if (frame) observer_.on_frame(std::exchange(data->second, {}));
      if (checkpoint) {
        observer_.on_checkpoint({system.composition, std::move(state), start_.physics,
                                 system.start_key, system.precision});
      }
    };
    pipeline_.submit({fetch, convert, write});
  }

  const InitialState& start_;
  const std::vector<Segment> segments_;
  Backend& backend_;
  OutputObserver& observer_;
  RunResult& result_;
  ThroughputMeter meter_;
  OutputSchedule schedule_;
  std::int64_t step_;
  std::int64_t max_last_step_ = 0;
  std::int64_t last_row_step_ = -1;
  std::int64_t last_frame_step_ = -1;
  std::int64_t slice_steps_ = 1;
  bool tunes_;
  bool has_dynamics_begun_ = false;
  bool is_converged_ = false;
  Stopwatch slice_watch_;
  Stopwatch since_checkpoint_;
  OutputPipeline pipeline_;
};

}  // namespace

Simulation::Simulation(Config config, std::shared_ptr<const InitialState> start,
                       const BackendFactory& make_backend)
    : config_(std::move(config)),
      start_(std::move(start)),
      backend_(make_backend(start_->system, config_.compute)) {}

Backend& Simulation::get_backend() {
  if (!std::exchange(is_loaded_, true)) backend_->load(start_->state);
  return *backend_;
}

Simulation& Simulation::advance_to(std::int64_t step) {
  std::vector<Thermo> no_rows;
  get_backend().advance(step, step + 1, no_rows);
  return *this;
}

Frame Simulation::capture_frame() {
  return to_frame(get_backend().capture(true)(), start_->system);
}

RunResult Simulation::run(OutputObserver& observer, bool tunes) {
  RunResult result;
  result.first_step = result.last_step = start_->state.step;
  RunLoop loop(config_, *start_, *backend_, observer, result, tunes);
  is_loaded_ = true;
  try {
    try {
      loop.execute();
      return result;
    } catch (const UnstableError& error) {
      loop.wait_for_writer();
      result.status = RunStatus::Unstable;
      result.error = error.what();
      result.backend = backend_->report();
    }
  } catch (const MachineError& error) {
    try {
      loop.wait_for_writer();
    } catch (const MachineError&) {  // NOLINT(bugprone-empty-catch): the first failure is the cause
    }
    result.status = RunStatus::Failed;
    result.error = error.what();
  }
  result.state_hash.clear();
  result.performance = {};
  return result;
}

void describe_start(const Config& config, const InitialState& start, RunRecord& record) {
  record.config = config;
  record.physics = start.physics;
  record.n_particles = start.system.size();
  record.precision = start.system.precision;
  record.first_step = start.state.step;
}

}  // namespace mdmini
