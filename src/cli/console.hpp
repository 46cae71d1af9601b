#pragma once

#include <cstdio>
#include <functional>
#include <string>

namespace mdmini::cli {

/// Prevents terminal escape injection through messages that quote untrusted files.
std::string escape_control_characters(std::string text);

/// Results go to stdout; notes and the progress bar go to stderr. Write errors, as on a closed
/// pipe, are ignored, so that they do not end a run.
class Console {
 public:
  explicit Console(bool quiet);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { end_progress(); }

  /// Suppressed by --quiet.
  void print(const std::string& line) {
    if (!quiet_) write_above_bar(stdout, line);
  }
  /// Shown even with --quiet.
  void note(const std::string& line) { write_above_bar(stderr, "note: " + line); }
  /// For a failure that `print` has already reported unless --quiet is given.
  void note_if_quiet(const std::string& line) {
    if (quiet_) note(line);
  }
  std::function<void(const std::string&)> get_logger() {
    return [this](const std::string& line) { note(line); };
  }
  /// Redraws the bar, with `fraction` from 0 to 1. Only on a terminal, and not with --quiet.
  void show_progress(double fraction, const std::string& label);
  void end_progress();

 private:
  void write_above_bar(std::FILE* stream, const std::string& line);

  bool quiet_;
  bool is_terminal_;
  std::string bar_;  ///< the text on the screen
};

}  // namespace mdmini::cli
