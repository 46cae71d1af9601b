#include "config/value.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace mdmini::yaml {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Explains typos that are valid YAML with another meaning.
std::string get_syntax_hint(const std::string& text) {
  if (text.contains(kNonBreakingSpace)) return "; it holds a non-breaking space";
  if (text.contains(':')) return "; a colon needs a space after it";
  if (!text.empty() && is_digit(text[0]) && text.contains(',')) {
    return "; write numbers like 0.5 and 1_000, and lists like [1, 2, 3]";
  }
  return "";
}

/// Always decimal, so 010 is ten. Underscores may group digits.
template <class T>
std::optional<T> parse_number(const std::string& text) {
  std::string digits;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_separator =
        text[i] == '_' && i > 0 && is_digit(text[i - 1]) && is_digit(text[i + 1]);
    const bool is_plus_sign = i == 0 && text[0] == '+' && text[1] != '-';
    if (!is_separator && !is_plus_sign) digits += text[i];
  }
  T value{};
  const char* const end = digits.data() + digits.size();
  const auto [parsed_end, error] = std::from_chars(digits.data(), end, value);
  return error == std::errc{} && parsed_end == end ? std::optional{value} : std::nullopt;
}

}  // namespace

Value::Value(const Entry& entry, std::string key, Config& config)
    : entry_(&entry), key_(std::move(key)), config_(&config) {
  if (!key_.empty()) config.source_locations[key_] = format_location(config.name, entry.line);
}

Value Value::make_child(const Entry& entry) const {
  return {entry, (key_.empty() ? "" : key_ + ".") + make_excerpt(entry.key), *config_};
}

void Value::fail(const std::string& cause) const { throw config_->make_error(key_, cause); }

void Value::fail_expecting(const std::string& expected) const {
  const Node& node = *entry_->node;
  const std::string found = node.kind == Kind::Scalar
                                ? '"' + make_excerpt(node.text) + '"' + get_syntax_hint(node.text)
                            : node.kind == Kind::List ? "a list"
                            : node.kind == Kind::Map  ? "a map"
                                                      : "no value";
  fail("expected " + expected + ", found " + found);
}

void Value::require_known_keys(const Names& keys) const {
  if (entry_->node->kind != Kind::Map) {
    fail_expecting(fmt::format("a map with the keys {}", fmt::join(keys, ", ")));
  }
  for (const Entry& entry : entry_->node->entries) {
    if (std::ranges::contains(keys, entry.key)) continue;
    if (entry.node->kind == Kind::Null && parse_number<double>(entry.key)) {  // {density: 0,8}
      make_child(entry).fail("a comma ends a value; write numbers like 0.5 and 1_000");
    }
    make_child(entry).fail("unknown key" + get_syntax_hint(entry.key) + "; " +
                           suggest_name(entry.key, keys));
  }
}

std::optional<Value> Value::find(std::string_view key) const {
  for (const Entry& entry : entry_->node->entries) {
    if (entry.key == key && entry.node->kind != Kind::Removed) return make_child(entry);
  }
  return std::nullopt;
}

Value Value::require(std::string_view key) const {
  if (const auto value = find(key)) return *value;
  throw config_->make_error((key_.empty() ? "" : key_ + ".") + std::string(key), "is missing");
}

std::vector<Value> Value::get_children(Kind kind, const std::string& expected) const {
  if (entry_->node->kind != kind) fail_expecting(expected);
  std::vector<Value> values;
  for (const Entry& entry : entry_->node->entries) {
    if (entry.node->kind != Kind::Removed) values.push_back(make_child(entry));
  }
  return values;
}

std::vector<Value> Value::get_items() const { return get_children(Kind::List, "a list"); }

std::vector<Value> Value::get_members() const {
  return get_children(Kind::Map, "a map such as {A: 1.0}");
}

const std::string& Value::get_scalar(const std::string& expected) const {
  if (entry_->node->text.empty()) fail_expecting(expected);
  return entry_->node->text;
}

const std::string& Value::as_c_string(const std::string& description) const {
  if (as_text().contains('\0')) fail(description + " cannot hold a zero byte");
  return as_text();
}

bool Value::as_boolean() const {
  const std::string lower = to_lower_case(entry_->node->text);
  if (lower == "true" || lower == "yes" || lower == "on") return true;
  if (lower == "false" || lower == "no" || lower == "off") return false;
  fail_expecting("true or false");
}

double Value::as_number() const {
  const auto value = parse_number<double>(entry_->node->text);
  if (!value || !std::isfinite(*value)) fail_expecting("a finite number");
  return *value;
}

double Value::as_number_above(double bound) const {
  if (as_number() <= bound) fail_expecting(fmt::format("a number above {}", bound));
  return as_number();
}

double Value::as_number_at_least(double bound) const {
  if (as_number() < bound) fail_expecting(fmt::format("a number of at least {}", bound));
  return as_number();
}

template <class T>
T Value::as_integer(T min, T max) const {
  const std::string& text = entry_->node->text;
  auto value = parse_number<T>(text);
  if (const auto real = parse_number<double>(text); !value && real && std::abs(*real) < 0x1p53) {
    value = parse_number<T>(*real == std::floor(*real) ? fmt::format("{:.0f}", *real) : "");  // 1e6
  }
  if (!value || *value < min || *value > max) {
    fail_expecting(fmt::format("an integer from {} to {}", min, max));
  }
  return *value;
}

template int Value::as_integer(int, int) const;
template std::int64_t Value::as_integer(std::int64_t, std::int64_t) const;
template std::uint64_t Value::as_integer(std::uint64_t, std::uint64_t) const;

std::size_t Value::as_index_in(const Names& allowed) const {
  const std::string& text = get_scalar(fmt::format("one of {}", fmt::join(allowed, ", ")));
  const auto found = std::ranges::find(allowed, to_lower_case(text));
  if (found == allowed.end()) {
    fail("unknown word \"" + make_excerpt(text) + '"' + get_syntax_hint(text) + "; " +
         suggest_name(text, allowed));
  }
  return found - allowed.begin();
}

}  // namespace mdmini::yaml
