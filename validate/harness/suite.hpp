// The plans of checks, ordered so that the first failure most likely names the faulty stage.
#pragma once

#include "validate/harness/runner.hpp"
#include "validate/harness/test_system.hpp"

namespace mdmini::validate {

struct SuiteOptions {
  bool full = false;
  std::vector<std::string> only;         ///< glob patterns; a check's name must contain one
  std::vector<std::string> overrides;    ///< of compute.*; a precision or kernel set selects
  std::filesystem::path case_directory;  ///< for the first failure that can be saved; may be empty
};

/// The built-in checks. Throws InputError if a pattern, precision or kernel set selects none.
Plan make_built_in_plan(const Backends& backends, const SuiteOptions& options);

/// The stages of the user's own system. Throws what a run of it would throw at its start.
Plan make_config_plan(TestSystem test, const SuiteOptions& options);

Plan make_replay_plan(TestSystem test, const SuiteOptions& options);

}  // namespace mdmini::validate
