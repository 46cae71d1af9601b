// Process-wide settings for backends that share a GPU, each with a host thread and a stream.
#pragma once

#include "model/record.hpp"

namespace mdmini::cuda {

/// One for each hardware work queue. More are slower in total.
constexpr int kMaxConcurrentRuns = 32;

/// Asks the driver for all its hardware work queues, so that streams do not wait for each other.
/// Call it before CUDA is initialized, and before any thread starts.
void request_work_queues();

/// Makes host threads sleep instead of spinning, pools memory, and disables programmatic dependent
/// launch. Call it after open_device, and before creating a backend.
void enable_sharing();

/// Makes `device`, which is open, current on the calling thread. A no-op for the CPU.
void bind_thread(const Device& device);

std::uint64_t get_free_memory_bytes();

}  // namespace mdmini::cuda
