// The neighbor lists of one chunk of particles, laid out for vectors.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "cpu/parallel.hpp"

namespace mdmini::cpu {

/// Particles whose lists are interleaved: as many as the widest vector has lanes.
constexpr std::uint32_t kGroup = 16;

/// Aligned memory that only grows. That happens out of line, so that vector code may ask for it.
class AlignedBuffer {
 public:
  /// Keeps the contents.
  std::uint32_t* at_least(std::size_t size) {
    if (lines_.size() * kGroup < size) grow(size);
    return reinterpret_cast<std::uint32_t*>(lines_.data());
  }
  [[nodiscard]] const std::uint32_t* data() const {
    return reinterpret_cast<const std::uint32_t*>(lines_.data());
  }
  [[nodiscard]] std::uint64_t get_byte_count() const { return sizeof(Line) * lines_.capacity(); }

 private:
  struct alignas(64) Line {
    std::uint32_t words[kGroup];
  };

  void grow(std::size_t size);

  std::vector<Line> lines_;
};

/// A group has a row of kGroup entries for its particles' first neighbors, one for their second,
/// and so on. A list that is shorter than the group's longest is padded with its own particle.
/// The row after a group's last is valid too, so that loops may read ahead.
struct ChunkLists {
  /// An entry is this many times an index, since x86 scales an index by no more than 8 bytes.
  static constexpr std::uint32_t kScale = 2;

  AlignedBuffer entries;
  std::array<std::size_t, kChunk / kGroup> group_start;
  std::array<std::uint32_t, kChunk> count;

  /// The first entry of particle i. The next is kGroup further on.
  [[nodiscard]] const std::uint32_t* list_of(std::uint32_t i) const {
    return entries.data() + group_start[i % kChunk / kGroup] + i % kGroup;
  }

  /// Calls visit(j) for each neighbor of particle i.
  void for_each(std::uint32_t i, const auto& visit) const {
    const std::uint32_t* list = list_of(i);
    for (std::size_t k = 0; k < count[i % kChunk]; ++k) visit(list[k * kGroup] / kScale);
  }

  /// For InjectedFault::DroppedNeighbor.
  void drop_middle_neighbor(std::uint32_t i);
};

}  // namespace mdmini::cpu
