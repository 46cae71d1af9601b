#include "cli/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

namespace mdmini::cli {
namespace {

void write_and_flush(std::FILE* stream, const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

/// The terminal's width - 1, because a line that wraps cannot be overwritten.
std::size_t get_max_bar_width() {
  winsize size{};
  return (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80) - 1;
}

const std::string kEraseLine = "\r\x1b[K";

}  // namespace

std::string escape_control_characters(std::string text) {
  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; };
  std::ranges::replace_if(text, is_control, '?');
  return text;
}

// Both streams must be terminals: output through `| tee` is asynchronous and would corrupt the bar.
Console::Console(bool quiet)
    : quiet_(quiet), is_terminal_(isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0) {}

void Console::show_progress(double fraction, const std::string& label) {
  if (quiet_ || !is_terminal_) return;
  constexpr int kWidth = 30;
  const auto filled = static_cast<std::size_t>(std::clamp(fraction, 0.0, 1.0) * kWidth);
  bar_ = fmt::format("[{:<{}}] {:3}%  {}", std::string(filled, '#'), kWidth,
                     static_cast<int>(100 * fraction), label)
             .substr(0, get_max_bar_width());
  write_and_flush(stderr, kEraseLine + bar_);
}

void Console::end_progress() {
  if (!bar_.empty()) write_and_flush(stderr, kEraseLine);
  bar_.clear();
}

void Console::write_above_bar(std::FILE* stream, const std::string& line) {
  if (!bar_.empty()) write_and_flush(stderr, kEraseLine);
  write_and_flush(stream, escape_control_characters(line) + '\n');
  write_and_flush(stderr, bar_);
}

}  // namespace mdmini::cli
