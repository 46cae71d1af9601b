// Owns the arrays of a kernels::DeviceState, and transfers particles to and from the host.
#pragma once

#include <algorithm>
#include <numeric>

#include "cuda/handles.hpp"
#include "kernels/common/device_state.hpp"
#include "model/reduced_system.hpp"

namespace mdmini::cuda {

template <class F>
class DeviceStorage {
 public:
  DeviceStorage(const System& system, const ReducedSystem<F>& reduced, int device,
                cudaStream_t stream)
      : reduced_(reduced), device_(device), stream_(stream), size_(system.size()) {
    if (system.field) upload_field(system.field->filter);
    state.size = static_cast<std::uint32_t>(size_);
    state.positions = positions_.reserve(2 * size_);
    state.velocities = velocities_.reserve(2 * size_);
    state.ids = ids_.reserve(2 * size_);
    state.image_by_id = images_.reserve(size_);
    state.rank = rank_.reserve(size_);
    state.measurements = measurements_.reserve(kernels::kMaxMeasurements);
    state.position_by_id = exported_positions_.reserve(size_);
    state.velocity_by_id = exported_velocities_.reserve(size_);
    exported_images_.reserve(size_);
  }

  /// Takes over the ReducedSystem's current segment and box.
  void upload_parameters() {
    state.parameters = reduced_.get_parameters();
    state.parameters.pairs.coefficients =
        coefficients_.upload(reduced_.get_coefficients(), stream_);
    state.parameters.pair_energies = pair_energies_.upload(reduced_.get_pair_energies(), stream_);
    state.parameters.type_parameters =
        type_parameters_.upload(reduced_.get_type_parameters(), stream_);
  }

  /// Fills buffer 0 of each double buffer.
  void load(const State& initial) {
    std::vector<std::uint32_t> ids(size_);
    std::iota(ids.begin(), ids.end(), 0U);
    ids_.upload(ids, stream_);
    positions_.upload(reduced_.get_positions(initial), stream_);
    velocities_.upload(reduced_.get_velocities(initial), stream_);
    images_.upload(initial.image, stream_);
  }

  void set_grid(CellGrid grid) {
    state.grid = grid;
    state.cell_count = cell_count_.reserve_zeroed(grid.get_entry_count(), stream_);
    state.cell_start = cell_start_.reserve(grid.get_entry_count());
  }

  void allocate_force_export() { state.force_by_id = exported_forces_.reserve(size_); }

  /// Call it after an exporting measurement. The returned function downloads on its own stream.
  std::function<StateSnapshot()> snapshot_async(const Measurement& measurement,
                                                const MinimizerState& minimizer, bool with_force) {
    copy_async(exported_images_.data(), state.image_by_id, size_, stream_);
    check(cudaEventRecord(images_exported_.get(), stream_), "recording an event");
    check(cudaStreamWaitEvent(export_stream_.get(), images_exported_.get()),
          "waiting for an event");
    return [this, measurement, minimizer, with_force] {
      check(cudaSetDevice(device_), "opening the GPU");
      return reduced_.to_capture(
          {measurement, minimizer, download_staged(exported_positions_, size_),
           download_staged(exported_images_, size_), download_staged(exported_velocities_, size_),
           download_staged(exported_forces_, with_force ? size_ : 0)});
    };
  }

  [[nodiscard]] std::size_t get_byte_count() const {
    return sum_byte_counts(positions_, velocities_, ids_, images_, rank_, cell_count_, cell_start_,
                           measurements_, exported_positions_, exported_velocities_,
                           exported_forces_, exported_images_) +
           (field_ ? field_->get_byte_count() : 0);
  }

  kernels::DeviceState<F> state{};

 private:
  /// Through a pinned buffer, because the driver holds a lock while it copies to pageable memory.
  template <class T>
  std::vector<T> download_staged(const DeviceArray<T>& array, std::size_t count) {
    T* const staged = reinterpret_cast<T*>(staging_.get());
    std::vector<T> values;
    values.reserve(count);
    while (values.size() < count) {
      const std::size_t chunk = std::min(count - values.size(), staging_bytes_ / sizeof(T));
      copy(staged, array.data() + values.size(), chunk, export_stream_.get());
      values.insert(values.end(), staged, staged + chunk);
    }
    return values;
  }

  void upload_field(FieldFilter filter) {
    const auto texels = reduced_.get_texels();
    const Vec3i limit = Vec3i{get_attribute(cudaDevAttrMaxTexture3DWidth, device_),
                              get_attribute(cudaDevAttrMaxTexture3DHeight, device_),
                              get_attribute(cudaDevAttrMaxTexture3DDepth, device_)} -
                        Vec3i{2, 2, 2};
    const Vec3i size = reduced_.get_parameters().field.size;
    if (size.x > limit.x || size.y > limit.y || size.z > limit.z) {
      throw MachineError(
          fmt::format("the field's grid is {} x {} x {}, and this GPU's 3D textures hold "
                      "at most {} x {} x {} nodes",
                      size.x, size.y, size.z, limit.x, limit.y, limit.z));
    }
    constexpr std::size_t kBytes = sizeof(*texels.values);
    state.texels.filters = filter == FieldFilter::Hardware && std::is_same_v<F, Single>;
    field_.emplace(texels.size,
                   kBytes == 4 ? cudaCreateChannelDesc<float>() : cudaCreateChannelDesc<int2>(),
                   state.texels.filters ? cudaFilterModeLinear : cudaFilterModePoint);
    state.texels.texture = field_->get_texture();
    field_->upload_async(texels.values, cudaMemcpyHostToDevice, stream_);
  }

  const ReducedSystem<F>& reduced_;
  int device_;
  cudaStream_t stream_;
  Stream export_stream_ = make_stream();
  Event images_exported_ = make_untimed_event();
  std::size_t size_;
  std::size_t staging_bytes_ = std::min<std::size_t>(size_ * sizeof(Vec3d), 2 << 20);
  Pinned<std::byte> staging_ = allocate_pinned<std::byte>(staging_bytes_);
  std::optional<Texture3d> field_;
  DeviceArray<LennardJones<typename F::Real>> coefficients_;
  DeviceArray<PairEnergy<F>> pair_energies_;
  DeviceArray<TypeParameters<F>> type_parameters_;
  DeviceArray<Position<F>> positions_;
  DeviceArray<Velocity<F>> velocities_;
  DeviceArray<std::uint32_t> ids_;
  DeviceArray<Vec3i> images_;
  DeviceArray<std::uint32_t> rank_;
  DeviceArray<std::uint32_t> cell_count_;
  DeviceArray<std::uint32_t> cell_start_;
  DeviceArray<Measurement> measurements_;
  DeviceArray<Coord3<F>> exported_positions_;
  DeviceArray<Real3<F>> exported_velocities_;
  DeviceArray<Real3<F>> exported_forces_;
  DeviceArray<Vec3i> exported_images_;
};

}  // namespace mdmini::cuda
