#include "io/text/text.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "model/snapshot.hpp"

namespace mdmini::io {
namespace {

template <class T>
bool parse_number(std::string_view token, T& value) {
  if (token.size() > 1 && token[0] == '+' && token[1] != '-') token.remove_prefix(1);
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value);
  return error == std::errc() && end == token.data() + token.size();
}

/// Skips 8 bytes at a time up to the first byte that is at most 0x20, which includes every blank.
std::size_t skip_printable(std::string_view text, std::size_t index) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  for (std::uint64_t bytes = 0; index + sizeof bytes <= text.size(); index += sizeof bytes) {
    std::memcpy(&bytes, text.data() + index, sizeof bytes);
    const std::uint64_t matches = (bytes - 0x21 * kOnes) & ~bytes & 0x80 * kOnes;
    if (matches != 0) return index + std::countr_zero(matches) / 8;  // little-endian
  }
  return index;
}

}  // namespace

void split_tokens(std::string_view text, Tokens& tokens) {
  tokens.clear();
  for (std::size_t end = 0; end < text.size(); ++end) {
    const std::size_t start = end;
    end = skip_printable(text, end);
    while (end < text.size() && !is_blank(text[end])) ++end;
    if (end > start) tokens.emplace_back(text.data() + start, end - start);
  }
}

std::string to_lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

bool is_one_of(std::string_view token, std::string_view choices) {
  Tokens list;
  split_tokens(choices, list);
  return std::ranges::count(list, token) > 0;
}

std::optional<double> try_parse_real(std::string_view token) {
  double value = 0;
  if (parse_number(token, value)) return value;
  std::string standard = to_lower_case(token);
  std::ranges::replace(standard, 'd', 'e');
  return parse_number(standard, value) ? std::optional(value) : std::nullopt;
}

LineReader::LineReader(std::string_view text) : rest_(text) {
  if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
  if (!rest_.contains('\n')) line_end_ = '\r';
}

bool LineReader::advance_raw() {
  line_ = rest_.substr(0, rest_.find(line_end_));
  if (rest_.empty()) return false;
  rest_.remove_prefix(std::min(line_.size() + 1, rest_.size()));
  ++number_;
  while (!line_.empty() && is_blank(line_.front())) line_.remove_prefix(1);
  while (!line_.empty() && is_blank(line_.back())) line_.remove_suffix(1);
  return true;
}

bool LineReader::advance() {
  while (advance_raw()) {
    if (!line_.empty() && line_.front() != '#') return true;
  }
  return false;
}

double LineReader::parse_real(std::string_view token) const {
  // Inlined fast path, for the standard notation.
  if (double plain = 0; parse_number(token, plain) && std::isfinite(plain)) return plain;
  if (const auto value = try_parse_real(token); value && std::isfinite(*value)) return *value;
  fail("{} is not a finite number like -1.5 or 2e-3", quote(token));
}

std::int64_t LineReader::parse_integer(std::string_view token, std::string_view what,
                                       std::int64_t min, std::int64_t max) const {
  std::int64_t value = 0;
  if (parse_number(token, value) && value >= min && value <= max) return value;
  fail("{} must be an integer from {} to {}, not {}", what, min, max, quote(token));
}

Vec3d LineReader::parse_vector(const Tokens& tokens, std::size_t first) const {
  return {parse_real(tokens[first]), parse_real(tokens[first + 1]), parse_real(tokens[first + 2])};
}

Vec3i LineReader::parse_image(const Tokens& tokens, std::size_t first) const {
  const auto parse_flag = [&](int axis) {
    return int(parse_integer(tokens[first + axis], "an image flag", -INT32_MAX, INT32_MAX));
  };
  return {parse_flag(0), parse_flag(1), parse_flag(2)};
}

void LineReader::require_columns(const Tokens& tokens, std::size_t count,
                                 std::string_view layout) const {
  if (tokens.size() == count) return;
  const char* prefix = tokens.size() < count && rest_.empty() ? "truncated: " : "";
  fail("{}found {} columns, expected {}: {}", prefix, tokens.size(), count, layout);
}

std::uint8_t intern_type(std::string_view name, std::vector<std::string>& names,
                         const LineReader& lines) {
  const std::size_t type = std::ranges::find(names, name) - names.begin();
  if (type == kMaxTypes) lines.fail("more types than the limit of {}", kMaxTypes);
  if (type == names.size()) names.emplace_back(name);
  return type;
}

void ColumnMap::add_group(std::string_view name, std::size_t width) {
  if (!unused_.try_emplace(to_lower_case(name), column_count_, width).second)
    header_.fail("the column {} is declared twice", quote(name));
  column_count_ += width;
}

std::optional<std::size_t> ColumnMap::take_column(std::initializer_list<std::string> names,
                                                  std::size_t width) {
  for (const std::string& name : names) {
    const auto group = unused_.extract(name);
    if (group.empty()) continue;
    if (group.mapped().second != width) header_.fail("{} must have {} columns", name, width);
    return group.mapped().first;
  }
  return std::nullopt;
}

std::vector<std::string> ColumnMap::list_unused() const {
  std::vector<std::string> names;
  names.reserve(unused_.size());
  for (const auto& [name, group] : unused_) names.push_back(name);
  return names;
}

}  // namespace mdmini::io
