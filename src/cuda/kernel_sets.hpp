// What differs between the kernel sets on the host: list storage, and the launches of a batch.
#pragma once

#include "cuda/handles.hpp"
#include "cuda/tuning/kernel_config.hpp"
#include "model/neighbor_list_snapshot.hpp"

namespace mdmini::cuda {

using kernels::DeviceState, kernels::Launcher;

template <class F>
class KernelSetRunner {
 public:
  explicit KernelSetRunner(cudaStream_t stream) : stream_(stream) {}
  virtual ~KernelSetRunner() = default;

  // As in BatchDevice.
  virtual void configure(const TuningProblem&, const KernelConfig&, const CellGrid&) = 0;
  virtual void allocate_lists(const ListCapacity&) = 0;
  virtual void set_halo_capacity(std::uint32_t /*max_halo_size*/) {}

  virtual void launch_list(Launcher&, const DeviceState<F>&) const = 0;
  virtual void launch_measure(Launcher&, const DeviceState<F>&) const = 0;
  virtual void launch_step(Launcher&, const DeviceState<F>&, int step_index) const = 0;

  virtual void download_lists(NeighborListSnapshot&, const ListCapacity& required) const = 0;
  [[nodiscard]] virtual std::int64_t count_entries(const ListCapacity& required) const = 0;
  [[nodiscard]] virtual std::size_t get_byte_count() const = 0;

 protected:
  cudaStream_t stream_;
};

}  // namespace mdmini::cuda
