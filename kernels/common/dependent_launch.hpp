#pragma once

namespace mdmini::kernels {

/// For every Launcher that has not launched yet. A block that waits for its predecessor holds a
/// multiprocessor, which other streams could use. Call it before other threads launch kernels.
void disable_dependent_launch();

}  // namespace mdmini::kernels
