// The external field. A lane is a particle.
#pragma once

#include "cpu/simd/kernels.hpp"
#include "cpu/simd/lanes.hpp"

namespace mdmini::cpu::HWY_NAMESPACE {

/// The 3 x 3 x 3 texels around each lane's particle.
template <class T>
struct TexelLanes {
  static constexpr bool kCanFilter = false;
  std::array<Lanes<T, kLanes<T>>, 3> rows[3][3];

  /// `low` points at each lane's first texel.
  TexelLanes(Vec3i size, const T* const* low) {
    for (int z = 0; z < 3; ++z) {
#pragma GCC unroll 3
      for (int y = 0; y < 3; ++y) {
        // A load takes four texels. The extra one is on the side where it is within the array.
        const int skip = y == 0 ? 0 : 1;
        const std::size_t offset = (std::size_t(z) * size.y + y) * size.x - skip;
        auto four = load_four<T, kLanes<T>>([&](int lane) { return low[lane] + offset; });
        rows[z][y] = {four[skip], four[skip + 1], four[skip + 2]};
      }
    }
  }

  [[nodiscard]] Lanes<T, kLanes<T>> at(int x, int y, int z) const { return rows[z][y][x]; }
};

/// `samples` has kChunk elements.
template <class F>
[[MDMINI_FLATTEN, gnu::noinline]] void sample_field_at_particles(
    const FieldConstants<F>& field, HostTexels<Plain<typename F::Real>> texels,
    const Position<F>* position, std::uint32_t count, FieldSample<typename F::Real>* samples) {
  using T = Plain<typename F::Real>;
  using Real = Lanes<T, kLanes<T>>;
  const T* low_texel[kChunk];
  T t[3][kChunk];
  for (std::size_t i = 0; i < count; ++i) {
    Vec3i low{};
    Real3<F> share{};
    locate_in_field(field, {position[i].at.x, position[i].at.y, position[i].at.z}, low, share);
    low_texel[i] = &texels.at(low.x, low.y, low.z);
    for (int axis = 0; axis < 3; ++axis) t[axis][i] = plain(share[axis]);
  }
  for (std::size_t i = count; i % kLanes<T> != 0; ++i) {
    low_texel[i] = texels.values;
    t[0][i] = t[1][i] = t[2][i] = 0;
  }
  auto scale = convert<Real>(field.force_per_difference);
  for (std::size_t i = 0; i < count; i += kLanes<T>) {
    auto [energy, force] = interpolate_field(
        TexelLanes<T>(texels.size, low_texel + i), {},
        Vec3<Real>{Real::load(t[0] + i), Real::load(t[1] + i), Real::load(t[2] + i)}, scale);
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      samples[i + lane] = {
          energy.values()[lane],
          {force.x.values()[lane], force.y.values()[lane], force.z.values()[lane]}};
    }
  }
}

}  // namespace mdmini::cpu::HWY_NAMESPACE
