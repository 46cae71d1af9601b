#include "cuda/device/probe.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <fstream>
#include <limits>

#include "cuda/backend.hpp"
#include "cuda/handles.hpp"
#include "kernels/common/probe.hpp"
#include "util/stopwatch.hpp"

namespace mdmini::cuda {
namespace {

using kernels::kProbeBlock;
using Word = std::uint32_t;

constexpr std::size_t kSmallBytes = 4 << 10;
constexpr std::size_t kMediumBytes = 1 << 20;
constexpr std::size_t kLargeBytes = 64 << 20;
constexpr int kDepth = 64;  ///< of the 3D array

std::string format_size(std::size_t bytes) {
  return bytes < kMediumBytes ? fmt::format("{} KiB", bytes >> 10)
                              : fmt::format("{} MiB", bytes >> 20);
}

Word get_test_word(std::size_t i, Word seed) { return (Word(i) + seed) * 2654435761U; }

void require_intact(bool is_intact, const std::string& name) {
  if (!is_intact) throw CorruptData(name + ": the data read back from the GPU is corrupt");
}

std::optional<int> find_numa_node(int index) {
  std::array<char, 32> id{};
  if (cudaDeviceGetPCIBusId(id.data(), int(id.size()), index) != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    return std::nullopt;
  }
  for (char& c : id) c = char(std::tolower(c));
  int node = -1;
  std::ifstream file(fmt::format("/sys/bus/pci/devices/{}/numa_node", id.data()));
  return file >> node && node >= 0 ? std::optional(node) : std::nullopt;
}

/// The runtime of CUDA 12.0 cannot load PTX from memory, and linking the driver would keep the
/// program from starting without one. So this calls it by name.
template <class Function, class... Args>
void call_driver(const char* name, Args... args) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  const CUresult status = reinterpret_cast<Function*>(dlsym(library, name))(args...);
  check(static_cast<cudaError_t>(status), std::string("calling ") + name);  // the codes agree
}

/// A kernel that scrambles one word. It is the same in every build, and any driver can compile it.
std::string make_scramble_ptx(int rounds) {
  std::string ptx =
      ".version 6.3\n.target sm_50\n.address_size 64\n.entry scramble(.param .u64 word) {\n"
      ".reg .u64 address;\n.reg .u32 x, y;\nld.param.u64 address, [word];\nld.u32 x, [address];\n";
  for (int i = 0; i < rounds; ++i) {
    ptx += fmt::format("mad.lo.u32 x, x, {}, 1;\nshr.u32 y, x, 15;\nxor.b32 x, x, y;\n", 2 * i + 3);
  }
  return ptx + "st.u32 [address], x;\nret;\n}\n";
}

Word compute_scrambled_zero(int rounds) {
  Word x = 0;
  for (int i = 0; i < rounds; ++i) {
    x = x * Word(2 * i + 3) + 1;
    x ^= x >> 15;
  }
  return x;
}

class Prober {
 public:
  std::vector<ProbeTime> times;

  /// Times one JIT compilation and launch. It is not repeated, because the driver caches the
  /// result.
  void time_jit(const std::string& name, int rounds) {
    const std::string ptx = make_scramble_ptx(rounds);
    DeviceArray<Word> word;
    Word* address = word.upload({0}, stream_);
    void* argument = static_cast<void*>(&address);
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    const Stopwatch watch;
    call_driver<decltype(cuModuleLoadData)>("cuModuleLoadData", &module, ptx.c_str());
    call_driver<decltype(cuModuleGetFunction)>("cuModuleGetFunction", &kernel, module, "scramble");
    call_driver<decltype(cuLaunchKernel)>("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, stream_,
                                          &argument, nullptr);
    const Word result = download(address, 1, stream_)[0];
    times.push_back({name, watch.get_seconds(), 0, ""});
    call_driver<decltype(cuModuleUnload)>("cuModuleUnload", module);
    require_intact(result == compute_scrambled_zero(rounds), name);
  }

