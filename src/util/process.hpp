// Child processes and worker threads.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "util/errors.hpp"

namespace mdmini {

using Strings = std::vector<std::string>;

struct ProcessResult {
  enum class Termination { Exited, Crashed, TimedOut };
  Termination termination = Termination::Exited;
  int code = 0;        ///< the exit code, or the number of the terminating signal
  std::string output;  ///< stdout and stderr together

  [[nodiscard]] bool has_code(ExitCode expected) const {
    return termination == Termination::Exited && code == int(expected);
  }
  [[nodiscard]] bool is_ok() const { return has_code(ExitCode::Ok); }
  /// The exit code or signal, with the line of `output` that most likely gives the cause.
  [[nodiscard]] std::string describe_failure() const;
};

/// A forked process with a pipe to its parent. It is killed when this object is destroyed, or when
/// the thread that forked it ends.
class ChildProcess {
 public:
  /// The child calls `body` with the pipe's write end, then exits with 0. Throws MachineError.
  explicit ChildProcess(const std::function<void(int)>& body);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// The read end, which this object closes.
  [[nodiscard]] int get_pipe() const { return pipe_; }
  /// Reaps the child; after `timeout_seconds`, by `kill`. Call `wait` or `kill` at most once.
  ProcessResult wait(std::optional<double> timeout_seconds = {});
  /// Sends SIGKILL to the child and to any process group that it leads, and reaps it.
  ProcessResult kill();

 private:
  int pid_ = 0;  ///< 0 once reaped
  int pipe_ = -1;
};

/// In `environment`, "NAME=VALUE" sets a variable and "NAME" removes one. A program that cannot be
/// started exits with 127. After `timeout_seconds`, its process group is killed.
ProcessResult execute(const Strings& command, const Strings& environment = {},
                      std::optional<double> timeout_seconds = {});

/// Disables the CUDA driver's PTX JIT compilation, so that only SASS can run.
Strings get_native_environment();
/// Enables PTX JIT compilation, with the directory `cache` as the driver's cache.
Strings get_jit_environment(const std::filesystem::path& cache);

/// Searches the PATH, unless `name` has a slash.
std::optional<std::filesystem::path> find_program(const std::string& name);

/// Calls `work` for each index below `count`, on `thread_count` threads.
void run_in_parallel(std::size_t count, std::size_t thread_count,
                     const std::function<void(std::size_t)>& work);

}  // namespace mdmini
