// The kernels' inline PTX and warp intrinsics. All lanes must call a warp intrinsic together.
#pragma once

#include <cuda_runtime.h>

namespace mdmini::kernels {

constexpr unsigned kAllLanes = ~0U;

template <class T>
__device__ T shuffle(T value, int lane) {
  return __shfl_sync(kAllLanes, value, lane);
}
template <class T>
__device__ T shuffle_xor(T value, int mask) {
  return __shfl_xor_sync(kAllLanes, value, mask);
}
__device__ inline unsigned vote_ballot(bool vote) { return __ballot_sync(kAllLanes, vote); }
__device__ inline bool vote_all(bool vote) { return __all_sync(kAllLanes, vote) != 0; }
__device__ inline void sync_warp() { __syncwarp(); }

/// The shuffle tells the compiler that all lanes agree, so loops over warps need no convergence
/// checks.
__device__ inline int get_warp_index() { return shuffle(int(threadIdx.x / 32), 0); }

// Tensor cores and warp reductions (sm_80+). The host pass sees them too.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
#define MDMINI_HAS_TENSOR_CORES
__device__ inline int reduce_min(int value) { return __reduce_min_sync(kAllLanes, value); }
__device__ inline int reduce_max(int value) { return __reduce_max_sync(kAllLanes, value); }
__device__ inline int reduce_sum(int value) { return __reduce_add_sync(kAllLanes, value); }
__device__ inline unsigned sum_bytes(unsigned bytes) { return __dp4a(bytes, 0x01010101U, 0U); }

__device__ inline unsigned get_shared_address(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}

/// Loads four 8 x 8 matrices of halves from shared memory. Each lane gives the address of one row.
__device__ inline void load_matrices(unsigned row_address, unsigned (&matrices)[4]) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"(row_address));
}

/// sums = left * right + initial: 16 x 8 by 8 x 8 halves, with sums in single precision.
__device__ inline void multiply_add_matrices(const unsigned (&left)[2], unsigned right,
                                             const float (&initial)[4], float (&sums)[4]) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%7, %8, %9, %10};"
      : "=f"(sums[0]), "=f"(sums[1]), "=f"(sums[2]), "=f"(sums[3])
      : "r"(left[0]), "r"(left[1]), "r"(right), "f"(initial[0]), "f"(initial[1]), "f"(initial[2]),
        "f"(initial[3]));
}
#endif

__device__ inline unsigned long long read_global_timer() {
  unsigned long long nanoseconds = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

// Programmatic dependent launch (sm_90+): the trigger lets the next kernel start early, and the
// wait blocks until the preceding kernel's global-memory writes are visible.
#if __CUDA_ARCH__ >= 900
__device__ inline void trigger_dependent_launch() {
  asm volatile("griddepcontrol.launch_dependents;");
}
__device__ inline void wait_for_preceding_kernel() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}
#else
__device__ inline void trigger_dependent_launch() {}
__device__ inline void wait_for_preceding_kernel() {}
#endif

__device__ inline void prefetch_to_l1(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

__device__ inline float approximate_sqrt(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// The compiler may not move memory accesses across this call.
__device__ inline void insert_compiler_barrier() { asm volatile("" ::: "memory"); }
/// The compiler must compute `value` here, and may not defer that to its first use.
__device__ inline void force_into_register(unsigned& value) { asm volatile("" : "+r"(value)); }

}  // namespace mdmini::kernels
