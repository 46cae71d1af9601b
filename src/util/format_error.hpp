// A parser reports the location and the cause; its entry point adds the file name and the error
// type.
#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace mdmini {

struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void throw_format_error(fmt::format_string<Args...> cause, Args&&... args) {
  throw FormatError(fmt::format(cause, std::forward<Args>(args)...));
}

/// Runs `job`, and turns a FormatError into an `Error` that names `file`.
template <class Error>
auto with_file_context(const std::filesystem::path& file, const auto& job) {
  try {
    return job();
  } catch (const FormatError& fault) {
    throw Error(file.string() + ": " + fault.what());
  }
}

/// A file's own text, made short and harmless for a message. Invisible characters show as escapes.
inline std::string quote(std::string_view text) {
  constexpr std::size_t kShown = 60;
  std::string result = "'";
  for (const char c : text.substr(0, kShown)) {
    const bool plain = c >= ' ' && c <= '~';
    result += plain ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return result + (text.size() > kShown ? "...'" : "'");
}

}  // namespace mdmini
