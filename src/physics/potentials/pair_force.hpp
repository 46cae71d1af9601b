// The sum of pair forces on one particle, for every backend and kernel set. Each supplies its own
// neighbor iteration: `neighbors(visit)` calls visit(separation, type) for each neighbor.
#pragma once

#include <bit>

#include "physics/fault_injection.hpp"
#include "physics/potentials/lennard_jones.hpp"
#include "physics/precisions.hpp"

namespace mdmini {

/// Where a pair's coefficients come from: registers for one or two types, or the table. Of the
/// first three, which every backend has, only Table allows for smoothing. The rest are its special
/// cases, with less work for each pair. All give the same bits.
enum class CoefficientStorage {
  OneType,
  TwoTypes,
  Table,
  PlainTable,
  OneTypeXplor,
  TwoTypesShifted
};

template <class F>
struct PairTable {
  const PairPotential<typename F::Real>* coefficients;  ///< types x types
  PairPotential<typename F::Real> first;                ///< coefficients[0], without a load
  int types;
  CoefficientStorage storage;
  CoefficientStorage refined_storage;  ///< `storage`, or a special case of it
  float int32_sum_limit;   ///< if the sum of |force_div_r| is below this, forces fit 32 bits
  float fast_round_limit;  ///< if |force_div_r| is below this, the force is below 2^22
  InjectedFault injected_fault;
};

/// One particle's row of the table.
template <class F, CoefficientStorage kStorage>
class PairRow {
 public:
  using Real = typename F::Real;

  MDMINI_HD PairRow(const PairTable<F>& table, int type)
      : row_(table.coefficients + type * table.types),
        with_0_(kHasTwoTypes ? row_[0] : table.first),
        with_1_(kHasTwoTypes ? row_[kStorage == CoefficientStorage::TwoTypes ? 1 : table.types - 1]
                             : table.first) {}

  /// (dU/dr) / r, or 0 beyond the cutoff.
  [[nodiscard]] MDMINI_HD Real compute_force_div_r(Real3<F> separation, int other_type) const {
    const PairPotential<Real> potential = get_potential(other_type);
    const Real r2 = norm2(separation);
    const Real force_div_r = potential.template evaluate < kStorage == CoefficientStorage::Table ||
                             kStorage == CoefficientStorage::OneTypeXplor,
               kStorage == CoefficientStorage::Table ||
                   kStorage == CoefficientStorage::TwoTypesShifted > (r2).force_div_r;
    return r2 < potential.r_cut2 ? plain(force_div_r) : 0;
  }

 private:
  static constexpr bool kHasTwoTypes =
      kStorage == CoefficientStorage::TwoTypes || kStorage == CoefficientStorage::TwoTypesShifted;

  [[nodiscard]] MDMINI_HD PairPotential<Real> get_potential(int type) const {
    if constexpr (kStorage == CoefficientStorage::Table ||
                  kStorage == CoefficientStorage::PlainTable) {
      return {row_[type].repulsion, row_[type].attraction, row_[type].r_cut2, row_[type].smoothing};
    } else {
      const bool second = kHasTwoTypes && type != 0;
      const auto select = [&](Real a, Real b) { return second ? plain(b) : plain(a); };
      return {select(with_0_.repulsion, with_1_.repulsion),
              select(with_0_.attraction, with_1_.attraction),
              select(with_0_.r_cut2, with_1_.r_cut2), select(with_0_.smoothing, with_1_.smoothing)};
    }
  }

  const PairPotential<Real>* row_;
  PairPotential<Real> with_0_;
  PairPotential<Real> with_1_;
};

/// `fixed` clamps a pair force to this magnitude. It cannot overflow a 64-bit sum, and exceeds the
/// instability threshold, so only a minimization goes on from a clamped force.
constexpr float kPairForceCeiling = 1e15F;

/// One pair's force as it enters a sum. It is odd in the separation, so Newton's third law is
/// exact.
template <class F>
MDMINI_HD ForceAccumulator3<F> compute_pair_term(typename F::Real force_div_r,
                                                 Real3<F> separation) {
  Real3<F> force = separation * force_div_r;
  if constexpr (kIsFixed<F>) {
    if (!(norm2(force) < kPairForceCeiling * kPairForceCeiling)) {
      // An infinite force_div_r gives NaN along an axis with no separation. Coincident particles
      // have no direction, and must still exceed the instability threshold.
      const float at_zero = plain(norm2(separation)) == 0 ? kPairForceCeiling : 0;
      for (int axis = 0; axis < 3; ++axis) {
        const float f = force[axis].value;
        force[axis] = separation[axis].value == 0 ? at_zero
                      : std::fabs(f) < kPairForceCeiling
                          ? f
                          : std::copysign(kPairForceCeiling, -separation[axis].value);
      }
    }
    return {round_to<std::int64_t>(force.x), round_to<std::int64_t>(force.y),
            round_to<std::int64_t>(force.z)};
  } else {
    return force;
  }
}

constexpr std::uint32_t kRoundingOffset = 0x4b400000;  ///< the bits of 1.5 * 2^23

/// Returns compute_pair_term's integers plus kRoundingOffset, for |force| < 2^22. Magic-number
/// rounding takes one addition; a GPU's float-to-int conversion has an eighth of that throughput.
MDMINI_HD Vec3<std::uint32_t> round_by_addition(Vec3<Strict<float>> force) {
  const auto round = [](Strict<float> f) {
    return std::bit_cast<std::uint32_t>(plain(f + 0x1.8p23F));
  };
  return {round(force.x), round(force.y), round(force.z)};
}

/// Cancels the kRoundingOffset of `terms` calls of round_by_addition.
MDMINI_HD Vec3<std::uint32_t> get_rounding_bias_correction(int terms) {
  return Vec3<std::uint32_t>{1, 1, 1} * (-terms * kRoundingOffset);
}

/// An upper bound on the sum of |force_div_r|; NaN exceeds every limit. The CPU sums integers,
/// because its compiler may not reorder, and so cannot vectorize, float additions.
class ForceMagnitudeBound {
 public:
#ifdef __CUDA_ARCH__
  MDMINI_HD void add(float force_div_r) { sum_ += std::fabs(force_div_r); }
  [[nodiscard]] MDMINI_HD bool is_below(float limit) const { return sum_ < limit; }

