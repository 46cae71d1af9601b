// Device-side control flow, so that the host never synchronizes on a step.
//
// A batch is one CUDA graph: the plan, a list rebuild, a measurement, then a fixed number of steps.
// The plan selects the stages that have work, and the others exit early. A step or pair check that
// finds the lists stale lowers `active_step_count`, so that no later step uses them, and the next
// batch rebuilds.
#pragma once

#include <cstdint>

#include "model/stages.hpp"
#include "physics/minimizer.hpp"
#include "physics/observables.hpp"

namespace mdmini::kernels {

constexpr int kWarp = 32;
constexpr int kMaxBlock = 1024;
constexpr int kMaxBatch = 256;
constexpr int kMaxLaunches = 16 + 6 * kMaxBatch;
/// Holds the steps of two batches, and a warp's worth more.
constexpr int kNoiseRingSize = 1024;
constexpr int kMaxMeasurements = 1024;

/// List sizes: either those allocated, or those that the latest list build required.
struct ListCapacity {
  std::uint32_t max_neighbors;  ///< entries per list; a build reports it only on overflow
  std::uint32_t max_halo_size;  ///< particles staged by one tile
  std::uint32_t halo_warps;     ///< halo entries of all tiles, in units of kWarp
  std::uint32_t item_warps;     ///< work items in units of kWarp, or clusters
};

struct Timers {
  unsigned long long nanoseconds[kStageCount];
  unsigned long long calls[kStageCount];
};

/// The box that forces and moves use.
struct DeviceBox {
  BarostatState barostat;
  union {
    BoxGeometry<Fixed> in_fixed;
    BoxGeometry<Single> in_single;
    BoxGeometry<Double> in_double;
  };

  template <class F>
  MDMINI_HD BoxGeometry<F>& get_geometry() {
    if constexpr (kIsFixed<F>) {
      return in_fixed;
    } else if constexpr (std::is_same_v<F, Single>) {
      return in_single;
    } else {
      return in_double;
    }
  }
};

/// Why no stage runs until the host has responded.
enum class Halt { None, Converged, LeftListedScales, BoxLimit };

struct BatchState {
  // Set by the host.
  std::int64_t loaded_at;
  std::int64_t target;
  std::int64_t next_measurement;
  std::int64_t measure_every;
  std::int64_t next_rescaling;  ///< of the box; it needs a measurement too
  std::int64_t rescale_every;
  ThermostatConstants thermostat_constants;
  BussiNoise* noise_ring;  ///< by step; the plan fills it ahead of the steps
  bool exporting;          ///< a measurement also writes the particles by id

  // Set by the plan.
  std::int64_t step;          ///< at the start of this batch
  int active_step_count;      ///< steps of this batch that run
  int position_buffer_index;  ///< the buffer that holds `step`; each step and each sort flips it
  int velocity_buffer_index;  ///< of velocities and ids; only a sort flips it
  bool rebuild;
  bool measure;
  bool records;           ///< whether the measurement is for the host
  bool rescales;          ///< whether it is for the barostat
  int measurement_count;  ///< completed since the host last downloaded them
  std::int64_t built_at;
  std::int64_t lifetime_sum;  ///< in steps, over the `expired_count` lists that became stale
  std::int64_t expired_count;
  std::int64_t noise_end;  ///< the first step that is not in noise_ring

  // Set by the other kernels.
  int stale;
  std::uint32_t displaced_counts[2];  ///< double buffer, by step_index % 2
  int overflowed;                     ///< no stage runs until the host has grown the lists
  std::uint32_t row_cursor;           ///< the scan's bump allocator
  ListCapacity required;
  unsigned long long instability;  ///< an Instability::code; no stage runs after one
  std::int64_t unstable_at;
  Halt halt;
  /// Under Bussi and MTTK, a step reads the slot of the step before, sums into its own, and clears
  /// the sum of the next. Slot 0 is that of the batch's first step.
  Thermostat thermostats[3];
  DeviceBox boxes[2];  ///< of the batch's first step, and of the later ones
  MinimizerState minimizer;
  MinimizerSums minimizer_sums;
  MinimizerMove minimizer_move;

  Timers timers;

  [[nodiscard]] MDMINI_HD bool can_run() const {
    return overflowed == 0 && instability == Instability::kNone && halt == Halt::None;
  }
};

/// A launch's start time in ns, shifted above five bits that hold its stage + 1. A stage lasts
/// until the next timestamp, so it includes launch latency and the stages add up to the wall time.
using Timestamp = unsigned long long;
constexpr int kTimestampStageBits = 5;

/// Each kernel's first argument.
struct LaunchContext {
  BatchState* batch_state;
  Timestamp* timestamp;
  Stage stage;
};

}  // namespace mdmini::kernels
