#include "cuda/memory.hpp"

#include <fmt/format.h>

#include <bit>
#include <map>
#include <mutex>

#include "kernels/common/launcher.hpp"

namespace mdmini::cuda {
namespace {

/// Free blocks, whose sizes are powers of two. The driver releases them when the process exits.
struct MemoryPool {
  bool is_enabled = false;
  std::mutex mutex;
  std::multimap<std::pair<MemoryKind, std::size_t>, void*> blocks;
} memory_pool;

}  // namespace

void ReleaseMemory::operator()(void* block) const {
  if (pooled_bytes == 0) {
    // A release fails only after an error that was already reported.
    static_cast<void>(kind == MemoryKind::Device ? cudaFree(block) : cudaFreeHost(block));
    return;
  }
  const std::lock_guard lock(memory_pool.mutex);
  memory_pool.blocks.emplace(std::pair(kind, pooled_bytes), block);
}

std::unique_ptr<void, ReleaseMemory> allocate_memory(MemoryKind kind, std::size_t bytes) {
  constexpr std::size_t kMaxPooledBytes = 8 << 20;
  ReleaseMemory release{kind};
  if (memory_pool.is_enabled && bytes <= kMaxPooledBytes) {
    bytes = release.pooled_bytes = std::bit_ceil(bytes);
    const std::lock_guard lock(memory_pool.mutex);
    if (const auto node = memory_pool.blocks.extract({kind, bytes}))
      return {node.mapped(), release};
  }
  const bool is_device = kind == MemoryKind::Device;
  void* block = nullptr;
  kernels::check(is_device ? cudaMalloc(&block, bytes) : cudaMallocHost(&block, bytes),
                 fmt::format("allocating {:.3g} GB of {} memory", 1e-9 * double(bytes),
                             is_device ? "GPU" : "pinned"));
  return {block, release};
}

void enable_memory_pool() { memory_pool.is_enabled = true; }

}  // namespace mdmini::cuda
