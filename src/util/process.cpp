#include "util/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <future>
#include <sstream>

#include "util/stopwatch.hpp"

namespace mdmini {
namespace {

/// A null-terminated array, as exec takes it.
std::vector<char*> make_pointer_array(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Strings make_environment(const Strings& changes) {
  Strings variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + '=';
    std::erase_if(variables, [&](const std::string& entry) { return entry.starts_with(prefix); });
    if (change.contains('=')) variables.push_back(change);
  }
  return variables;
}

/// Reads at most the last MiB.
std::string read_tail(int descriptor) {
  const off_t end = lseek(descriptor, 0, SEEK_END);
  std::string text(std::min<off_t>(end, 1 << 20), '\0');
  text.resize(std::max<ssize_t>(0, pread(descriptor, text.data(), text.size(), end - text.size())));
  return text;
}

}  // namespace

std::string ProcessResult::describe_failure() const {
  std::string cause;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.size() > 1000) continue;  // a compiler's command line
    cause = line;
    constexpr std::array kMarkers{"error:", "CMake Error", "error #", " fatal ", "First failure"};
    if (std::ranges::any_of(kMarkers, [&](const char* text) { return line.contains(text); })) break;
  }
  const std::string ending = termination == Termination::TimedOut ? "killed at the timeout"
                             : termination == Termination::Crashed
                                 ? strsignal(code)
                                 : fmt::format("exit code {}", code);
  return cause.empty() ? ending : ending + ": " + cause;
}

ChildProcess::ChildProcess(const std::function<void(int)>& body) {
  int ends[2] = {};
  pid_ = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
  if (pid_ < 0) throw MachineError(fmt::format("cannot start a process: {}", std::strerror(errno)));
  close(ends[pid_ == 0 ? 0 : 1]);
  pipe_ = ends[0];
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  [&]() noexcept { body(ends[1]); }();  // an exception must not unwind into the parent's code
  _exit(0);
}

ChildProcess::~ChildProcess() {
  if (pid_ > 0) kill();
  close(pipe_);
}

ProcessResult ChildProcess::wait(std::optional<double> timeout_seconds) {
  using enum ProcessResult::Termination;
  const Stopwatch watch;
  int status = 0;
  while (waitpid(pid_, &status, timeout_seconds ? WNOHANG : 0) == 0) {
    if (watch.get_seconds() > timeout_seconds) return {TimedOut, kill().code, ""};
    usleep(5000);
  }
  pid_ = 0;
  if (WIFSIGNALED(status)) return {Crashed, WTERMSIG(status), ""};
  return {Exited, WEXITSTATUS(status), ""};
}

ProcessResult ChildProcess::kill() {
  if (pid_ == 0) return {};  // kill(0) would signal the caller's own process group
  for (const int target : {-pid_, pid_}) ::kill(target, SIGKILL);
  return wait();
}

ProcessResult execute(const Strings& command, const Strings& environment,
                      std::optional<double> timeout_seconds) {
  // The child of a multithreaded process must not allocate, so these are built before the fork.
  Strings arguments = command;
  Strings variables = make_environment(environment);
  const std::vector<char*> argv = make_pointer_array(arguments);
  const std::vector<char*> envp = make_pointer_array(variables);
  const std::string exec_error = "error: cannot start " + command[0] + '\n';
  const int output = memfd_create("output", MFD_CLOEXEC);
  if (output < 0) throw MachineError("cannot start " + command[0] + ": " + std::strerror(errno));
  ChildProcess child([&](int /*pipe*/) {
    if (timeout_seconds) setpgid(0, 0);  // so that the timeout also kills its descendants
    std::signal(SIGPIPE, SIG_DFL);
    fcntl(output, F_SETFL, O_APPEND);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execvpe(argv[0], argv.data(), envp.data());
    std::ignore = write(STDERR_FILENO, exec_error.data(), exec_error.size());
    _exit(127);
  });
  ProcessResult result = child.wait(timeout_seconds);
  result.output = read_tail(output);
  close(output);
  return result;
}

Strings get_native_environment() { return {"CUDA_FORCE_PTX_JIT", "CUDA_DISABLE_PTX_JIT=1"}; }

Strings get_jit_environment(const std::filesystem::path& cache) {
  return {"CUDA_FORCE_PTX_JIT", "CUDA_DISABLE_PTX_JIT", "CUDA_CACHE_DISABLE", "CUDA_CACHE_MAXSIZE",
          "CUDA_CACHE_PATH=" + std::filesystem::absolute(cache).string()};
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const char* const path = std::getenv("PATH");
  std::istringstream directories(name.contains('/') || path == nullptr ? "." : path);
  for (std::string directory; std::getline(directories, directory, ':');) {
    const auto file = std::filesystem::absolute(std::filesystem::path(directory) / name);
    if (access(file.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(file)) {
      return file.lexically_normal();
    }
  }
  return std::nullopt;
}

void run_in_parallel(std::size_t count, std::size_t thread_count,
                     const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(std::min(thread_count, count));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    });
  }
  for (auto& worker : workers) worker.get();
}

}  // namespace mdmini
