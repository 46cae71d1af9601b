// RAII owners of CUDA's handles.
#pragma once

#include <cuda_runtime.h>
#include <fmt/format.h>

#include <memory>
#include <vector>

#include "cuda/memory.hpp"
#include "kernels/common/launcher.hpp"
#include "physics/math/vec3.hpp"

namespace mdmini::cuda {

using kernels::check;

template <auto kRelease>
struct Release {
  /// Ignores the status: a release fails only after an error that was already reported.
  void operator()(auto handle) const { static_cast<void>(kRelease(handle)); }
};
template <class Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<kRelease>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;
template <class T>
using Pinned = std::unique_ptr<T, ReleaseMemory>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

inline Event make_untimed_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return Event(event);
}

/// Thread-local capture mode lets the writer thread copy meanwhile.
GraphExec capture_graph(cudaStream_t stream, const auto& launch) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "capturing a graph");
  cudaGraph_t graph = nullptr;
  try {
    launch();
  } catch (...) {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph), "capturing a graph");
  const Owned<cudaGraph_t, cudaGraphDestroy> owner(graph);
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiateWithFlags(&instance, graph, 0), "instantiating a graph");
  return GraphExec(instance);
}

template <class T>
Pinned<T> allocate_pinned(std::size_t count) {
  auto memory = allocate_memory(MemoryKind::Pinned, count * sizeof(T));
  return {static_cast<T*>(memory.release()), memory.get_deleter()};
}

template <class T>
void copy_async(T* to, const T* from, std::size_t count, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream), "copying memory");
}

/// Copies in either direction, and synchronizes the stream.
template <class T>
void copy(T* to, const T* from, std::size_t count, cudaStream_t stream) {
  copy_async(to, from, count, stream);
  check(cudaStreamSynchronize(stream), "running the kernels");
}

template <class T>
std::vector<T> download(const T* from, std::size_t count, cudaStream_t stream) {
  std::vector<T> values(count);
  copy(values.data(), from, count, stream);
  return values;
}

/// Device memory that only grows, and loses its contents when it does.
template <class T>
class DeviceArray {
 public:
  T* reserve(std::size_t count) {
    if (count <= capacity_) return data();
    *this = {};
    memory_ = allocate_memory(MemoryKind::Device, count * sizeof(T));
    capacity_ = count;
    return data();
  }

  T* reserve_zeroed(std::size_t count, cudaStream_t stream) {
    check(cudaMemsetAsync(reserve(count), 0, count * sizeof(T), stream), "clearing memory");
    check(cudaStreamSynchronize(stream), "clearing memory");  // see ReleaseMemory
    return data();
  }

  T* upload(const std::vector<T>& values, cudaStream_t stream) {
    copy(reserve(values.size()), values.data(), values.size(), stream);
    return data();
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] std::size_t get_byte_count() const { return capacity_ * sizeof(T); }

 private:
  std::unique_ptr<void, ReleaseMemory> memory_;
  std::size_t capacity_ = 0;
};

std::size_t sum_byte_counts(const auto&... arrays) { return (arrays.get_byte_count() + ...); }

/// A 3D array and the texture that reads it, at unnormalized coordinates.
class Texture3d {
 public:
  Texture3d(Vec3i size, cudaChannelFormatDesc format, cudaTextureFilterMode filter)
      : size_(size), texel_bytes_((format.x + format.y) / 8) {
    cudaArray_t array = nullptr;
    check(cudaMalloc3DArray(&array, &format, make_cudaExtent(size.x, size.y, size.z)),
          "allocating a 3D array");
    array_.reset(array);
    cudaResourceDesc resource{};
    resource.resType = cudaResourceTypeArray;
    resource.res.array.array = array;
    cudaTextureDesc texture{};
    for (auto& mode : texture.addressMode) mode = cudaAddressModeClamp;
    texture.filterMode = filter;
    texture.readMode = cudaReadModeElementType;
    check(cudaCreateTextureObject(&texture_, &resource, &texture, nullptr), "creating a texture");
  }
  Texture3d(const Texture3d&) = delete;
  Texture3d& operator=(const Texture3d&) = delete;
  ~Texture3d() { static_cast<void>(cudaDestroyTextureObject(texture_)); }

  void upload_async(const void* texels, cudaMemcpyKind kind, cudaStream_t stream) const {
    cudaMemcpy3DParms parameters{};
    parameters.srcPtr =
        make_cudaPitchedPtr(const_cast<void*>(texels), size_.x * texel_bytes_, size_.x, size_.y);
    parameters.dstArray = get_array();
    parameters.extent = make_cudaExtent(size_.x, size_.y, size_.z);
    parameters.kind = kind;
    check(cudaMemcpy3DAsync(&parameters, stream), "copying to a 3D array");
  }

  [[nodiscard]] cudaArray_t get_array() const { return array_.get(); }
  [[nodiscard]] cudaTextureObject_t get_texture() const { return texture_; }
  [[nodiscard]] std::size_t get_byte_count() const {
    return size_.as<std::size_t>().product() * texel_bytes_;
  }

 private:
  Owned<cudaArray_t, cudaFreeArray> array_;
  cudaTextureObject_t texture_ = 0;
  Vec3i size_;
  std::size_t texel_bytes_;
};

inline int get_attribute(cudaDeviceAttr attribute, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, device), "reading the GPU's properties");
  return value;
}

}  // namespace mdmini::cuda
