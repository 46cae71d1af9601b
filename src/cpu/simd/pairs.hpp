// sum_pair_forces and sum_pairs of src/physics, vectorized over particles.
#pragma once

#include <algorithm>

#include "cpu/simd/neighborhood.hpp"

namespace mdmini::cpu::HWY_NAMESPACE {

/// Reads four numbers of type T for each lane's pair, from a table of `types` x `types` records.
/// One or two types keep them in registers.
template <class T, int N, CoefficientStorage kStorage, class Types>
class PairLookup {
 public:
  using Fields = std::array<Lanes<T, N>, 4>;

  PairLookup(const void* table, std::size_t record_bytes, int types, Types own)
      : table_(static_cast<const char*>(table)), record_bytes_(record_bytes) {
    for (int lane = 0; lane < N; ++lane) {
      row_[lane] = kStorage == CoefficientStorage::OneType ? 0 : own.values()[lane] * types;
    }
    if (kStorage != CoefficientStorage::Table) with_0_ = read([](int) { return 0; });
    if (kStorage == CoefficientStorage::TwoTypes) with_1_ = read([](int) { return 1; });
  }

  [[nodiscard]] Fields get(Types other) const {
    if constexpr (kStorage == CoefficientStorage::OneType) {
      return with_0_;
    } else if constexpr (kStorage == CoefficientStorage::TwoTypes) {
      const auto second = 0 < to_real<T>(other);
      const auto pick = [&](int k) { return choose(second, with_1_[k], with_0_[k]); };
      return {pick(0), pick(1), pick(2), pick(3)};
    } else {
      return read([types = other.values()](int lane) { return types[lane]; });
    }
  }

 private:
  [[nodiscard]] Fields read(const auto& column) const {
    return load_four<T, N>(
        [&](int lane) { return table_ + (row_[lane] + column(lane)) * record_bytes_; });
  }

