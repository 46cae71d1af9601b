// Long runs in `fixed`, against the hashes of the CPU's all-pairs run.
#pragma once

#include <array>

#include "validate/checks/checks.hpp"

namespace mdmini::validate {

struct LongRun {
  const char* name;  ///< of a stage case
  std::int64_t quick_steps;
  std::int64_t steps;
};

constexpr std::array<LongRun, 7> kLongRuns{{{"melt", 6000, 100'000},
                                            {"bussi", 1000, 100'000},
                                            {"mttk", 1000, 20'000},
                                            {"langevin_field", 1000, 20'000},
                                            {"hot_gas", 1000, 20'000},
                                            {"barostat", 1000, 5000},
                                            {"fire", 500, 500}}};

void check_hashes(const TestSystem& test, const std::string& name, std::int64_t steps,
                  CheckContext& context);

/// The text of references/hashes.json, from `backends.all_pairs`. Throws Mismatch if that does not
/// agree with the oracle and with the reference trajectory from each run's start.
std::string make_hashes(Backends backends);

}  // namespace mdmini::validate
