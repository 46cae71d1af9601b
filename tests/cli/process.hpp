// Starts programs as a shell would, and collects what they print.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace mdmini::testing {

using Arguments = std::vector<std::string>;

/// The path of a program in this test's build directory.
std::filesystem::path executable(const std::string& name = "mdmini");

struct Outcome {
  int code = 0;  ///< 128 + N after signal N
  std::string out;
  std::string err;
};

class Process {
 public:
  /// `set_up` runs in the child, between fork and exec.
  Process(Arguments command, const std::filesystem::path& directory,
          const std::function<void()>& set_up = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void signal(int number) const;
  /// Throws if the program ends, or a minute passes, before `condition` holds.
  void wait_until(const std::function<bool()>& condition) const;
  Outcome wait();

 private:
  int out_;
  int err_;
  pid_t id_;
};

}  // namespace mdmini::testing