  void time_allocations(bool has_pool, int device) {
    if (has_pool) {
      cudaMemPool_t pool = nullptr;
      std::uint64_t threshold =
          std::numeric_limits<std::uint64_t>::max();  // or each synchronization empties it
      check(cudaDeviceGetDefaultMemPool(&pool, device), "finding the memory pool");
      check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold),
            "sizing the pool");
    }
    for (const std::size_t bytes : {kSmallBytes, kLargeBytes}) {
      void* memory = nullptr;
      time_median("allocate plain, " + format_size(bytes), [&] {
        check(cudaMalloc(&memory, bytes), "allocating");
        check(cudaFree(memory), "freeing");
      });
      time_median("allocate pinned, " + format_size(bytes), [&] {
        check(cudaMallocHost(&memory, bytes), "allocating pinned memory");
        check(cudaFreeHost(memory), "freeing pinned memory");
      });
      if (!has_pool) continue;
      time_median("allocate pooled, " + format_size(bytes), [&] {
        check(cudaMallocAsync(&memory, bytes, stream_), "allocating from the pool");
        check(cudaFreeAsync(memory, stream_), "freeing to the pool");
      });
    }
  }

  void time_copies() {
    std::vector<Word> pageable(kLargeBytes / sizeof(Word));
    const Pinned<Word> pinned = allocate_pinned<Word>(pageable.size());
    DeviceArray<Word> device;
    device.reserve(pageable.size());
    for (const std::size_t bytes : {kSmallBytes, kMediumBytes, kLargeBytes}) {
      time_round_trip("pageable, " + format_size(bytes), pageable.data(), device.data(), bytes);
      time_round_trip("pinned, " + format_size(bytes), pinned.get(), device.data(), bytes);
    }
  }

  void time_launches() {
    constexpr unsigned kLaunchCount = 100;
    DeviceArray<unsigned> counter;
    const auto launch = [&](unsigned count) {
      for (unsigned i = 0; i < count; ++i)
        check(kernels::probe_count(counter.data(), stream_), "launching");
    };
    const auto time_counted = [&](const std::string& name, unsigned count, const auto& work) {
      counter.reserve_zeroed(1, stream_);
      const unsigned calls = time_median(name, work, count, "kernels");
      require_intact(download(counter.data(), 1, stream_)[0] == calls * count, name);
    };
    for (const unsigned count : {1U, kLaunchCount}) {
      time_counted(fmt::format("launch {} to a stream", count), count, [&] { launch(count); });
      const GraphExec graph = capture_graph(stream_, [&] { launch(count); });
      time_counted(fmt::format("launch {} as a graph", count), count,
                   [&] { check(cudaGraphLaunch(graph.get(), stream_), "launching a graph"); });
    }
  }

  template <class T>
  void time_atomics(T value) {
    constexpr unsigned kThreads = 1U << 20;
    for (const auto& [size, rounds] : {std::pair{1U, 2U}, {kThreads, 128U}}) {
      const std::string name =
          fmt::format("atomic add {}-bit, {}", 8 * sizeof(T), size == 1 ? "one address" : "spread");
      DeviceArray<T> counters;
      counters.reserve_zeroed(size, stream_);
      const auto add = [&, mask = size - 1, n = rounds] {
        check(kernels::probe_atomics(counters.data(), mask, value, kThreads, n, stream_),
              "launching");
      };
      const T sum = T(time_median(name, add, double(kThreads) * rounds, "adds")) *
                    (kThreads / size) * rounds * value;
      require_intact(download(counters.data(), size, stream_) == std::vector<T>(size, sum), name);
    }
  }

  /// Texels are small integers, so their sums and pairwise means are exact.
  void time_texture(cudaTextureFilterMode filter) {
    std::vector<float> texels(std::size_t{kProbeBlock} * kProbeBlock * kDepth);
    const Texture3d texture({int(kProbeBlock), int(kProbeBlock), kDepth},
                            cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindFloat), filter);
    const bool linear = filter == cudaFilterModeLinear;
    for (std::size_t i = 0; i < texels.size(); ++i)
      texels[i] = float(get_test_word(i, Word(linear)) >> 24);

    // One array is filled from the host and the other from the device, and the fetches check both.
    DeviceArray<float> on_device;
    const float* source = linear ? on_device.upload(texels, stream_) : texels.data();
    const auto kind = linear ? cudaMemcpyDeviceToDevice : cudaMemcpyHostToDevice;
    time_median(
        fmt::format("copy to a 3D array, {}, {}", linear ? "on the GPU" : "pageable",
                    format_size(texture.get_byte_count())),
        [&] { texture.upload_async(source, kind, stream_); }, double(texture.get_byte_count()),
        "B");

    constexpr int kPasses = 32;
    std::vector<float> expected(std::size_t{kProbeBlock} * kProbeBlock);
    for (std::size_t i = 0; i < texels.size(); ++i) {
      const bool blends = linear && (i + 1) % kProbeBlock != 0;  // the edge is clamped
      expected[i % expected.size()] += kPasses * 0.5F * (texels[i] + texels[blends ? i + 1 : i]);
    }
    DeviceArray<float> sums;
    sums.reserve_zeroed(expected.size(), stream_);
    const std::string name = linear ? "texture fetch, linear" : "texture fetch, point";
    const auto fetch = [&] {
      check(kernels::probe_texture(texture.get_texture(), linear ? 0.5F : 0, kDepth, kPasses,
                                   sums.data(), stream_),
            "launching");
    };
    time_median(name, fetch, double(texels.size()) * kPasses, "fetches");
    require_intact(download(sums.data(), expected.size(), stream_) == expected, name);
  }

 private:
  /// Records the median time of `work` plus a synchronization, after one warm-up call. Returns the
  /// number of calls.
  template <class Work>
  unsigned time_median(const std::string& name, const Work& work, double amount = 0,
                       const char* unit = "") {
    constexpr double kSeconds = 0.02;
    const auto time_once = [&] {
      const Stopwatch watch;
      work();
      check(cudaStreamSynchronize(stream_), "running the probe");
      return watch.get_seconds();
    };
    time_once();
    std::vector<double> seconds;
    for (const Stopwatch watch; seconds.size() < 5 || watch.get_seconds() < kSeconds;)
      seconds.push_back(time_once());
    std::ranges::sort(seconds);
    times.push_back({name, seconds[seconds.size() / 2], amount, unit});
    return unsigned(seconds.size()) + 1;
  }

  void time_round_trip(const std::string& kind, Word* host, Word* device, std::size_t bytes) {
    const std::size_t count = bytes / sizeof(Word);
    const auto seed = Word(times.size());  // so that stale data from an earlier copy fails
    const auto copy_bytes = [&](Word* to, const Word* from, cudaMemcpyKind direction) {
      return [=, this] {
        check(cudaMemcpyAsync(to, from, bytes, direction, stream_), "copying memory");
      };
    };
    for (std::size_t i = 0; i < count; ++i) host[i] = get_test_word(i, seed);
    time_median("copy to the GPU, " + kind, copy_bytes(device, host, cudaMemcpyHostToDevice),
                double(bytes), "B");
    std::fill_n(host, count, 0);
    time_median("copy from the GPU, " + kind, copy_bytes(host, device, cudaMemcpyDeviceToHost),
                double(bytes), "B");
    bool is_intact = true;
    for (std::size_t i = 0; i < count; ++i) is_intact &= host[i] == get_test_word(i, seed);
    require_intact(is_intact, "copy, " + kind);
  }

  Stream stream_owner_ = make_stream();
  cudaStream_t stream_ = stream_owner_.get();
};

}  // namespace

