#pragma once

#include <cstdint>

#include "physics/math/strict.hpp"

namespace mdmini {

/// A set point that is linear in the step over one segment, and constant after it.
struct Ramp {
  double first;
  double increment;  ///< per step
  std::int64_t first_step;
  std::int64_t step_count;

  [[nodiscard]] MDMINI_HD double get_value(std::int64_t step) const {
    const std::int64_t elapsed = step - first_step;
    return std::fma(increment, double(elapsed < step_count ? elapsed : step_count), first);
  }
};

}  // namespace mdmini
