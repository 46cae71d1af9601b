#include "kernels/common/probe.hpp"

namespace mdmini::kernels {

__global__ void probe_count_kernel(unsigned* counter) { *counter += 1; }

template <class T>
__global__ void probe_atomics_kernel(T* counters, unsigned mask, T value, unsigned rounds) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  for (unsigned k = 0; k < rounds; ++k) atomicAdd(&counters[(i + k) & mask], value);
}

__global__ void probe_texture_kernel(cudaTextureObject_t texture, float shift, int depth,
                                     int passes, float* sums) {
  const float x = float(threadIdx.x) + 0.5F + shift;
  const float y = float(blockIdx.x) + 0.5F;
  float sum = 0;
  for (int pass = 0; pass < passes; ++pass) {
    for (int k = 0; k < depth; ++k) {
      // Each pass starts at another z, so that the compiler cannot reuse a fetch.
      const int z = k + pass < depth ? k + pass : k + pass - depth;
      sum += tex3D<float>(texture, x, y, float(z) + 0.5F);
    }
  }
  sums[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

cudaError_t probe_count(unsigned* counter, cudaStream_t stream) {
  probe_count_kernel<<<1, 1, 0, stream>>>(counter);
  return cudaGetLastError();
}

template <class T>
cudaError_t probe_atomics(T* counters, unsigned mask, T value, unsigned threads, unsigned rounds,
                          cudaStream_t stream) {
  probe_atomics_kernel<<<threads / kProbeBlock, kProbeBlock, 0, stream>>>(counters, mask, value,
                                                                          rounds);
  return cudaGetLastError();
}

template cudaError_t probe_atomics(unsigned*, unsigned, unsigned, unsigned, unsigned, cudaStream_t);
template cudaError_t probe_atomics(unsigned long long*, unsigned, unsigned long long, unsigned,
                                   unsigned, cudaStream_t);

cudaError_t probe_texture(cudaTextureObject_t texture, float shift, int depth, int passes,
                          float* sums, cudaStream_t stream) {
  probe_texture_kernel<<<kProbeBlock, kProbeBlock, 0, stream>>>(texture, shift, depth, passes,
                                                                sums);
  return cudaGetLastError();
}

}  // namespace mdmini::kernels