 private:
  float sum_ = 0;
#else
  MDMINI_HD void add(float force_div_r) {
    const float units = std::fabs(force_div_r) * (1 / kUnit);
    sum_ += std::uint32_t(int(units < 0x1p15F ? units : 0x1p15F)) + 1;
    count_ += 1;
  }
  [[nodiscard]] MDMINI_HD bool is_below(float limit) const {
    return count_ < (1U << 16) && float(sum_) * kUnit < limit;
  }

 private:
  static constexpr float kUnit = 0x1p16F;
  std::uint32_t sum_ = 0;
  std::uint32_t count_ = 0;
#endif
};

template <class F>
struct Neighbor {
  Real3<F> separation;
  int type;
};

/// The sum of pair terms in `fixed`, modulo 2^32.
template <class F, CoefficientStorage kStorage>
struct Int32ForceSum {
  const PairTable<F>& table;
  const PairRow<F, kStorage>& row;
  Vec3<std::uint32_t>& sum;
  ForceMagnitudeBound& bound;

  MDMINI_HD void operator()(Real3<F> separation, int type) const {
    const auto force_div_r = row.compute_force_div_r(separation, type);
    add(separation * force_div_r);
    bound.add(force_div_r.value);
  }

  MDMINI_HD void add(Real3<F> force) const {
    sum = sum + Vec3i{round_to<int>(force.x), round_to<int>(force.y), round_to<int>(force.z)}
                    .as<std::uint32_t>();
  }
};

/// Visits neighbor(0) to neighbor(kCount - 1).
template <class F, int kCount>
MDMINI_HD void visit_group(const auto& visit, const auto& neighbor) {
  for (int e = 0; e < kCount; ++e) {
    const Neighbor<F> other = neighbor(e);
    visit(other.separation, other.type);
  }
}

#ifdef __CUDA_ARCH__
/// Uses round_by_addition if a warp vote shows that every force is small enough.
template <class F, int kCount, CoefficientStorage kStorage>
__device__ void visit_group(const Int32ForceSum<F, kStorage>& to, const auto& neighbor) {
  Real3<F> forces[kCount];
  float magnitude_sum = 0;
  for (int e = 0; e < kCount; ++e) {
    const Neighbor<F> other = neighbor(e);
    const auto force_div_r = to.row.compute_force_div_r(other.separation, other.type);
    forces[e] = other.separation * force_div_r;
    magnitude_sum =
        e == 0 ? std::fabs(force_div_r.value) : magnitude_sum + std::fabs(force_div_r.value);
  }
  to.bound.add(magnitude_sum);
  if (__all_sync(__activemask(), magnitude_sum < to.table.fast_round_limit) != 0) {
    for (const Real3<F> f : forces) to.sum = to.sum + round_by_addition(f);
    to.sum = to.sum + get_rounding_bias_correction(kCount);
  } else {
    for (const Real3<F> f : forces) to.add(f);
  }
}
#endif

template <class F, CoefficientStorage kStorage>
MDMINI_HD ForceAccumulator3<F> sum_pair_forces(const PairTable<F>& table, int type,
                                               const auto& neighbors) {
  const PairRow<F, kStorage> row(table, type);
  ForceAccumulator3<F> total{};
  if constexpr (kIsFixed<F>) {
    // A 32-bit sum costs a third as much and nearly always suffices. If it may have overflowed, the
    // sum is repeated in 64 bits, which gives the same integers wherever both are valid.
    Vec3<std::uint32_t> sum32{};
    ForceMagnitudeBound bound;
    neighbors(Int32ForceSum<F, kStorage>{table, row, sum32, bound});
    total = sum32.as<std::int32_t>().as<std::int64_t>();
    if (!bound.is_below(table.int32_sum_limit)) {
      total = {};
      neighbors([&](Real3<F> separation, int other_type) {
        total = total +
                compute_pair_term<F>(row.compute_force_div_r(separation, other_type), separation);
      });
    }
  } else {
    neighbors([&](Real3<F> separation, int other_type) {
      total = mul_add(separation, row.compute_force_div_r(separation, other_type), total);
    });
  }
  if (is_injected(table.injected_fault, InjectedFault::WrongSign)) total.y = -total.y;
  return total;
}

}  // namespace mdmini
