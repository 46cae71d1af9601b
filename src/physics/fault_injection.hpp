// Fault injection, which proves that `mdmini validate` finds each fault. Outside the test-only
// build, `is_injected` is false at compile time.
#pragma once

#include "physics/math/vec3.hpp"

namespace mdmini {

enum class InjectedFault {
  None,
  DroppedNeighbor,
  MissedRebuild,
  WrongSign,
  WrongSlot,
  NeverLaunched,
  LostAtomic,
  HalfTexel,
  BitFlip,
  Crash,
  SkippedPairCheck,  ///< the missed-pair check finds nothing
  SlowStep           ///< for `mdmini compare` to find: one empty launch after each step
};

#ifdef MDMINI_FAULT_INJECTION
constexpr bool kInjectsFaults = true;
#else
constexpr bool kInjectsFaults = false;
#endif

/// The particle that single-particle faults affect.
constexpr unsigned kFaultParticleId = 7;

MDMINI_HD constexpr bool is_injected(InjectedFault injected_fault, InjectedFault fault) {
  return kInjectsFaults && injected_fault == fault;
}

}  // namespace mdmini
