#include "sim/device.hpp"

#include <algorithm>
#include <charconv>

#include "cpu/backend.hpp"
#include "cuda/backend.hpp"
#include "model/cells.hpp"
#include "model/units.hpp"

namespace mdmini {

int parse_gpu_index(const std::string& request) {
  if (request == "auto" || request == "gpu") return 0;
  const std::string prefix = "gpu:";
  if (request.rfind(prefix, 0) == 0) {
    int index = 0;
    const char* const end = request.data() + request.size();
    const auto [stop, error] = std::from_chars(request.data() + prefix.size(), end, index);
    if (error == std::errc{} && stop == end && index >= 0) return index;
  }
  throw InputError("--device " + request + ": expected auto, cpu, gpu or gpu:N");
}

std::string get_default_verdict_device() { return cuda::describe_build() ? "gpu" : "auto"; }

Device choose_device(const std::string& request, const LogCallback& notify) {
  if (request == "cpu") return cpu::describe();
  const int index = parse_gpu_index(request);
  const std::optional<std::string> reason = cuda::check_gpu_availability();
  if (!reason) return cuda::open_device(index);
  if (request != "auto") throw MachineError("--device " + request + ": no GPU to use: " + *reason);
  notify("running on the CPU, with no GPU to use: " + *reason);
  return cpu::describe();
}

BackendFactory get_backend_factory(const Device& device, const LogCallback& notify) {
  if (!device.gpu) return cpu::make_backend;
  return [=](const System& system, const ComputeConfig& compute) {
    return cuda::make_backend(device, system, compute, notify);
  };
}

BackendFactory get_backend_factory(const Device& device, const SharedTuning& tuning,
                                   const LogCallback& notify) {
  Device partition = device;
  if (partition.gpu)
    partition.gpu->multiprocessors = std::max(1, device.gpu->multiprocessors / tuning.gpu_divisor);
  return [tuning, make_backend = get_backend_factory(partition, notify)](const System& system,
                                                                         ComputeConfig compute) {
    compute.skin = compute.skin.value_or(tuning.skin * Units(system).length);
    return make_backend(system, compute);
  };
}

MemoryEstimate estimate_memory(const InitialState& start, const ComputeConfig& compute) {
  constexpr double kMaxTunedSkin = 1;
  constexpr double kHostBytesPerRun = 48e6;  // mostly the address space of thread stacks
  constexpr double kBackendBytesPerRun = 16e6;
  const System& system = start.system;
  const double unit = Units(system).length;
  const Vec3d box_lengths = system.composition.box.length * (start.state.barostat.box_scale / unit);
  const float radius2 =
      list_radius2(get_max_r_cut(system) / unit,
                   compute.skin ? *compute.skin / unit : kMaxTunedSkin, box_lengths);
  const auto particles = double(system.size());
  const double neighbors = std::min(
      particles,
      estimate_neighbor_count(estimate_local_density(start.state, box_lengths, radius2), radius2));
  const double field_bytes = system.field ? 16 * double(system.field->grid.energy.size()) : 0;
  return {kHostBytesPerRun + field_bytes + 700 * particles,
          kBackendBytesPerRun + field_bytes + (400 + 6 * neighbors) * particles};
}

}  // namespace mdmini
