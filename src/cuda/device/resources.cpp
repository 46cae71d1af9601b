#include "cuda/device/resources.hpp"

#include <map>
#include <set>

#include "cuda/device/compiled.hpp"
#include "cuda/handles.hpp"

namespace mdmini::cuda {

/// What `ptxas -v` printed.
const std::map<std::string_view, std::string_view>& ptxas_logs();

namespace {

std::vector<CompiledKernel> parse_embedded_log() {
  return parse_ptxas_log(ptxas_logs().at("ptxas.log"));
}

const std::vector<CompiledKernel>& get_compiled_kernels() {
  static const std::vector<CompiledKernel> kernels = [] {
    std::vector<CompiledKernel> all = parse_embedded_log();
    find_machine_code("/proc/self/exe", all);
    return all;
  }();
  return kernels;
}

}  // namespace

std::vector<int> get_sass_targets() {
  std::set<int> targets;
  for (const CompiledKernel& kernel : parse_embedded_log()) targets.insert(kernel.target);
  return {targets.begin(), targets.end()};
}

KernelResources get_resources(const kernels::KernelLaunch& kernel, const GpuProperties& gpu) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel.function), "reading a kernel's attributes");
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, kernel.function, kernel.dimensions.block, kernel.dimensions.shared_bytes),
        "computing a kernel's occupancy");
  KernelResources resources;
  resources.registers = attributes.numRegs;
  resources.local_bytes = static_cast<int>(attributes.localSizeBytes);
  resources.shared_bytes =
      static_cast<int>(attributes.sharedSizeBytes + kernel.dimensions.shared_bytes);
  resources.block = kernel.dimensions.block;
  const int warps = (kernel.dimensions.block + kernels::kWarp - 1) / kernels::kWarp;
  resources.occupancy = double(blocks * warps * kernels::kWarp) /
                        get_attribute(cudaDevAttrMaxThreadsPerMultiProcessor, gpu.index);

  resources.function = parse_kernel_name(kernel.name->name());
  for (const CompiledKernel& candidate : get_compiled_kernels()) {
    if (!gpu.jit && candidate.target == attributes.binaryVersion &&
        parse_kernel_name(candidate.mangled) == resources.function) {
      resources.spill_store_bytes = candidate.spill_store_bytes;
      resources.spill_load_bytes = candidate.spill_load_bytes;
      resources.code_hash = candidate.code_hash;
      resources.instructions = candidate.instructions;
    }
  }
  return resources;
}

}  // namespace mdmini::cuda
