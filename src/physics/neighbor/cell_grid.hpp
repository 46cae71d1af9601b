// The grid that particles are sorted into. Cells along x are consecutive in memory and
// form a row.
#pragma once

#include <cstdint>

#include "physics/math/vec3.hpp"

namespace mdmini {

/// The top 32 bits of a fraction of the box.
MDMINI_HD std::uint32_t get_top_bits(std::uint32_t fraction) { return fraction; }
MDMINI_HD std::uint32_t get_top_bits(std::uint64_t fraction) {
  return std::uint32_t(fraction >> 32);
}

/// The box has size * folds cells along each axis, and cell i shares storage with cell i +
/// size (a spatial hash). A box that is mostly vacuum thus keeps narrow cells, in O(N) memory.
struct CellGrid {
  Vec3i size;
  Vec3i folds;

  /// `fraction` is a 32- or 64-bit position. Multiplying it by `folds` overflows, which folds the
  /// grid.
  template <class Coord>
  [[nodiscard]] MDMINI_HD Vec3i get_cell(Vec3<Coord> fraction) const {
    const auto get_coordinate = [](Coord x, int times, int cells) {
      return int(std::uint64_t(get_top_bits(Coord(x * Coord(times)))) * std::uint32_t(cells) >> 32);
    };
    return {get_coordinate(fraction.x, folds.x, size.x),
            get_coordinate(fraction.y, folds.y, size.y),
            get_coordinate(fraction.z, folds.z, size.z)};
  }

  /// Each row has one entry more than cells, so that a table of starts also holds the row's end.
  [[nodiscard]] MDMINI_HD int get_row_stride() const { return size.x + 1; }
  [[nodiscard]] MDMINI_HD int get_row_count() const { return size.y * size.z; }
  [[nodiscard]] MDMINI_HD std::uint32_t get_entry_count() const {
    return std::uint32_t(get_row_count()) * get_row_stride();
  }
  [[nodiscard]] MDMINI_HD std::uint32_t get_index(Vec3i cell) const {
    return std::uint32_t(cell.z * size.y + cell.y) * get_row_stride() + cell.x;
  }
};

}  // namespace mdmini
