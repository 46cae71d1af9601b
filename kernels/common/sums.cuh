// Warp and block reductions, and atomic additions.
#pragma once

#include "kernels/common/common.cuh"

namespace mdmini::kernels {

/// A butterfly reduction over each group of `lanes` adjacent lanes, a power of two.
template <class T>
__device__ T sum_over_lanes(T value, int lanes) {
  for (int distance = 1; distance < lanes; distance *= 2) value += shuffle_xor(value, distance);
  return value;
}

template <class T>
__device__ Vec3<T> sum_over_lanes(Vec3<T> value, int lanes) {
  for (int distance = 1; distance < lanes; distance *= 2) {
    const auto other = [&](T x) { return shuffle_xor(x, distance); };
    value = value + Vec3<T>{other(value.x), other(value.y), other(value.z)};
  }
  return value;
}

__device__ inline void atomic_add(std::int64_t* to, std::int64_t value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(to), value);
}

__device__ inline void atomic_add(float* to, float value) { atomicAdd(to, value); }

__device__ inline void atomic_add(double* to, double value) {
#if __CUDA_ARCH__ >= 600
  atomicAdd(to, value);
#else
  auto* bits = reinterpret_cast<unsigned long long*>(to);
  for (unsigned long long seen = *bits, expected = ~seen; seen != expected;) {
    expected = seen;
    seen = atomicCAS(bits, expected, __double_as_longlong(__longlong_as_double(expected) + value));
  }
#endif
}

/// A block reduction. Partial sums are in shared memory, so they hold no registers between calls.
template <int kCount>
class BlockSums {
 public:
  __device__ BlockSums() {
    if (threadIdx.x % kWarp < kLimbs) get_limbs(threadIdx.x / kWarp)[threadIdx.x % kWarp] = 0;
  }

  /// All threads of a warp call this together.
  __device__ void add(const ExactSum* terms) const {
    std::int64_t limbs[kLimbs];
    for (int k = 0; k < kLimbs; ++k) limbs[k] = k % 2 == 0 ? terms[k / 2].high : terms[k / 2].low;
    // A reduce-scatter: each shuffle halves the limbs that a lane sums, down to one.
    const unsigned lane = threadIdx.x % kWarp;
#pragma unroll
    for (int half = kLimbs / 2; half > 0; half /= 2) {
      const bool upper = (lane & half) != 0;
      for (int k = 0; k < half; ++k) {
        const std::int64_t sent = upper ? limbs[k] : limbs[k + half];
        limbs[k] = (upper ? limbs[k + half] : limbs[k]) + shuffle_xor(sent, half);
      }
    }
    for (int distance = kLimbs; distance < kWarp; distance *= 2)
      limbs[0] += shuffle_xor(limbs[0], distance);
    if (lane < kLimbs) get_limbs(threadIdx.x / kWarp)[lane] += limbs[0];
  }

  /// All threads of the block call this, once.
  __device__ void add_to(ExactSum* totals) const {
    __syncthreads();
    if (threadIdx.x >= kCount) return;
    ExactSum sum{};
    for (unsigned warp = 0; warp < blockDim.x / kWarp; ++warp) {
      sum += {get_limbs(warp)[2 * threadIdx.x], get_limbs(warp)[2 * threadIdx.x + 1]};
    }
    sum = sum.normalize();
    atomic_add(&totals[threadIdx.x].high, sum.high);
    atomic_add(&totals[threadIdx.x].low, sum.low);
  }

 private:
  static constexpr int kLimbs = 2 * kCount;  ///< a power of two

  __device__ static std::int64_t* get_limbs(unsigned warp) {
    __shared__ std::int64_t sums[kMaxBlock / kWarp][kLimbs];
    return sums[warp];
  }
};

using ObservedSums = BlockSums<Observables::kCount>;

}  // namespace mdmini::kernels
