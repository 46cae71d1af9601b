// A system on a backend, and the one run loop.
#pragma once

#include <memory>

#include "record/record.hpp"
#include "sim/prepare.hpp"
#include "sim/throughput.hpp"

namespace mdmini {

/// Receives a run's output. Throw MachineError to fail the run.
///
/// `on_frame`, `on_checkpoint` and `on_last_state` are called on a writer thread while stepping
/// continues, one call at a time and in order of step. Every earlier thermo row and frame is
/// delivered before a checkpoint. The other methods are called on the run's thread.
class OutputObserver {
 public:
  OutputObserver() = default;
  OutputObserver(const OutputObserver&) = delete;
  OutputObserver& operator=(const OutputObserver&) = delete;
  virtual ~OutputObserver() = default;

  /// Before the first output of a segment. `max_last_step` is the run's last step, unless a
  /// minimization converges early.
  virtual void on_segment(std::size_t /*index*/, std::int64_t /*max_last_step*/) {}
  virtual void on_note(const std::string& /*line*/) {}
  virtual void on_thermo(const Thermo& /*row*/) {}
  virtual void on_frame(const Frame& /*frame*/) {}
  virtual void on_checkpoint(const Checkpoint& /*checkpoint*/) {}
  /// The state that the hash is of, unless the run fails.
  virtual void on_last_state(const State& /*state*/) {}
  /// Called some twenty times a second, or after each step if steps are slower than that.
  virtual void on_progress(std::int64_t /*step*/) {}
  /// Polled after each `on_progress`. True ends the run with RunStatus::Stopped.
  virtual bool should_stop() { return false; }
};

using BackendFactory = std::function<std::unique_ptr<Backend>(const System&, const ComputeConfig&)>;

class Simulation {
 public:
  /// `start` is shared, so that several simulations of a large system need only one copy.
  Simulation(Config config, std::shared_ptr<const InitialState> start,
             const BackendFactory& make_backend);
  Simulation(Config config, InitialState start, const BackendFactory& make_backend)
      : Simulation(std::move(config), std::make_shared<const InitialState>(std::move(start)),
                   make_backend) {}

  [[nodiscard]] const Config& get_config() const { return config_; }
  [[nodiscard]] const InitialState& get_start() const { return *start_; }
  /// The first call loads the initial state.
  Backend& get_backend();

  /// Steps in the initial segment, with no output and no tuning. Throws UnstableError.
  Simulation& advance_to(std::int64_t step);
  Thermo measure() { return get_backend().measure(); }
  State capture_state() { return get_backend().capture(false)().state; }
  /// The current state in the user's units, with forces.
  Frame capture_frame();

  /// Runs from the initial state to the end of the last segment, with each segment's
  /// OutputSchedule. If `tunes`, the backend is tuned once, at the first segment with dynamics. An
  /// instability or a MachineError is returned as the result's status, not thrown.
  RunResult run(OutputObserver& observer, bool tunes = true);

 private:
  Config config_;
  std::shared_ptr<const InitialState> start_;
  std::unique_ptr<Backend> backend_;
  bool is_loaded_ = false;
};

/// Fills in what a record says about a run before its first step.
void describe_start(const Config& config, const InitialState& start, RunRecord& record);

}  // namespace mdmini
