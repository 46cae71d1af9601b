// The GPU backend of a build without nvcc.
#include "cuda/backend.hpp"
#include "cuda/device/probe.hpp"
#include "cuda/sharing.hpp"

namespace mdmini::cuda {

std::optional<CudaBuild> describe_build() { return std::nullopt; }

std::optional<std::string> check_gpu_availability() {
  return "this build is for the CPU alone; build with nvcc on the PATH to use a GPU";
}

[[noreturn]] static void throw_no_cuda() { throw MachineError(*check_gpu_availability()); }

std::string get_driver_cuda_version() { return ""; }
std::vector<Device> list_devices() { return {}; }
Device find_device(int) { throw_no_cuda(); }
Device open_device(int) { throw_no_cuda(); }
void require_device_memory(const Device&, const Config&, double, double) { throw_no_cuda(); }
std::unique_ptr<Backend> make_backend(const Device&, const System&, const ComputeConfig&,
                                      const LogCallback&) {
  throw_no_cuda();
}
void request_work_queues() {}
void enable_sharing() { throw_no_cuda(); }
void bind_thread(const Device&) {}
std::uint64_t get_free_memory_bytes() { throw_no_cuda(); }
StartupProbe probe_startup(int) { throw_no_cuda(); }
std::vector<ProbeTime> probe_device(const GpuProperties&) { throw_no_cuda(); }

}  // namespace mdmini::cuda
