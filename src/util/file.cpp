#include "util/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "util/errors.hpp"
#include "util/format_error.hpp"

namespace mdmini {
namespace fs = std::filesystem;

MappedFile::MappedFile(const fs::path& file) {
  std::error_code error;
  size_ = fs::file_size(file, error);
  if (error == std::errc::not_supported) throw_format_error("cannot read: not a regular file");
  if (error) throw_format_error("cannot read: {}", error.message());
  if (size_ == 0) throw_format_error("the file is empty");
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  data_ = descriptor < 0 ? MAP_FAILED : mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
  error.assign(errno, std::generic_category());
  if (descriptor >= 0) close(descriptor);
  if (data_ == MAP_FAILED) throw_format_error("cannot read: {}", error.message());
}

MappedFile::~MappedFile() { munmap(data_, size_); }

OutputFile::OutputFile(fs::path file, Mode mode) : name_(std::move(file)), path_(name_) {
  int flags = O_RDWR | O_CLOEXEC;
  if (mode == Mode::New) {
    path_ += ".tmp";  // always the same, so that killed runs do not pile them up
    unlink(path_.c_str());
    flags |= O_CREAT | O_EXCL;
  }
  descriptor_ = open(path_.c_str(), flags, 0666);
  if (descriptor_ < 0) fail(errno);
  size_ = lseek(descriptor_, 0, SEEK_END);
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (path_ != name_) unlink(path_.c_str());
}

void OutputFile::read(std::uint64_t offset, char* data, std::size_t count) const {
  while (count > 0) {
    const ssize_t done = pread(descriptor_, data, count, static_cast<off_t>(offset));
    if (done == 0) break;
    if (done < 0 && errno == EINTR) continue;
    if (done < 0) fail(errno);
    data += done;
    offset += done;
    count -= done;
  }
  std::fill_n(data, count, '\0');
}

void OutputFile::write(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t done =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (done < 0 && errno == EINTR) continue;
    if (done < 0) {
      const int error = errno;
      resize(size_);
      fail(error);
    }
    bytes.remove_prefix(done);
    offset += done;
  }
}

void OutputFile::append(std::string_view bytes) {
  write(size_, bytes);
  resize(size_ + bytes.size());
}

void OutputFile::resize(std::uint64_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail(errno);
  size_ = size;
}

void OutputFile::sync() {
  if (fsync(descriptor_) != 0) fail(errno);
}

void OutputFile::publish() {
  if (path_ == name_) return;
  sync();
  if (rename(path_.c_str(), name_.c_str()) != 0) fail(errno);
  path_ = name_;
  // Some file systems cannot sync a directory, and the file is whole under either name.
  const int directory = open(fs::absolute(name_).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (directory >= 0) {
    fsync(directory);
    close(directory);
  }
}

void OutputFile::fail(int error) const {
  throw MachineError(name_.string() + ": cannot write: " + std::generic_category().message(error));
}

void write_text(const std::filesystem::path& file, const std::string& text) {
  OutputFile output(file, OutputFile::Mode::New);
  output.write(0, text);
  output.publish();
}

}  // namespace mdmini
