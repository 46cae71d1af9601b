// Resource usage and code hashes of kernels, from ptxas logs and cubins. It needs no CUDA tool.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mdmini::cuda {

struct CompiledKernel {
  std::string mangled;
  int target = 0;  ///< 90 for sm_90
  int registers = 0;
  int spill_store_bytes = 0;
  int spill_load_bytes = 0;
  int stack_bytes = 0;
  int shared_bytes = 0;   ///< static
  int instructions = 0;   ///< without NOPs
  std::string code_hash;  ///< empty until its machine code is found
};

/// The kernels in the output of `ptxas -v`.
std::vector<CompiledKernel> parse_ptxas_log(std::string_view log);

/// Fills in `instructions` and `code_hash` from the cubins in `file`: an object, an archive or an
/// executable. It finds none where a flag has made nvcc compress them.
void find_machine_code(const std::string& file, std::vector<CompiledKernel>& kernels);

/// A kernel's name and template arguments, from within any mangled name that holds it.
std::string parse_kernel_name(const std::string& mangled);

}  // namespace mdmini::cuda
