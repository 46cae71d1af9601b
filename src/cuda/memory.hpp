// Device and pinned host memory. cudaFree and cudaFreeHost wait for the work of every stream, so
// backends that share a GPU reuse small blocks from a pool.
#pragma once

#include <cstddef>
#include <memory>

namespace mdmini::cuda {

enum class MemoryKind { Device, Pinned };

/// No stream may have work on a block when it is released.
struct ReleaseMemory {
  MemoryKind kind = MemoryKind::Device;
  std::size_t pooled_bytes = 0;  ///< 0 for a block that is not from the pool

  void operator()(void* block) const;
};

/// Throws MachineError.
std::unique_ptr<void, ReleaseMemory> allocate_memory(MemoryKind kind, std::size_t bytes);

/// For the rest of the process. Call it before other threads use CUDA.
void enable_memory_pool();

}  // namespace mdmini::cuda
