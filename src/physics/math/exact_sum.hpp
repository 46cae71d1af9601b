#pragma once

#include <cstdint>

#include "physics/math/strict.hpp"

namespace mdmini {

/// A sum over particles that does not depend on its order: high * 2^-12 + low * 2^-44. Each limb
/// is summed by itself, so atomic additions need no carry. It holds totals up to 2^51.
struct ExactSum {
  std::int64_t high;
  std::int64_t low;

  MDMINI_HD static ExactSum from_double(double term) {
    const double scaled = term * 0x1p12;  // every operation here is exact
    const double whole = std::rint(scaled);
    return {round_to<std::int64_t>(whole), round_to<std::int64_t>((scaled - whole) * 0x1p32)};
  }

  MDMINI_HD void operator+=(ExactSum other) {
    high = std::int64_t(std::uint64_t(high) + std::uint64_t(other.high));
    low = std::int64_t(std::uint64_t(low) + std::uint64_t(other.low));
  }

  /// The canonical representation, with 0 <= low < 2^32.
  [[nodiscard]] MDMINI_HD ExactSum normalize() const {
    return {high + (low >> 32), low & 0xffffffff};
  }

  [[nodiscard]] MDMINI_HD double value() const {
    const ExactSum sum = normalize();
    return std::fma(double(sum.low), 0x1p-44, double(sum.high) * 0x1p-12);
  }
};

}  // namespace mdmini