StartupProbe probe_startup(int index) {
  StartupProbe start;
  const auto check_startup = [&](cudaError_t status, const char* action) {
    if (status == cudaSuccess) return;
    open_device(index);  // throws a diagnosis for the common causes
    check(status, action);
  };
  Stopwatch watch;
  if (const auto reason = check_gpu_availability()) throw MachineError(*reason);
  start.times.push_back({"start the driver", watch.restart(), 0, ""});
  check_startup(cudaSetDevice(index), "opening the GPU");
  check_startup(cudaFree(nullptr), "making a context");
  start.times.push_back({"make a context", watch.restart(), 0, ""});

  DeviceArray<unsigned> counter;
  counter.reserve_zeroed(1, nullptr);
  check(cudaDeviceSynchronize(), "clearing memory");
  watch.restart();
  check_startup(kernels::probe_count(counter.data(), nullptr), "starting a first kernel");
  check(cudaDeviceSynchronize(), "running a first kernel");
  start.times.push_back({"load a module of the build", watch.restart(), 0, ""});
  require_intact(download(counter.data(), 1, nullptr)[0] == 1, "the first kernel");

  start.device = open_device(index);
  start.numa_node = find_numa_node(index);
  return start;
}

std::vector<ProbeTime> probe_device(const GpuProperties& gpu) {
  Prober prober;
  prober.time_jit("start the JIT compiler", 1);
  prober.time_jit("JIT 6,000 instructions, cold", 2000);
  prober.time_jit("JIT 6,000 instructions, cached", 2000);
  prober.time_allocations(get_attribute(cudaDevAttrMemoryPoolsSupported, gpu.index) != 0,
                          gpu.index);
  prober.time_copies();
  prober.time_launches();
  prober.time_atomics(1U);
  prober.time_atomics(0x180000001ULL);  // it carries into the upper half
  prober.time_texture(cudaFilterModePoint);
  prober.time_texture(cudaFilterModeLinear);
  return prober.times;
}

}  // namespace mdmini::cuda
