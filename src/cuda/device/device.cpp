// Device enumeration, and the check that this build runs on a device.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <fstream>
#include <string_view>

#include "cuda/backend.hpp"
#include "cuda/device/diagnosis.hpp"
#include "cuda/device/resources.hpp"
#include "cuda/handles.hpp"
#include "kernels/common/device_state.hpp"

namespace mdmini::cuda {
namespace {

int get_device_count() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "enumerating GPUs");
  return count;
}

Device describe_gpu(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's properties");
  GpuProperties gpu;
  gpu.index = index;
  gpu.uuid = "GPU";
  for (int i = 0; i < 16; ++i) {
    const bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    gpu.uuid += fmt::format("{}{:02x}", dash ? "-" : "", std::uint8_t(properties.uuid.bytes[i]));
  }
  gpu.compute_capability = 10 * properties.major + properties.minor;
  gpu.multiprocessors = properties.multiProcessorCount;
  gpu.max_sm_clock_mhz = get_attribute(cudaDevAttrClockRate, index) / 1000;
  gpu.max_memory_clock_mhz = get_attribute(cudaDevAttrMemoryClockRate, index) / 1000;
  std::ifstream("/sys/module/nvidia/version") >> gpu.driver;
  gpu.driver_cuda = get_driver_cuda_version();
  const char* forced = std::getenv("CUDA_FORCE_PTX_JIT");
  gpu.jit = (forced != nullptr && std::string_view(forced) == "1") ||
            needs_jit(*describe_build(), gpu.compute_capability);
  return {properties.name, properties.totalGlobalMem, gpu};
}

}  // namespace

std::optional<CudaBuild> describe_build() {
  const int cub = kernels::get_cub_version();
  return CudaBuild{
      MDMINI_CUDA_TOOLKIT,  fmt::format("{}.{}.{}", cub / 100000, cub / 100 % 1000, cub % 100),
      MDMINI_CUDA_FLAGS,    get_sass_targets(),
      {MDMINI_PTX_TARGETS}, MDMINI_CUDA_HOST_COMPILER};
}

std::string get_driver_cuda_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "querying the driver version");
  return version == 0 ? "" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::optional<std::string> check_gpu_availability() {
  // With no driver installed, CUDA's own error reports an outdated one.
  if (get_driver_cuda_version().empty()) return describe_missing_driver();
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorStubLibrary) return describe_missing_driver();
  if (status == cudaErrorNoDevice) {
    return "the NVIDIA driver shows no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES";
  }
  if (status == cudaErrorInsufficientDriver) {
    throw MachineError(describe_old_driver(*describe_build(), get_driver_cuda_version()));
  }
  check(status, "enumerating GPUs");
  return std::nullopt;
}

std::vector<Device> list_devices() {
  std::vector<Device> devices(get_device_count());
  for (std::size_t i = 0; i < devices.size(); ++i) devices[i] = describe_gpu(int(i));
  return devices;
}

Device find_device(int index) {
  if (const auto reason = check_gpu_availability()) throw MachineError(*reason);
  if (const int count = get_device_count(); index >= count) {
    throw MachineError(
        fmt::format("there is no GPU {}: this machine shows {}, counted from 0", index, count));
  }
  return describe_gpu(index);
}

Device open_device(int index) {
  Device device = find_device(index);
  check(cudaSetDevice(index), "opening " + device.name);
  const cudaError_t status = kernels::launch_empty_kernel(nullptr);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    throw MachineError(describe_missing_code(*describe_build(), device));
  }
  if (status == cudaErrorUnsupportedPtxVersion) {
    throw MachineError(describe_new_ptx(*describe_build(), device));
  }
  check(status, "starting a first kernel on " + device.name);
  check(cudaDeviceSynchronize(), "running a first kernel on " + device.name);
  return device;
}

}  // namespace mdmini::cuda
