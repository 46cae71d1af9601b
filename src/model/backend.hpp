// The interface of a device. Its operations span many steps, so that a backend can fuse and batch.
#pragma once

#include <functional>
#include <memory>

#include "model/neighbor_list_snapshot.hpp"
#include "model/record.hpp"
#include "model/state.hpp"
#include "model/system.hpp"
#include "model/thermo.hpp"

namespace mdmini {

/// Receives a note for the user, such as a change of kernel set.
using LogCallback = std::function<void(const std::string&)>;
inline void ignore_log(const std::string& /*line*/) {}

struct StateSnapshot {
  State state;
  std::vector<Vec3d> force;  ///< in the user's units; empty unless asked for
};

/// A barostat's next rescaling, at `step`, would leave BarostatConstants::limits.
struct BoxLimitError : UnstableError {
  BoxLimitError(const std::string& message, std::int64_t when)
      : UnstableError(message), step(when) {}
  std::int64_t step;
};

/// Any call may throw UnstableError or MachineError.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Replaces the state, and selects its segment.
  virtual void load(const State& state) = 0;

  /// Autotunes the settings that the user left open, for a run of `steps` from `state`. The state
  /// must be loaded again afterwards.
  virtual void tune(const State& state, std::int64_t steps) = 0;

  /// Steps up to `target`, and returns the step reached, which is lower only if a minimization has
  /// converged. Appends a row for each multiple of `thermo_every` steps of the segment after the
  /// current step and before `target`; rows before an error are appended too. After a
  /// BoxLimitError, the state is still valid.
  virtual std::int64_t advance(std::int64_t target, std::int64_t thermo_every,
                               std::vector<Thermo>& rows) = 0;

  virtual Thermo measure() = 0;

  /// Takes a snapshot on the device. The returned function downloads it, once, on any thread and
  /// while stepping continues. It must return before the next capture or load.
  virtual std::function<StateSnapshot()> capture(bool with_force) = 0;

  /// The cells and lists that forces at the current step are computed from.
  virtual NeighborListSnapshot download_neighbor_list() = 0;

  virtual void reset_timers() = 0;
  virtual BackendReport report() = 0;
};

}  // namespace mdmini
