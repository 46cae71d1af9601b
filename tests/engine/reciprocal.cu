#include <cstdint>

#include "physics/math/strict.hpp"

namespace mdmini::testing {

__global__ void reciprocal_kernel(float* values) {
  float& value = values[blockIdx.x * blockDim.x + threadIdx.x];
  value = reciprocal(Strict<float>(value)).value;
}

/// Overwrites `values`; `count` is a multiple of 256. Returns false if a CUDA call failed.
bool compute_reciprocals_on_gpu(float* values, std::uint32_t count) {
  float* device_values = nullptr;
  if (cudaMalloc(&device_values, count * sizeof(float)) != cudaSuccess) return false;
  bool succeeded =
      cudaMemcpy(device_values, values, count * sizeof(float), cudaMemcpyDefault) == cudaSuccess;
  reciprocal_kernel<<<count / 256, 256>>>(device_values);
  succeeded &=
      cudaMemcpy(values, device_values, count * sizeof(float), cudaMemcpyDefault) == cudaSuccess;
  return cudaFree(device_values) == cudaSuccess && succeeded;
}

}  // namespace mdmini::testing
