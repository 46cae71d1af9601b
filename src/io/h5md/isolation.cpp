#include "io/h5md/isolation.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <memory>
#include <optional>

#include "util/errors.hpp"
#include "util/format_error.hpp"
#include "util/process.hpp"

namespace mdmini::io {
namespace {

enum class Outcome { Read, Refused, OutOfMemory };
struct BrokenPipe {};

/// SIGPROF terminates the process after `seconds` of CPU time, which excludes I/O waits. 0 disarms.
void set_time_limit(double seconds) {
  const itimerval timer{{}, {std::time_t(seconds), suseconds_t(1e6 * std::fmod(seconds, 1))}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

void run_child(int descriptor, double seconds, const std::function<void()>& read,
               const std::function<void(Channel&)>& transfer) {
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);  // glibc reports a corrupted heap there
  std::signal(SIGPROF, SIG_DFL);
  set_time_limit(seconds);
  Outcome outcome = Outcome::Read;
  std::string cause;
  try {
    read();
  } catch (const std::bad_alloc&) {
    outcome = Outcome::OutOfMemory;
  } catch (const std::exception& error) {
    outcome = Outcome::Refused;
    cause = error.what();
  }
  set_time_limit(0);
  std::FILE* pipe = fdopen(descriptor, "w");
  Channel channel(pipe, true);
  channel.transfer(outcome, cause);
  if (outcome == Outcome::Read) transfer(channel);
  std::fflush(pipe);
}

}  // namespace

void Channel::transfer_bytes(void* data, std::size_t size) {
  if (size == 0) return;
  const auto count = is_sending_ ? fwrite(data, size, 1, pipe_) : fread(data, size, 1, pipe_);
  if (count != 1) throw BrokenPipe{};
}

void extend_time_limit(double number_count) {
  constexpr double kSecondsPerNumber = 2e-7;  // ten times what decompressing one takes
  itimerval timer{};
  getitimer(ITIMER_PROF, &timer);
  const double left = double(timer.it_value.tv_sec) + 1e-6 * double(timer.it_value.tv_usec);
  if (left > 0) set_time_limit(left + number_count * kSecondsPerNumber);
}

void read_in_child_process(const std::filesystem::path& file, const std::function<void()>& read,
                           const std::function<void(Channel&)>& transfer) {
  // Walking the metadata takes longer in a file with more frames.
  const double seconds = 2 + std::min(60.0, double(std::filesystem::file_size(file)) / 2e7);
  ChildProcess child = [&] {
    try {
      const std::lock_guard lock(hdf5_mutex);
      return ChildProcess([&](int pipe) { run_child(pipe, seconds, read, transfer); });
    } catch (const MachineError& error) {
      throw MachineError(file.string() + ": " + error.what());
    }
  }();

  std::optional<Outcome> outcome;
  std::string cause;
  try {
    const auto close_pipe = [](std::FILE* pipe) { std::fclose(pipe); };
    const std::unique_ptr<std::FILE, decltype(close_pipe)> pipe(
        fdopen(fcntl(child.get_pipe(), F_DUPFD_CLOEXEC, 0), "r"));
    Channel channel(pipe.get(), false);
    channel.transfer(outcome.emplace(), cause);
    if (outcome == Outcome::Read) transfer(channel);
  } catch (const BrokenPipe&) {
    outcome.reset();
  }
  const ProcessResult result = child.kill();  // a child that has terminated keeps its status
  const int signal = result.termination == ProcessResult::Termination::Crashed ? result.code : 0;
  if (outcome == Outcome::OutOfMemory || (!outcome && signal == SIGKILL)) {
    throw MachineError(file.string() + ": out of memory while reading it");
  }
  if (outcome == Outcome::Refused) throw FormatError(cause);
  if (!outcome) {
    throw_format_error("the file is corrupt: the HDF5 library {} while reading its metadata",
                       signal == SIGPROF ? "did not finish" : "crashed");
  }
}

}  // namespace mdmini::io
