#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace mdmini {

enum class ExitCode {
  Ok = 0,
  CheckFailed = 1,
  BadInput = 2,
  Machine = 3,
  Unstable = 4,
  Stopped = 5,
  Inconclusive = 6
};

/// Bad usage or input. The message names the file, the location and the cause.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The machine cannot do it: no GPU, no kernel image, memory, disk.
struct MachineError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Numerical instability. The message names the step, the particle and the likely cause.
struct UnstableError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An UnstableError from a backend, with its step and particle.
struct InstabilityError : UnstableError {
  InstabilityError(const std::string& message, std::int64_t when, std::uint32_t who)
      : UnstableError(message), step(when), particle(who) {}
  std::int64_t step;
  std::uint32_t particle;
};

}  // namespace mdmini
