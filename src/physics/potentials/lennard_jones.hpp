// U(r) = 4 epsilon [(sigma / r)^12 - (sigma / r)^6] for r < r_cut, optionally with XPLOR smoothing
// or a shifted force.
#pragma once

#include <concepts>
#include <utility>

#include "physics/math/portable_math.hpp"

namespace mdmini {

template <class Real>
struct PairTerms {
  Real force_div_r;  ///< (dU/dr) / r; times the vector to the other particle, it is the force
  Real energy;       ///< not shifted
};

/// What backends and ReducedSystem require of a pair potential. It has exactly four coefficients,
/// which the CPU loads as one record.
template <class Evaluator, class Real>
concept PairEvaluator =
    sizeof(Evaluator) == 4 * sizeof(Real) && requires(Evaluator pair, Real r2, double x) {
      { Evaluator::make(x, x, x, x) } -> std::same_as<Evaluator>;
      { pair.template evaluate<true>(r2) } -> std::same_as<PairTerms<Real>>;
      { Evaluator::get_strong_force_range(x, x, x, x, x) } -> std::same_as<double>;
      { Evaluator::compute_tail(x, x, x, x, x, x) } -> std::same_as<std::pair<double, double>>;
      r2 < pair.r_cut2;
    };

template <class Real>
struct alignas(16) LennardJones {
  Real repulsion;   ///< -48 epsilon sigma^12
  Real attraction;  ///< 24 epsilon sigma^6
  Real r_cut2;      ///< 0 for a pair that does not interact
  Real smoothing;   ///< XPLOR: 1 / (r_cut^2 - r_on^2). Shifted force: -r_cut^-13. Otherwise 0

  static LennardJones make(double epsilon, double sigma, double r_cut, double smoothing) {
    const double sigma6 = cube(sigma) * cube(sigma);
    return {Real(-48 * epsilon * sigma6 * sigma6), Real(24 * epsilon * sigma6), Real(r_cut * r_cut),
            Real(smoothing)};
  }

  static double get_force_shift_smoothing(double r_cut) {
    return -1 / (cube(cube(r_cut) * r_cut) * r_cut);
  }

  /// For a squared distance r2 < r_cut2. The compiler drops the term that a caller does not use.
  template <bool kMaySmooth, bool kMayShiftForce = kMaySmooth>
  [[nodiscard]] MDMINI_HD PairTerms<Real> evaluate(Real r2) const {
    const Real inverse2 = reciprocal(r2);
    const Real inverse4 = inverse2 * inverse2;
    const Real inverse6 = inverse4 * inverse2;
    const Real force_div_r = mul_add(repulsion, inverse6, attraction) * (inverse4 * inverse4);
    const Real energy =
        mul_add(repulsion, inverse6, attraction + attraction) * (inverse6 * Real(-1.0 / 12));
    PairTerms<Real> terms{force_div_r, energy};
    if constexpr (kMaySmooth) {
      // XPLOR multiplies U by S = t^2 (3 - 2t), where t falls from 1 at r_on to 0 at r_cut.
      const Real t = (r_cut2 - r2) * smoothing;
      const Real s = (t * t) * mul_add(t, Real(-2), Real(3));
      const Real ds_div_r = (t * smoothing) * mul_add(t, Real(12), Real(-12));
      const auto smoothed = (Real(0) < t) & (t < Real(1));
      terms = {replace_if(smoothed, force_div_r,
                          [&] { return mul_add(force_div_r, s, energy * ds_div_r); }),
               replace_if(smoothed, energy, [&] { return energy * s; })};
    }
    if constexpr (kMayShiftForce) {
      // Subtracts r U'(r_cut) from U.
      const auto get_term_div_r2 = [&] {
        return mul_add(attraction, r_cut2 * r_cut2 * r_cut2, repulsion) * smoothing *
               sqrt_rn(inverse2);
      };
      if constexpr (!kMaySmooth) {  // then `smoothing` is never positive
        return {force_div_r + get_term_div_r2(), mul_add(get_term_div_r2(), r2, energy)};
      } else {
        const auto is_shifted = smoothing < Real(0);
        terms = {replace_if(is_shifted, terms.force_div_r,
                            [&] { return force_div_r + get_term_div_r2(); }),
                 replace_if(is_shifted, terms.energy,
                            [&] { return mul_add(get_term_div_r2(), r2, energy); })};
      }
    }
    return terms;
  }

  /// The force bound: a distance beyond which |force| < force_limit. Beyond 1.06 sigma, the force
  /// and its shift are each below 7 epsilon / sigma, and XPLOR adds |U| S' < 3 epsilon smoothing
  /// r_cut.
  static double get_strong_force_range(double epsilon, double sigma, double r_cut, double smoothing,
                                       double force_limit) {
    const double added = smoothing < 0 ? 7 / sigma : 3 * smoothing * r_cut;
    return epsilon * (7 / sigma + added) < force_limit ? 1.06 * sigma : r_cut;
  }

  /// The energy and pressure beyond r_cut, for two uniformly distributed types.
  static std::pair<double, double> compute_tail(double epsilon, double sigma, double r_cut,
                                                double count_a, double count_b, double volume) {
    const double ratio3 = cube(sigma / r_cut);
    const double scale =
        8 * portable::kPi / 3 * count_a * count_b * (cube(sigma) / volume) * epsilon;
    return {scale * (cube(ratio3) / 3 - ratio3),
            2 * scale / volume * (2 * cube(ratio3) / 3 - ratio3)};
  }
};

template <class Real>
using PairPotential = LennardJones<Real>;
static_assert(PairEvaluator<PairPotential<float>, float>);

}  // namespace mdmini
