// Microbenchmark kernels with results that the host can verify. Launchers return the launch status.
#pragma once

#include <cuda_runtime.h>

namespace mdmini::kernels {

constexpr unsigned kProbeBlock = 256;

/// One thread adds 1.
cudaError_t probe_count(unsigned* counter, cudaStream_t stream);

/// Thread i of `threads` adds `value` to counters[(i + k) & mask], for each k below `rounds`.
/// `threads` is a multiple of kProbeBlock.
template <class T>
cudaError_t probe_atomics(T* counters, unsigned mask, T value, unsigned threads, unsigned rounds,
                          cudaStream_t stream);

/// sums[x + kProbeBlock * y] gets the texture summed along z, `passes` times over, at `shift` along
/// x from the texels' centres. The texture is kProbeBlock texels wide and high, and `passes` is at
/// most `depth`.
cudaError_t probe_texture(cudaTextureObject_t texture, float shift, int depth, int passes,
                          float* sums, cudaStream_t stream);

}  // namespace mdmini::kernels
