// Bit-reproducible elementary functions. Those of libm and CUDA differ between platforms in their
// last bits; these use only correctly rounded operations, and are accurate to a few ulp.
#pragma once

#include <bit>
#include <cmath>
#include <limits>

#include "physics/math/strict.hpp"

namespace mdmini::portable {

constexpr double kLn2 = 0.6931471805599453;
constexpr double kPi = 3.141592653589793;

/// std::frexp, for a positive, normal x. On the host that is a call, which no loop vectorizes
/// around.
template <class T>
MDMINI_HD T split_exponent(T x, int& exponent) {
#ifdef __CUDA_ARCH__
  return std::frexp(x, &exponent);
#else
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr int kShift = std::numeric_limits<T>::digits - 1;
  const Bits bits = std::bit_cast<Bits>(x);
  exponent = int(bits >> kShift) - int(std::bit_cast<Bits>(T(0.5)) >> kShift);
  return std::bit_cast<T>(Bits(bits - (Bits(exponent) << kShift)));
#endif
}

/// For a positive, normal x: with x = m 2^e and s = (m - 1) / (m + 1), e ln 2 + 2 atanh s.
template <class Real>
MDMINI_HD Real log(Real x) {
  int exponent = 0;
  Real mantissa = split_exponent(plain(x), exponent);
  if (mantissa < Real(0.7071)) {
    mantissa = mantissa + mantissa;
    --exponent;
  }
  const Real s = (mantissa - Real(1)) / (mantissa + Real(1));
  Real series = 0;
  for (int k = sizeof(Real) == 4 ? 4 : 10; k >= 0; --k) {
    series = mul_add(series, s * s, Real(2.0 / (2 * k + 1)));
  }
  return mul_add(Real(exponent), Real(kLn2), series * s);
}

MDMINI_HD Strict<double> exp(Strict<double> x) {
  using Real = Strict<double>;
  x = std::fmin(std::fmax(x.value, -700.0), 700.0);
  const double twos = std::rint(plain(x * Real(1 / kLn2)));
  constexpr double kLn2Rest = 2.3190468138462996e-17;
  const Real rest = mul_add(Real(twos), Real(-kLn2Rest), mul_add(Real(twos), Real(-kLn2), x));
  Real series = 1;
  for (int k = 14; k >= 1; --k) series = mul_add(series, rest * Real(1.0 / k), Real(1));
  return std::ldexp(series.value, int(twos));
}

template <class Real>
struct Direction {
  Real cos, sin;
};

/// For |angle| <= pi / 4.
template <class Real>
MDMINI_HD Direction<Real> compute_sin_cos(Real angle) {
  const Real square = angle * angle;
  Real cos = 1;
  Real sin = 1;
  for (int k = sizeof(Real) == 4 ? 10 : 16; k >= 2; k -= 2) {
    cos = mul_add(cos, square * Real(-1.0 / (k * (k - 1))), Real(1));
    sin = mul_add(sin, square * Real(-1.0 / (k * (k + 1))), Real(1));
  }
  return {cos, sin * angle};
}

/// For a positive x.
inline double cbrt(double x) {
  const double root = exp(log(Strict<double>(x)) / 3.0).value;
  return root - std::fma(root * root, root, -x) / (3 * root * root);
}

}  // namespace mdmini::portable
