#pragma once

#include "cpu/backend.hpp"
#include "validate/harness/test_system.hpp"

namespace mdmini::validate {

inline Backends make_cpu_backends() {
  return {cpu::describe(), cpu::make_backend, cpu::make_all_pairs_backend, cpu::make_backend};
}

}  // namespace mdmini::validate
