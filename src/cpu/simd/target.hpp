// The kernels for the instructions that the including file is compiled for.
//
// That file must emit no inline function outside Highway's namespace for its target: the linker
// could pick that copy for a processor without the instructions. So the kernels are flattened.
#pragma once

#include "cpu/simd/cluster_list.hpp"
#include "cpu/simd/cluster_pairs.hpp"
#include "cpu/simd/list.hpp"
#include "cpu/simd/pairs.hpp"
#include "cpu/simd/step.hpp"

namespace mdmini::cpu::HWY_NAMESPACE {

template <class F>
constexpr Kernels<F> kKernels{list_chunk<F>, pair_forces<F>, pair_sums<F>};

constexpr KernelsByFormat kKernelsByFormat{
    {list_clusters, reset_sites, add_cluster_forces, sum_cluster_pairs},
    kKernels<Single>,
    kKernels<Double>,
    step_particles<Fixed>,
    step_particles<Single>,
    step_particles<Double>};

}  // namespace mdmini::cpu::HWY_NAMESPACE
