// Files as bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace mdmini {

template <class T>
std::string_view view_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
std::string_view view_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

/// A whole file, of which only the pages that are looked at get read. Throws FormatError.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return {static_cast<char*>(data_), size_}; }

 private:
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

/// A kill can cut a write short only where it passes from one page to the next.
constexpr std::uint64_t kPageBytes = 4096;

/// An unbuffered file. Throws MachineError with the system's cause.
class OutputFile {
 public:
  /// A new file has a temporary name until it is published, and is removed if it never is.
  enum class Mode { New, Existing };

  OutputFile(std::filesystem::path file, Mode mode);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Where the file is now.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// As of opening, or of the last `resize`.
  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// What lies past the end reads as zeros.
  void read(std::uint64_t offset, char* data, std::size_t count) const;
  /// A failure truncates the file to `size()`, so that a full disk has space for the record.
  void write(std::uint64_t offset, std::string_view bytes);
  /// Writes at `size()`, and moves that on.
  void append(std::string_view bytes);
  void resize(std::uint64_t size);
  void sync();
  /// Gives a new file its name, atomically and durably. Does nothing if it has it.
  void publish();

 private:
  [[noreturn]] void fail(int error) const;

  std::filesystem::path name_;
  std::filesystem::path path_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

/// Replaces `file` atomically. Throws MachineError.
void write_text(const std::filesystem::path& file, const std::string& text);

}  // namespace mdmini
