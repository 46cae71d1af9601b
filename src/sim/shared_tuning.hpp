// The tuner of a sweep. A lone run is tuned for latency, and runs that share a GPU for throughput.
#pragma once

#include "sim/device.hpp"

namespace mdmini {

/// Times candidates on `run_count` concurrent copies of one system, for a small fraction of the
/// time that `atom_steps` will take, or until `should_stop` returns true.
SharedTuning tune_for_throughput(const Config& config,
                                 const std::shared_ptr<const InitialState>& start,
                                 const SharedDevice& shared, double atom_steps,
                                 const std::function<bool()>& should_stop);

}  // namespace mdmini
