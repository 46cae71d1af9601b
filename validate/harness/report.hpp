// An outcome for the terminal, as JSON and as JUnit XML.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/record.hpp"
#include "validate/harness/runner.hpp"

namespace mdmini::validate {

/// The table row of one case, if result `done - 1` is its last and any of its checks ran. The
/// first call also returns the header.
std::vector<std::string> format_table_rows(const Outcome& outcome, std::size_t done);

/// The largest error of each quantity, and the reasons for skipped checks.
std::vector<std::string> format_details(const Outcome& outcome);

/// The first failure in full, and the counts.
std::vector<std::string> format_verdict(const Outcome& outcome);

std::string to_json_text(const Outcome& outcome, const std::optional<CudaBuild>& cuda);
std::string to_junit(const Outcome& outcome);

std::string format_replay_command(const std::string& directory, bool gpu);

}  // namespace mdmini::validate