  const char* table_;
  std::size_t record_bytes_;
  std::size_t row_[N];
  Fields with_0_;
  Fields with_1_;
};

template <class Real>
PairPotential<Real> to_potential(const std::array<Real, 4>& fields) {
  return {fields[0], fields[1], fields[2], fields[3]};
}

/// (dU/dr) / r, or 0 beyond the cutoff.
template <bool kMaySmooth, class Real>
Real evaluate_within_cutoff(PairPotential<Real> potential, Real r2) {
  return or_zero(r2 < potential.r_cut2, potential.template evaluate<kMaySmooth>(r2).force_div_r);
}

/// Calls action(storage, may_smooth) with compile-time constants. Here the storage depends only on
/// the type count, so XPLOR too keeps its coefficients in registers.
template <class F>
void dispatch_pair_variant(const PairTable<F>& table, const auto& action) {
  const auto dispatch_smoothing = [&](auto storage) {
    dispatch_flag(table.storage == CoefficientStorage::Table,
                  [&](auto smooths) { action(storage, smooths); });
  };
  if (table.types == 1) return dispatch_smoothing(StorageConstant<CoefficientStorage::OneType>{});
  if (table.types == 2) return dispatch_smoothing(StorageConstant<CoefficientStorage::TwoTypes>{});
  action(StorageConstant<CoefficientStorage::Table>{}, std::true_type{});
}

template <class F, CoefficientStorage kStorage, bool kMaySmooth>
[[MDMINI_FLATTEN, gnu::noinline]] void compute_pair_forces_of(const PairInputs<F>& inputs,
                                                              const ChunkLists& lists,
                                                              std::uint32_t first,
                                                              std::uint32_t end,
                                                              PairForce<F>* forces) {
  using T = Plain<typename F::Real>;
  constexpr int kWidth = kLanes<T>;
  using Real = Lanes<T, kWidth>;
  using Types = typename Neighborhood<F, kWidth>::Types;
  const PairTable<F>& table = inputs.parameters.pairs;
  Neighborhood<F, kWidth> neighborhood(inputs, lists, first, end);
  PairLookup<T, kWidth, kStorage, Types> lookup(table.coefficients, sizeof(table.first),
                                                table.types, neighborhood.types());

  Vec3<Real> total{0, 0, 0};
  neighborhood.for_each([&](Vec3<Real> separation, Types other) {
    total = mul_add(
        separation,
        evaluate_within_cutoff<kMaySmooth>(to_potential(lookup.get(other)), norm2(separation)),
        total);
  });

  const auto x = total.x.values();
  const auto y = total.y.values();
  const auto z = total.z.values();
  const bool wrong_sign = is_injected(table.injected_fault, InjectedFault::WrongSign);
  for (int lane = 0; lane < kWidth; ++lane) {
    forces[lane] = {x[lane], wrong_sign ? -y[lane] : y[lane], z[lane]};
  }
}

template <class F>
void pair_forces(const PairInputs<F>& inputs, const ChunkLists& lists, std::uint32_t begin,
                 std::uint32_t end, PairForce<F>* forces) {
  dispatch_pair_variant(inputs.parameters.pairs, [&](auto storage, auto may_smooth) {
    for (std::uint32_t i = begin; i < end; i += kLanes<Plain<typename F::Real>>) {
      compute_pair_forces_of<F, storage, may_smooth>(inputs, lists, i, end, forces + (i - begin));
    }
  });
}

/// sum_pairs, for particles whose types are `own`. `neighbors(visit)` calls visit(separation,
/// types).
template <class F, CoefficientStorage kStorage, bool kMaySmooth, class Types>
auto sum_pairs_by_lane(const StepParameters<F>& parameters, Types own, const auto& neighbors) {
  using T = Plain<typename F::Real>;
  constexpr int kWidth = kLanes<double>;
  using EnergyReal = Lanes<double, kWidth>;
  const int types = parameters.pairs.types;
  PairLookup<T, kWidth, kStorage, Types> for_force(parameters.pairs.coefficients,
                                                   sizeof(parameters.pairs.first), types, own);
  using WideLookup = PairLookup<double, kWidth, kStorage, Types>;
  const PairPotential<typename F::EnergyReal>& first_potential =
      parameters.pair_energies->potential;
  WideLookup for_energy(&first_potential, sizeof(PairEnergy<F>), types, own);
  // The shift is the third of the four numbers that begin at r_cut2.
  static_assert(offsetof(PairEnergy<F>, shift) == offsetof(PairPotential<double>, r_cut2) + 16);
  WideLookup for_shift(&first_potential.r_cut2, sizeof(PairEnergy<F>), types, own);

  PairSums<EnergyReal> total{{0, 0, 0, 0, 0, 0}, 0};
  neighbors([&](Vec3<Lanes<T, kWidth>> separation, Types other) {
    const auto wide = [](auto x) { return to_real<double>(x); };
    const auto inside = wide(norm2(separation)) < wide(to_potential(for_force.get(other)).r_cut2);
    Vec3<EnergyReal> r = stretch_to_box(
        parameters.geometry,
        Vec3<EnergyReal>{wide(separation.x), wide(separation.y), wide(separation.z)});
    auto [force_div_r, energy] =
        to_potential(for_energy.get(other)).template evaluate<kMaySmooth>(norm2(r));
    add_pair<F>(r, {or_zero(inside, force_div_r), or_zero(inside, energy)},
                or_zero(inside, for_shift.get(other)[2]), total);
  });
  return total;
}

template <class F, CoefficientStorage kStorage, bool kMaySmooth>
[[MDMINI_FLATTEN, gnu::noinline]] void compute_pair_sums_of(
    const PairInputs<F>& inputs, const ChunkLists& lists, std::uint32_t first, std::uint32_t end,
    PairSums<typename F::EnergyReal>* sums) {
  constexpr int kWidth = kLanes<double>;
  Neighborhood<F, kWidth> neighborhood(inputs, lists, first, end);
  auto total = sum_pairs_by_lane<F, kStorage, kMaySmooth>(
      inputs.parameters, neighborhood.types(),
      [&](const auto& visit) { neighborhood.for_each(visit); });
  for (int lane = 0; lane < kWidth; ++lane) {
    for (int k = 0; k < 6; ++k) sums[lane].virial[k] = total.virial[k].values()[lane];
    sums[lane].energy = total.energy.values()[lane];
  }
}

template <class F>
void pair_sums(const PairInputs<F>& inputs, const ChunkLists& lists, std::uint32_t begin,
               std::uint32_t end, PairSums<typename F::EnergyReal>* sums) {
  dispatch_pair_variant(inputs.parameters.pairs, [&](auto storage, auto may_smooth) {
    for (std::uint32_t i = begin; i < end; i += kLanes<double>) {
      compute_pair_sums_of<F, storage, may_smooth>(inputs, lists, i, end, sums + (i - begin));
    }
  });
}

}  // namespace mdmini::cpu::HWY_NAMESPACE
