// A failure as a self-contained directory for --replay: case.json and the checkpoint start.h5.
#pragma once

#include <array>
#include <filesystem>

#include "validate/harness/check.hpp"
#include "validate/harness/test_system.hpp"

namespace mdmini::validate {

constexpr std::array<const char*, 2> kCaseFiles{"case.json", "start.h5"};

/// Saves a short run that reproduces `mismatch`, which must have a step.
void save_case(const std::filesystem::path& directory, const TestSystem& test,
               const Mismatch& mismatch, const CheckContext& context);

/// Throws InputError.
TestSystem load_case(const std::filesystem::path& directory, const Backends& backends,
                     const std::vector<std::string>& overrides, const LogCallback& notify);

/// Checks the stages from `test.start` to `integrate.steps`.
void replay(const TestSystem& test, CheckContext& context);

}  // namespace mdmini::validate
