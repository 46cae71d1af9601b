#include "cpu/backend.hpp"

#include <cstdlib>

#include "cpu/cluster_lists.hpp"
#include "cpu/engine.hpp"
#include "cpu/neighbor_lists.hpp"

namespace mdmini::cpu {
namespace {

/// By default an idle OpenMP thread spins for milliseconds, which makes a run on a busy machine ten
/// times slower. libgomp takes this setting only from the environment, in a later constructor.
[[gnu::constructor(101)]] void limit_openmp_spinning() {
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) setenv("GOMP_SPINCOUNT", "3000", 0);
}

template <class F>
using ListsFor = std::conditional_t<kIsFixed<F>, ClusterLists, NeighborLists<F>>;

}  // namespace

Device describe() { return {get_cpu_name(), get_host_memory_bytes(), std::nullopt}; }

std::unique_ptr<Backend> make_backend(const System& system, const ComputeConfig& compute) {
  return make_backend_with(detect_simd_level(), system, compute);
}

std::unique_ptr<Backend> make_backend_with(SimdLevel simd_level, const System& system,
                                           const ComputeConfig& compute) {
  return make_cpu_backend<ListsFor>(system, compute, simd_level);
}

}  // namespace mdmini::cpu
