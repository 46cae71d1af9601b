#include "cuda/sharing.hpp"

#include <cstdlib>

#include "cuda/handles.hpp"
#include "kernels/common/dependent_launch.hpp"

namespace mdmini::cuda {

void request_work_queues() { setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0); }

void enable_sharing() {
  check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), "selecting blocking synchronization");
  enable_memory_pool();
  kernels::disable_dependent_launch();
}

void bind_thread(const Device& device) {
  if (device.gpu) check(cudaSetDevice(device.gpu->index), "opening the GPU");
}

std::uint64_t get_free_memory_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "querying free memory");
  return free;
}

}  // namespace mdmini::cuda
