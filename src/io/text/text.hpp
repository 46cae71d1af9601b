// The tokenizer of the text formats.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "physics/math/vec3.hpp"
#include "util/format_error.hpp"

namespace mdmini::io {

using Tokens = std::vector<std::string_view>;

constexpr bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Replaces `tokens` with the whitespace-separated tokens of `text`, reusing their storage.
void split_tokens(std::string_view text, Tokens& tokens);

std::string to_lower_case(std::string_view text);

/// Whether `token` is one of the blank-separated `choices`.
bool is_one_of(std::string_view token, std::string_view choices);

/// Accepts a leading +, and Fortran's D as the exponent marker.
std::optional<double> try_parse_real(std::string_view token);

/// A copyable cursor over the lines of a text. It starts before the first line.
class LineReader {
 public:
  explicit LineReader(std::string_view text);

  /// Moves to the next line that is not blank or a `#` comment. False at the end of the text.
  bool advance();
  /// Moves to the next line, whatever it holds.
  bool advance_raw();

  [[nodiscard]] std::size_t get_number() const { return number_; }
  [[nodiscard]] std::string_view get_line() const { return line_; }
  /// The line without its `#` comment.
  [[nodiscard]] std::string_view get_content() const { return line_.substr(0, line_.find('#')); }
  [[nodiscard]] std::size_t count_unread_bytes() const { return rest_.size(); }

  /// These throw FormatError with the line number. `what` names the value in the message.
  [[nodiscard]] double parse_real(std::string_view token) const;
  [[nodiscard]] std::int64_t parse_integer(std::string_view token, std::string_view what,
                                           std::int64_t min, std::int64_t max = INT64_MAX) const;
  [[nodiscard]] Vec3d parse_vector(const Tokens& tokens, std::size_t first) const;
  [[nodiscard]] Vec3i parse_image(const Tokens& tokens, std::size_t first) const;
  void require_columns(const Tokens& tokens, std::size_t count, std::string_view layout) const;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> cause, Args&&... args) const {
    throw_format_error("line {}: {}", number_, fmt::format(cause, std::forward<Args>(args)...));
  }

 private:
  std::string_view rest_;
  std::string_view line_;
  std::size_t number_ = 0;
  char line_end_ = '\n';
};

/// Returns the index of the type `name`, and appends it to `names` if it is new.
std::uint8_t intern_type(std::string_view name, std::vector<std::string>& names,
                         const LineReader& lines);

/// The named column groups of a table. It tracks which ones a reader has not used.
class ColumnMap {
 public:
  /// Errors name the current line of `header`.
  explicit ColumnMap(const LineReader& header) : header_(header) {}

  void add_group(std::string_view name, std::size_t width);
  /// The first column of the first of `names` that is present. Names are case-insensitive.
  std::optional<std::size_t> take_column(std::initializer_list<std::string> names,
                                         std::size_t width = 1);
  [[nodiscard]] std::vector<std::string> list_unused() const;
  [[nodiscard]] std::size_t get_column_count() const { return column_count_; }

 private:
  LineReader header_;
  std::map<std::string, std::pair<std::size_t, std::size_t>> unused_;  ///< first column and width
  std::size_t column_count_ = 0;
};

}  // namespace mdmini::io
