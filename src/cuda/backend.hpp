// The GPU backend's public interface, with no CUDA header. A build without nvcc finds no GPU.
#pragma once

#include <optional>

#include "model/backend.hpp"

namespace mdmini::cuda {

std::optional<CudaBuild> describe_build();

/// Why there is no GPU to use (no CUDA in this build, no driver, no device), with the fix; or
/// nothing if there is one. A driver too old for this build is a MachineError.
std::optional<std::string> check_gpu_availability();

/// The newest CUDA version that the driver supports, such as "13.0"; empty with no driver.
std::string get_driver_cuda_version();

/// Every GPU, with none opened. Only if `check_gpu_availability` gives no reason.
std::vector<Device> list_devices();

/// GPU `index`, not opened. Throws MachineError if it does not exist.
Device find_device(int index);

/// Makes GPU `index` this process's device. Throws MachineError, with the cause and the fix, if it
/// does not exist or this build cannot run on it.
Device open_device(int index);

/// Throws MachineError if `particles` at `density` would not fit in GPU memory. Call it before
/// generating a lattice.
void require_device_memory(const Device& device, const Config& config, double particles,
                           double density);

/// `system` must outlive the backend. Throws MachineError if it would not fit in the GPU's memory.
std::unique_ptr<Backend> make_backend(const Device& device, const System& system,
                                      const ComputeConfig& compute, const LogCallback& log);

}  // namespace mdmini::cuda
