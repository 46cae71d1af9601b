// The executable is built for plain x86-64, and holds its hot code again for wider instructions.
// The bits are the same on each.
#pragma once

namespace mdmini::cpu {

/// A processor that has one also has those before it.
enum class SimdLevel { Baseline, Avx2, Avx512 };

inline SimdLevel detect_simd_level() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    const bool avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512bw");
    return avx512 ? SimdLevel::Avx512 : SimdLevel::Avx2;
  }
#endif
  return SimdLevel::Baseline;
}

#ifdef __x86_64__
[[gnu::target("avx512f,avx512vl,avx512dq,avx512bw,fma,bmi2"),
  gnu::flatten]] void with_avx512(const auto& work) {
  work();
}

[[gnu::target("avx2,fma,bmi2"), gnu::flatten]] void with_avx2(const auto& work) { work(); }
#endif

/// Runs the scalar code `work` as compiled for `instructions`.
void dispatch_simd([[maybe_unused]] SimdLevel simd_level, const auto& work) {
#ifdef __x86_64__
  if (simd_level == SimdLevel::Avx512) return with_avx512(work);
  if (simd_level == SimdLevel::Avx2) return with_avx2(work);
#endif
  work();
}

}  // namespace mdmini::cpu
