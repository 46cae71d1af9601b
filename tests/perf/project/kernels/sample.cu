// 40 live values, which spill under a cap of 32 registers.
__global__ void hungry_kernel(float* x, int n) {
  float v[40];
#pragma unroll
  for (int i = 0; i < 40; ++i) v[i] = x[i * n];
#pragma unroll 1
  for (int k = 0; k < n; ++k) {
#pragma unroll
    for (int i = 0; i < 40; ++i) v[i] = v[i] * v[(i + 7) % 40] + 1;
  }
#pragma unroll
  for (int i = 0; i < 40; ++i) x[i * n] = v[i];
}

template <int kSize>
__global__ void reverse_kernel(int* x) {
  __shared__ int staged[kSize];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = staged[kSize - 1 - threadIdx.x];
}

template __global__ void reverse_kernel<128>(int*);
