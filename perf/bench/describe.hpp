// Formats results and fleets as text and documents.
#pragma once

#include "perf/bench/fleet.hpp"
#include "util/document.hpp"

namespace mdmini::perf::bench {

/// In millions, with its interval: "1234 (1230 to 1238)"
std::string describe(const Interval& score);
std::string describe(const SoakRound& round);

/// The outcome, in one line.
std::string summarize(const Result& result);
std::string summarize(const Fleet& fleet);

/// All but the summary.
Document to_document(const Result& result);
Document to_document(const Fleet& fleet);
Document make_disclosure_table(const Result& result);

}  // namespace mdmini::perf::bench
