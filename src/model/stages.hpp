// The stages of a run. Each has one name: in the source, in timers, in NVTX ranges and in reports.
#pragma once

#include "model/enums.hpp"

namespace mdmini {

enum class Stage {
  Plan,
  Bin,
  Scan,
  Sort,
  CellCopy,
  List,
  Step,  ///< force and integration, fused
  Force,
  Integrate,
  Thermostat,
  Barostat,
  Minimize,
  PairCheck,
  Measure,
  Skipped,  ///< GPU launches that had nothing to do and returned at once
  Host,     ///< the run loop between a backend's stages
  // These have no timer. `validate` reports them as the cause of a failure.
  Rebuild,  ///< the decision to rebuild the neighbor lists
  Field,
  Unknown
};

/// The number of stages that have a timer.
constexpr int kStageCount = static_cast<int>(Stage::Host) + 1;

constexpr EnumNames<kStageCount + 3> get_enum_names(Stage /*any*/) {
  return {"plan",    "bin",       "scan",       "sort",     "cell_copy", "list",    "step",
          "force",   "integrate", "thermostat", "barostat", "minimize",  "lookout", "measure",
          "skipped", "host",      "rebuild",    "field",    "unknown"};
}

}  // namespace mdmini
