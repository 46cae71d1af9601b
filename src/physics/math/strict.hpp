// Floating point that gives the same bits on every GPU and CPU, whatever the compiler's flags.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "physics/math/vec3.hpp"

#ifdef __FAST_MATH__
#error "`precision: fixed` needs IEEE arithmetic on the host: build without -ffast-math"
#endif

namespace mdmini {

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// A float or double whose every operation is rounded once, to nearest. On a GPU each is one PTX
/// instruction, which --use_fast_math, --ftz and --fmad cannot rewrite. The host relies on
/// -ffp-contract=off. Formulas are written once, for Strict and plain numbers alike.
template <class T>
struct Strict {
  T value;

  Strict() = default;
  MDMINI_HD constexpr Strict(Arithmetic auto plain) : value(T(plain)) {}

#ifdef __CUDA_ARCH__
#define MDMINI_STRICT_OPERATOR(op, ptx)                                           \
  MDMINI_HD friend Strict operator op(Strict a, Strict b) {                       \
    T result;                                                                     \
    if constexpr (std::is_same_v<T, float>) {                                     \
      asm(ptx ".rn.f32 %0, %1, %2;" : "=f"(result) : "f"(a.value), "f"(b.value)); \
    } else {                                                                      \
      asm(ptx ".rn.f64 %0, %1, %2;" : "=d"(result) : "d"(a.value), "d"(b.value)); \
    }                                                                             \
    return result;                                                                \
  }
#else
#define MDMINI_STRICT_OPERATOR(op, ptx) \
  MDMINI_HD friend Strict operator op(Strict a, Strict b) { return a.value op b.value; }
#endif
  MDMINI_STRICT_OPERATOR(+, "add")
  MDMINI_STRICT_OPERATOR(-, "sub")
  MDMINI_STRICT_OPERATOR(*, "mul")
  MDMINI_STRICT_OPERATOR(/, "div")
#undef MDMINI_STRICT_OPERATOR
  MDMINI_HD friend bool operator<(Strict a, Strict b) { return a.value < b.value; }
};

MDMINI_HD float plain(float x) { return x; }
MDMINI_HD double plain(double x) { return x; }
template <class T>
MDMINI_HD T plain(Strict<T> x) {
  return x.value;
}
/// float or double, for a plain or Strict number.
template <class Real>
using Plain = decltype(plain(Real{}));

/// `?:` as a function, which the CPU's vectors overload.
template <class Real>
MDMINI_HD Real replace_if(bool condition, Real value, const auto& other) {
  return condition ? plain(other()) : plain(value);
}

/// a * b + c, rounded once.
template <class Real>
MDMINI_HD Real mul_add(Real a, Real b, Real c) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, Strict<float>>)
    return __fmaf_ieee_rn(a.value, b.value, c.value);
#endif
  return std::fma(plain(a), plain(b), plain(c));
}

template <class Real>
MDMINI_HD Real sqrt_rn(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, Strict<float>>) return __fsqrt_rn(x.value);
#endif
  return std::sqrt(plain(x));
}

/// 1 / x for a squared distance. A GPU's division also handles denormals and infinities, at several
/// times the cost. Strict results are correctly rounded (a test tries every float mantissa); plain
/// ones are within about an ulp.
template <class Real>
MDMINI_HD Real reciprocal(Real x) {
#ifdef __CUDA_ARCH__
  Plain<Real> guess;
  if constexpr (std::is_same_v<Real, Strict<double>>) {
    return __drcp_rn(x.value);
  } else if constexpr (std::is_same_v<Real, double>) {
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
    const double error = fma(-x, guess, 1.0);
    return fma(guess, fma(error, error, error), guess);
  } else {
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(plain(x)));
    if constexpr (std::is_same_v<Real, float>) {
      return guess;
    } else {
      return fmaf(guess, fmaf(-x.value, guess, 1.0F), guess);
    }
  }
#else
  return Real(1) / x;
#endif
}

/// The nearest integer, ties to even. Out of range, the result is meaningless.
template <class Int, class Real>
MDMINI_HD Int round_to(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == 8) {
    return Int(__double2ll_rn(plain(x)));
  } else {
    return sizeof(Int) == 4 ? Int(__float2int_rn(plain(x))) : Int(__float2ll_rn(plain(x)));
  }
#else
  if constexpr (sizeof(Int) == 8 && sizeof(Real) == 8) {
    // AVX2 has no conversion to 64-bit integers. Magic-number rounding of each half vectorizes.
    const auto round = [](double half) {
      return std::bit_cast<std::uint64_t>(half + 0x1.8p52) - std::bit_cast<std::uint64_t>(0x1.8p52);
    };
    const double high = std::rint(plain(x) * 0x1p-32);
    return Int((round(high) << 32) + round(plain(x) - high * 0x1p32));
  } else {
    return Int(std::rint(plain(x)));
  }
#endif
}

template <class Real>
MDMINI_HD Real norm2(Vec3<Real> v) {
  return mul_add(v.z, v.z, mul_add(v.y, v.y, v.x * v.x));
}

/// a * factor + b
template <class Real>
MDMINI_HD Vec3<Real> mul_add(Vec3<Real> a, Real factor, Vec3<Real> b) {
  return {mul_add(a.x, factor, b.x), mul_add(a.y, factor, b.y), mul_add(a.z, factor, b.z)};
}

/// Between float and double, plain or Strict.
template <class To, class From>
MDMINI_HD Vec3<To> convert(Vec3<From> v) {
  return {To(plain(v.x)), To(plain(v.y)), To(plain(v.z))};
}

}  // namespace mdmini
