#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <csignal>

#include "cli/command.hpp"

namespace {

using mdmini::ExitCode;

void prepare_process() {
  // write() then fails with EPIPE or EFBIG instead of terminating the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // If stdout is closed, the next open() would reuse its descriptor and receive the tables.
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  // Keeps freed frame arrays in the heap: page faults on new ones cost more than the file write.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 512 << 20);
  mallopt(M_ARENA_MAX, 1);  // the arenas of other threads ignore M_TRIM_THRESHOLD
}

int report_error(ExitCode code, const char* message) {
  std::fprintf(stderr, "error: %s\n", mdmini::cli::escape_control_characters(message).c_str());
  return static_cast<int>(code);
}

}  // namespace

int main(int argc, char** argv) {
  prepare_process();
  try {
    return static_cast<int>(mdmini::cli::dispatch_command(argc, argv));
  } catch (const mdmini::InputError& error) {
    return report_error(ExitCode::BadInput, error.what());
  } catch (const mdmini::UnstableError& error) {
    return report_error(ExitCode::Unstable, error.what());
  } catch (const std::bad_alloc&) {
    return report_error(ExitCode::Machine, "out of memory");
  } catch (const std::exception& error) {
    return report_error(ExitCode::Machine, error.what());
  }
}
