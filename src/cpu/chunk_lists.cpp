#include "cpu/chunk_lists.hpp"

namespace mdmini::cpu {

void AlignedBuffer::grow(std::size_t size) {
  lines_.reserve((size + size / 16) / kGroup + 1);
  lines_.resize(lines_.capacity());
}

void ChunkLists::drop_middle_neighbor(std::uint32_t i) {
  std::uint32_t& length = count[i % kChunk];
  if (length == 0) return;
  std::uint32_t* list = entries.at_least(0) + (list_of(i) - entries.data());
  const std::size_t middle = length / 2;
  list[middle * kGroup] = list[std::size_t{--length} * kGroup];
}

}  // namespace mdmini::cpu
