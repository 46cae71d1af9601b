// Process isolation for HDF5, which can crash or loop on corrupt metadata. It reads user files in a
// child process with a CPU time limit, and the result is serialized through a pipe.
#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <mutex>

namespace mdmini::io {

/// Held during all calls to HDF5, which need not be built thread-safe, and during each fork, whose
/// child would otherwise inherit the library in the middle of another thread's call.
inline std::mutex hdf5_mutex;

/// One end of the pipe. The same calls send values in the child and receive them in the parent.
class Channel {
 public:
  Channel(std::FILE* pipe, bool is_sending) : pipe_(pipe), is_sending_(is_sending) {}

  void transfer(auto&... values) { (transfer_value(values), ...); }

 private:
  template <class T>
  void transfer_value(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      transfer_bytes(&value, sizeof value);
    } else {
      std::size_t size = value.size();
      transfer_value(size);
      value.resize(size);
      if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
        transfer_bytes(value.data(), size * sizeof value[0]);
      } else {
        for (auto& element : value) transfer_value(element);
      }
    }
  }
  void transfer_bytes(void* data, std::size_t size);

  std::FILE* pipe_;
  bool is_sending_;
};

/// Calls `read` in a child process, and then `transfer` in both processes. Rethrows the child's
/// FormatError; a crash or a timeout of the child is a FormatError too.
void read_in_child_process(const std::filesystem::path& file, const std::function<void()>& read,
                           const std::function<void(Channel&)>& transfer);

/// In the child, extends the CPU time limit by the time to read `number_count` values.
void extend_time_limit(double number_count);

}  // namespace mdmini::io
