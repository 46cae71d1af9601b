// The list build's distance test as a product of half-precision vectors, and its error bound.
//
// For an own particle a and a staged particle b, a tensor core computes
//
//   D = -2 p.b + |b|^2 + (|p|^2 - rho^2 - slack),    with p = half(a) and rho = R + |a - p|,
//
// and lists b if D < 0. Each of b and |b|^2 is the sum of two halves, and the last term is a float.
// If |a - b| <= R, then |p - b| <= rho, so D <= -slack in exact arithmetic. With S = |p| + rho,
// which bounds |a| and |b|, and u = 2^-24, rounding adds at most:
//
//   24 u S^2   for a, b and a - p, each within 4 u S of its value, in |p - b|^2 - rho^2
//   15 u S^2   for |b|^2 as a float (3), and for splitting it (4) and b (8) into two halves
//    8 u S^2   for the last term
//   65 u S^2   for eight additions. PTX guarantees exact products and sums of at least single
//              precision, in any order and rounding mode: 2 u of the terms' magnitudes, 4 S^2
//   2^-14 (5.2 S + 1)   if subnormal halves are flushed to zero, which PTX leaves open
//
// The slack exceeds their sum, so D < 0 and no pair is missed. Sums in half precision would be
// faster, but PTX guarantees too little of them.
#pragma once

#include <cuda_fp16.h>

#include <cmath>

#include "physics/math/vec3.hpp"

namespace mdmini::kernels {

/// Up to this coordinate, a squared norm fits a half.
constexpr float kMaxTestCoordinate = 147;

/// Exceeds the rounding error of a squared distance between points within `norm` of the origin.
MDMINI_HD float get_distance_slack(float norm) {
  return 0x1p-16F * norm * norm + 0x1p-11F * (norm + 1);
}

/// A column of the right operand: (x, y, z, |b|^2) rounded to halves, then the four residuals.
struct alignas(16) SplitPosition {
  __half2 high_xy, high_zn, low_xy, low_zn;
};

MDMINI_HD SplitPosition split_position(Vec3<float> at, float norm_sq) {
  const __half2 xy = __floats2half2_rn(at.x, at.y);
  const __half2 zn = __floats2half2_rn(at.z, norm_sq);
  return {xy, zn, __floats2half2_rn(at.x - __low2float(xy), at.y - __high2float(xy)),
          __floats2half2_rn(at.z - __low2float(zn), norm_sq - __high2float(zn))};
}

/// A row of the left operand, (xy, z1, xy, z1), and the initial value of its sums.
struct DistanceProbe {
  __half2 xy, z1;
  float offset;
};

MDMINI_HD DistanceProbe make_probe(const SplitPosition& own, float radius) {
  const auto unpack = [](const __half2& xy, const __half2& zn) {
    return Vec3<float>{__low2float(xy), __high2float(xy), __low2float(zn)};
  };
  const auto square = [](Vec3<float> v) { return v.x * v.x + v.y * v.y + v.z * v.z; };
  const Vec3<float> p = unpack(own.high_xy, own.high_zn);
  const float rho = radius + std::sqrt(square(unpack(own.low_xy, own.low_zn)));
  return {__floats2half2_rn(-2 * p.x, -2 * p.y), __floats2half2_rn(-2 * p.z, 1),
          square(p) - rho * rho - get_distance_slack(std::sqrt(square(p)) + rho)};
}

}  // namespace mdmini::kernels
