// Walking the lists of N particles at once. A lane is a particle, so sums need no reduction across
// lanes, and have the same order on vectors of any width.
#pragma once

#include <algorithm>

#include "cpu/simd/kernels.hpp"
#include "cpu/simd/lanes.hpp"

namespace mdmini::cpu::HWY_NAMESPACE {

/// The particles from `first` on, and their neighbors. Lanes from `end` on have none.
template <class F, int N>
class Neighborhood {
 public:
  using Real = Lanes<Plain<typename F::Real>, N>;
  using Coord = Lanes<typename F::Coord, N>;
  using Signed = std::make_signed_t<typename F::Coord>;
  using Types = Lanes<Signed, N>;

  Neighborhood(const PairInputs<F>& inputs, const ChunkLists& lists, std::uint32_t first,
               std::uint32_t end)
      : inputs_(inputs),
        entries_(lists.list_of(first)),
        counts_(&lists.count[first % kChunk]),
        own_(load_four<typename F::Coord, N>(
            [&](int lane) { return inputs.position + std::min(first + lane, end - 1); })) {}

  [[nodiscard]] Types types() const { return own_[3].template bits_as<Signed>(); }

  /// Calls visit(separation, types) for each row of the lists. Within the cutoff a separation is
  /// that of MinimumImage. Padding lies beyond the cutoff.
  void for_each(const auto& visit) const {
    std::uint32_t rows = 0;
    std::uint32_t full_rows = counts_[0];
    for (int lane = 0; lane < N; ++lane) {
      rows = std::max(rows, counts_[lane]);
      full_rows = std::min(full_rows, counts_[lane]);
    }
    const Types counts = Types::of([&](int lane) { return counts_[lane]; });
    const Real beyond = 2 * __builtin_sqrtf(inputs_.parameters.list_radius2);
    Axis x(inputs_.parameters.geometry, 0, own_[0]);
    Axis y(inputs_.parameters.geometry, 1, own_[1]);
    Axis z(inputs_.parameters.geometry, 2, own_[2]);

    const char* positions = reinterpret_cast<const char*>(inputs_.position);
    const auto read = [&](std::size_t row) {
      const std::uint32_t* entry = entries_ + row * kGroup;
      auto other = load_four<typename F::Coord, N>([&](int lane) {
        return positions + entry[lane] * (sizeof(Position<F>) / ChunkLists::kScale);
      });
      Row result{{x.to(other[0]), y.to(other[1]), z.to(other[2])},
                 other[3].template bits_as<Signed>()};
      if (row >= full_rows) {
        result.separation.x = choose(Real::Mask::from(row < counts), result.separation.x, beyond);
      }
      return result;
    };
    // Software pipelining: loading the next row early shortens the dependency chain.
    Row next = read(0);
    for (std::size_t row = 0; row < rows; ++row) {
      Row now = next;
      next = read(row + 1);
      visit(now.separation, now.types);
    }
  }

 private:
  struct Row {
    Vec3<Real> separation;
    Types types;
  };

  /// Separations along an axis, from fractions of the box, which wrap by themselves.
  class Axis {
   public:
    Axis(const BoxGeometry<F>& geometry, int axis, Coord own)
        : own_(own), length_per_count_(geometry.length_per_count[axis]) {}

    [[nodiscard]] Real to(Coord other) const {
      return to_real<Plain<typename F::Real>>((other - own_).template bits_as<Signed>()) *
             length_per_count_;
    }

   private:
    Coord own_;
    Real length_per_count_;
  };

  const PairInputs<F>& inputs_;
  const std::uint32_t* entries_;
  const std::uint32_t* counts_;
  std::array<Coord, 4> own_;
};

}  // namespace mdmini::cpu::HWY_NAMESPACE
