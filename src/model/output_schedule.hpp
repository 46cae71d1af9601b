#pragma once

#include <bit>

#include "model/config.hpp"
#include "model/state.hpp"

namespace mdmini {

/// The steps of one segment that have output: multiples of an interval, counted from the segment's
/// first step, and its last step.
struct OutputSchedule {
  OutputConfig output;
  std::int64_t first_step = 0;
  std::int64_t last_step = 0;  ///< a minimization lowers it when it converges
  bool has_first_row = true;   ///< false if that row belongs to the segment before

  static OutputSchedule make(const std::vector<Segment>& segments, const State& state) {
    const Segment& segment = segments[state.get_segment_index()];
    const std::int64_t first = state.get_segment_start();
    return {segment.output, first,
            state.minimizer.is_converged != 0 ? state.step : first + segment.steps,
            state.get_segment_index() == 0};
  }

  /// The first multiple of `every` after `step`.
  [[nodiscard]] std::int64_t get_next(std::int64_t step, std::int64_t every) const {
    return std::min(step + every - (step - first_step) % every, last_step);
  }
  /// Only with a trajectory.
  [[nodiscard]] std::int64_t get_next_frame(std::int64_t step) const {
    const std::int64_t block_end = get_next(step, output.trajectory->every);
    if (output.trajectory->spacing == TrajectorySpacing::Linear) return block_end;
    const std::int64_t offset = (step - first_step) % output.trajectory->every;
    return std::min(block_end,
                    step - offset + std::int64_t(std::bit_ceil(std::uint64_t(offset + 1))));
  }

  [[nodiscard]] bool is_due(std::int64_t step, std::int64_t every) const {
    return (step - first_step) % every == 0 || step == last_step;
  }
  [[nodiscard]] bool has_row(std::int64_t step) const {
    return step == first_step ? has_first_row : is_due(step, output.thermo_every);
  }
  [[nodiscard]] bool has_frame(std::int64_t step) const {
    return output.trajectory && (step == first_step || get_next_frame(step - 1) == step);
  }
};

}  // namespace mdmini
