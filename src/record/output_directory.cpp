#include "record/output_directory.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include "util/errors.hpp"

namespace mdmini {
namespace {

namespace fs = std::filesystem;

/// In the order of removal, so that an interruption leaves no checkpoint without its rows and
/// frames, and no file without its record.
constexpr std::array kResultFiles{kCheckpointFile, kH5mdFile, kGsdFile, kThermoFile, kRecordFile};
/// A file rather than the directory itself, because NFS locks only files across hosts.
constexpr const char* kLockFile = ".mdmini.lock";

[[noreturn]] void throw_path_error(const fs::path& path, const std::string& action,
                                   std::error_code error) {
  const std::string message =
      fmt::format("{}: cannot {}: {}", path.string(), action, error.message());
  if (error == std::errc::not_a_directory || error == std::errc::file_exists ||
      error == std::errc::filename_too_long) {
    throw InputError(message);
  }
  throw MachineError(message);
}

std::error_code get_last_error() { return {errno, std::generic_category()}; }

/// One past the highest number, so that the newest run stays the last after others are deleted.
fs::path create_numbered_directory() {
  std::uint64_t number = 0;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(".", ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with("run-")) continue;
    std::uint32_t found = 0;
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data() + 4, end, found).ptr == end) {
      number = std::max<std::uint64_t>(number, found);
    }
  }
  while (true) {
    std::string name = fmt::format("run-{:03}", ++number);
    if (mkdir(name.c_str(), 0777) == 0) return name;
    if (errno != EEXIST) throw_path_error(name, "create the directory", get_last_error());
  }
}

}  // namespace

OutputDirectory::OutputDirectory(fs::path path) : path_(std::move(path)) {
  std::error_code ignored;
  if (fs::exists(path_, ignored)) lock();
}

OutputDirectory::~OutputDirectory() {
  if (owns_lock_file_) unlink((path_ / kLockFile).c_str());
  if (lock_descriptor_ >= 0) close(lock_descriptor_);
}

void OutputDirectory::lock() {
  const fs::path file = path_ / kLockFile;
  while (lock_descriptor_ < 0) {
    const bool is_new = access(file.c_str(), F_OK) != 0;
    const int descriptor = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0) throw_path_error(path_, "write results there", get_last_error());
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
      const std::error_code error = get_last_error();
      close(descriptor);
      if (error != std::errc::operation_would_block)
        throw_path_error(path_, "lock the directory", error);
      throw InputError(path_.string() + ": another mdmini run is writing into this directory");
    }
    struct stat opened_status{};
    struct stat path_status{};
    if (fstat(descriptor, &opened_status) == 0 && stat(file.c_str(), &path_status) == 0 &&
        opened_status.st_ino == path_status.st_ino) {
      lock_descriptor_ = descriptor;
      owns_lock_file_ = is_new;
    } else {
      close(descriptor);  // its owner removed it between the open and the lock
    }
  }
}

void OutputDirectory::create() {
  if (lock_descriptor_ >= 0) return;
  if (path_.empty()) path_ = create_numbered_directory();
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) throw_path_error(path_, "create the directory", error);
  lock();
  require_no_results();  // another run may have finished here since the first check
}

bool OutputDirectory::has(const std::string& name) const {
  std::error_code ignored;
  return lock_descriptor_ >= 0 && fs::exists(fs::symlink_status(path_ / name, ignored));
}

std::vector<std::string> OutputDirectory::results() const {
  std::vector<std::string> found;
  std::ranges::copy_if(kResultFiles, std::back_inserter(found),
                       [&](const char* name) { return has(name); });
  return found;
}

void OutputDirectory::require_no_results() const {
  if (const auto found = results(); !found.empty()) {
    throw InputError(fmt::format(
        "{}: already holds results ({}); choose another --out, {}or replace them with --force",
        path_.string(), fmt::join(found, ", "),
        has(kCheckpointFile) ? "continue them with --resume, " : ""));
  }
}

void OutputDirectory::require_not_a_result(const fs::path& input) const {
  for (const std::string name : kResultFiles) {
    for (const std::string& file : {name, name + ".tmp"}) {
      std::error_code ignored;
      if (has(file) && fs::equivalent(input, path_ / file, ignored)) {
        throw InputError(
            fmt::format("{}: this run reads it, and would also replace it; choose another --out "
                        "than {}, or copy the file elsewhere",
                        input.string(), path_.string()));
      }
    }
  }
}

void OutputDirectory::remove_results() const {
  const auto remove = [&](const std::string& name) {
    if (has(name) && unlink((path_ / name).c_str()) != 0) {
      throw_path_error(path_ / name, "remove it", get_last_error());
    }
  };
  for (const std::string name : kResultFiles) {
    remove(name);
    remove(name + ".tmp");
  }
}

// Errors are ignored here, because the next write reports them.
void OutputDirectory::reserve_disk_space() {
  owns_lock_file_ = true;
  std::ignore = posix_fallocate(lock_descriptor_, 0, 64 << 10);
}

void OutputDirectory::release_disk_space() { std::ignore = ftruncate(lock_descriptor_, 0); }

}  // namespace mdmini
