#pragma once

#include <omp.h>

#include <algorithm>
#include <cstdint>
#include <exception>

namespace mdmini::cpu {

/// Particles are handed to threads in chunks of this many.
constexpr std::uint32_t kChunk = 128;

inline std::uint32_t count_chunks(std::uint32_t particles) {
  return (particles + kChunk - 1) / kChunk;
}

/// Calls body(task) for each task below `count`. No task is tied to a thread, so the results hold
/// if OpenMP grants fewer threads.
void for_each_task(std::uint32_t count, int threads, const auto& body) {
  std::exception_ptr error;
  const auto run = [&](std::uint32_t task) {
    try {
      body(task);
    } catch (...) {
#pragma omp critical
      error = std::current_exception();
    }
  };
#pragma omp parallel num_threads(threads) if (threads > 1)
  {
    // With no more tasks than threads, a fixed assignment keeps each task's data in one cache.
    omp_set_schedule(count <= std::uint32_t(threads) ? omp_sched_static : omp_sched_guided, 1);
#pragma omp for schedule(runtime) nowait
    for (std::uint32_t task = 0; task < count; ++task) run(task);
  }
  if (error) std::rethrow_exception(error);
}

/// Calls body(chunk, begin, end) for each chunk of particles.
void for_each_chunk(std::uint32_t particles, int threads, const auto& body) {
  for_each_task(count_chunks(particles), threads, [&](std::uint32_t chunk) {
    body(chunk, chunk * kChunk, std::min(particles, (chunk + 1) * kChunk));
  });
}

}  // namespace mdmini::cpu
