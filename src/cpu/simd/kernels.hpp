// The interface of the SIMD code, which is compiled once for each SimdLevel.
#pragma once

#include <cstdint>
#include <tuple>

#include "cpu/chunk_lists.hpp"
#include "cpu/clusters.hpp"
#include "cpu/particles.hpp"
#include "cpu/simd_level.hpp"
#include "physics/neighbor/neighbor_search.hpp"
#include "physics/observables.hpp"

namespace mdmini::cpu {

struct SortedCells {
  CellGrid grid;
  const std::uint32_t* cell_start;
  Vec3<const std::uint32_t*> top;  ///< the top 32 bits of each coordinate; kGroup more can be read

  /// Calls visit(begin, end) for the index ranges of the cells that overlap the box from `low` to
  /// `high`, which are offsets in top counts from where particle i was sorted. Leaves out the
  /// planes of cells below `min_cell_z`.
  MDMINI_HD void for_each_range(std::uint32_t i, Vec3<float> low, Vec3<float> high, int min_cell_z,
                                const auto& visit) const {
    CellBlock block{};
    for (int axis = 0; axis < 3; ++axis) {
      const auto to_counts = [](float x) { return std::int64_t(x < 0x1p32F ? x : 0x1p32F) + 1; };
      const std::uint64_t below = to_counts(-low[axis]);
      const std::uint64_t width = below + to_counts(high[axis]);
      // As CellGrid::get_cell, in cells with 32 fractional bits.
      const std::uint64_t size = grid.size[axis];
      const std::uint64_t from = std::uint32_t((top[axis][i] - below) * grid.folds[axis]) * size;
      const std::uint64_t span =
          ((std::uint32_t(from) + width * grid.folds[axis] * size) >> 32) + 1;
      block.first[axis] = int(from >> 32);
      block.span[axis] = int(span < size ? span : size);
    }
    const auto start = [&](Vec3i cell) { return cell_start[grid.get_index(cell)]; };
    for (int dz = 0; dz < block.span.z; ++dz) {
      const int z = block.first.z + dz;
      if ((z < grid.size.z ? z : z - grid.size.z) < min_cell_z) continue;
      for (int dy = 0; dy < block.span.y; ++dy)
        block.for_each_index_range(grid.size, dy, dz, start, visit);
    }
  }
};

/// A thread's working memory for the list build.
struct ListScratch {
  AlignedBuffer x, y, z, index;  ///< the candidates of one cell
  AlignedBuffer lists;           ///< those of one group, end to end
};

template <class F>
struct PairInputs {
  const StepParameters<F>& parameters;
  const Position<F>* position;
};

/// Each works on the particles of one chunk, from `begin` up to `end`. Output arrays have kChunk
/// elements.
template <class F>
struct Kernels {
  void (*list)(const StepParameters<F>& parameters, const Position<F>* position,
               const SortedCells& cells, std::uint32_t begin, std::uint32_t end,
               ListScratch& scratch, ChunkLists& lists);
  void (*pair_forces)(const PairInputs<F>& inputs, const ChunkLists& lists, std::uint32_t begin,
                      std::uint32_t end, PairForce<F>* forces);
  void (*pair_sums)(const PairInputs<F>& inputs, const ChunkLists& lists, std::uint32_t begin,
                    std::uint32_t end, PairSums<typename F::EnergyReal>* sums);
};

/// `sites` points at the Site of the chunk's first particle.
template <>
struct Kernels<Fixed> {
  void (*list)(const StepParameters<Fixed>& parameters, const SortedCells& cells,
               std::uint32_t begin, std::uint32_t end, ChunkClusters& chunk);
  void (*reset_sites)(Vec3i grid_points, const Position<Fixed>* position, std::uint32_t count,
                      Site* sites);
  void (*add_pair_forces)(const StepParameters<Fixed>& parameters, const ChunkClusters& chunk,
                          Site* sites);
  void (*pair_sums)(const StepParameters<Fixed>& parameters, const ChunkClusters& chunk,
                    const Site* sites, PairSums<Fixed::EnergyReal>* sums);
};

/// What step_particle does to a particle besides its position and velocity.
struct StepFlags {
  static constexpr std::uint32_t kCauseMask = 3;  ///< an InstabilityCause
  static constexpr std::uint32_t kStale = 4;
  static constexpr std::uint32_t kExceedsHalfSkin = 8;
  static constexpr int kImageShift = 4;  ///< then two bits for each axis: the change of image

  std::uint32_t bits;

  MDMINI_HD static StepFlags pack(const StepResult& result, Vec3i crossed) {
    return {std::uint32_t(result.cause) | result.stale * kStale |
            result.exceeds_half_skin * kExceedsHalfSkin |
            ((crossed.x & 3) | (crossed.y & 3) << 2 | (crossed.z & 3) << 4) << kImageShift};
  }

  [[nodiscard]] StepResult get_result() const {
    return {InstabilityCause(bits & kCauseMask),
            (bits & kStale) != 0,
            (bits & kExceedsHalfSkin) != 0,
            {}};
  }

  [[nodiscard]] Vec3i get_image_change() const {
    const auto get = [&](int axis) {
      return std::int32_t(bits << (30 - kImageShift - 2 * axis)) >> 30;
    };
    return {get(0), get(1), get(2)};
  }
};

/// The arrays of `count` particles of one chunk.
template <class F>
struct StepArrays {
  std::uint32_t count;
  const PairForce<F>* force;
  const std::uint32_t* id;
  const Position<F>* position;
  Position<F>* next_position;
  Velocity<F>* velocity;
  StepFlags* flags;
};

/// step_particle for each of `arrays`. Returns the sum of StepResult::energy.
template <class F>
using StepKernel = ExactSum (*)(const StepParameters<F>& parameters,
                                HostTexels<Plain<typename F::Real>> texels,
                                const StepContext& context, const StepArrays<F>& arrays);

using KernelsByFormat = std::tuple<Kernels<Fixed>, Kernels<Single>, Kernels<Double>,
                                   StepKernel<Fixed>, StepKernel<Single>, StepKernel<Double>>;

extern const KernelsByFormat kBaselineKernels;
extern const KernelsByFormat kAvx2Kernels;
extern const KernelsByFormat kAvx512Kernels;

inline const KernelsByFormat& select_kernels(SimdLevel simd_level) {
  return simd_level == SimdLevel::Avx512 ? kAvx512Kernels
         : simd_level == SimdLevel::Avx2 ? kAvx2Kernels
                                         : kBaselineKernels;
}

}  // namespace mdmini::cpu
