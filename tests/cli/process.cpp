#include "tests/cli/process.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

namespace mdmini::testing {
namespace {

std::string read_output(int descriptor) {
  std::string text(lseek(descriptor, 0, SEEK_END), '\0');
  if (pread(descriptor, text.data(), text.size(), 0) < 0) throw std::runtime_error("pread failed");
  return text;
}

}  // namespace

std::filesystem::path executable(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

Process::Process(Arguments command, const std::filesystem::path& directory,
                 const std::function<void()>& set_up)
    : out_(memfd_create("out", MFD_CLOEXEC)), err_(memfd_create("err", MFD_CLOEXEC)), id_(fork()) {
  if (id_ < 0) throw std::runtime_error("fork failed");
  if (id_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(out_, STDOUT_FILENO);
  dup2(err_, STDERR_FILENO);
  if (set_up) set_up();
  std::vector<char*> argv;
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);
  if (chdir(directory.c_str()) == 0) execvp(argv[0], argv.data());
  _exit(127);
}

Process::~Process() {
  if (id_ > 0) {
    signal(SIGKILL);
    waitpid(id_, nullptr, 0);
  }
  close(out_);
  close(err_);
}

void Process::signal(int number) const {
  if (id_ > 0) kill(id_, number);
}

void Process::wait_until(const std::function<bool()>& condition) const {
  for (int waited_ms = 0; !condition(); ++waited_ms) {
    siginfo_t exit_info{};
    waitid(P_PID, id_, &exit_info, WEXITED | WNOHANG | WNOWAIT);
    if (exit_info.si_pid != 0 || waited_ms > 60'000) {
      throw std::runtime_error("the process exited or timed out before the condition held: " +
                               read_output(err_));
    }
    usleep(1000);
  }
}

Outcome Process::wait() {
  int status = 0;
  waitpid(id_, &status, 0);
  id_ = 0;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_output(out_),
          read_output(err_)};
}

}  // namespace mdmini::testing
