#include "sim/variation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "config/tree.hpp"

namespace mdmini {
namespace {

/// In units of 10^-kFractionDigits, so that a range has no rounding errors.
using Decimal = __int128;
constexpr std::size_t kFractionDigits = 12;
constexpr Decimal kDecimalOne = 1'000'000'000'000;

std::optional<Decimal> parse_decimal(std::string_view text) {
  constexpr std::size_t kMaxIntegerDigits = 20;
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const std::size_t point = std::min(text.find('.'), text.size());
  std::string fraction(text.substr(std::min(point + 1, text.size())));
  if (point == 0 || point > kMaxIntegerDigits || fraction.size() > kFractionDigits)
    return std::nullopt;
  fraction.resize(kFractionDigits, '0');
  Decimal value = 0;
  for (const char digit : std::string(text.substr(0, point)) + fraction) {
    if (digit < '0' || digit > '9') return std::nullopt;
    value = 10 * value + (digit - '0');
  }
  return is_negative ? -value : value;
}

std::string format_decimal(Decimal value) {
  const Decimal magnitude = value < 0 ? -value : value;
  std::string text = fmt::format("{}{}.{:0{}}", value < 0 ? "-" : "", magnitude / kDecimalOne,
                                 magnitude % kDecimalOne, kFractionDigits);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string normalize_value(const std::string& value) {
  const auto number = parse_decimal(value);
  return number ? format_decimal(*number) : value;
}

/// Splits at the commas outside brackets, braces and quotes, and trims spaces.
Strings split_values(const std::string& text) {
  Strings items(1);
  int depth = 0;
  char quote = 0;
  char previous = ',';
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == '"' && c == '\\' && i + 1 < text.size()) {
      items.back() += text.substr(i++, 2);
      continue;
    }
    if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      // As in YAML, a quote inside a word is an ordinary character.
      if (std::string_view(",[{:'").contains(previous)) quote = c;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if ((c == ']' || c == '}') && --depth < 0) {
      break;
    }
    if (c != ' ') previous = c;
    if (c == ',' && depth == 0 && quote == 0) {
      items.emplace_back();
    } else if (c != ' ' || !items.back().empty()) {
      items.back() += c;
    }
  }
  if (depth != 0 || quote != 0) throw InputError("a bracket, brace or quote is unmatched");
  for (std::string& item : items) item.erase(item.find_last_not_of(' ') + 1);
  return items;
}

/// Appends `item`, or the values of FIRST..LAST[:STEP].
void append_values(const std::string& item, Strings& values) {
  if (item.empty()) throw InputError("a value is empty; null removes a key");
  const std::size_t dots = item.find("..");
  const auto first = dots == std::string::npos ? std::nullopt : parse_decimal(item.substr(0, dots));
  if (!first) return values.push_back(item);
  const std::size_t colon = item.find(':');
  const bool has_step = colon != std::string::npos;
  const auto last = parse_decimal(item.substr(dots + 2, has_step ? colon - dots - 2 : colon));
  const auto step = has_step ? parse_decimal(item.substr(colon + 1)) : kDecimalOne;
  if (!last || !step || *step <= 0 || *last < *first)
    throw InputError("expected FIRST..LAST or FIRST..LAST:STEP, with FIRST <= LAST and STEP > 0");
  if (!has_step && (*first % kDecimalOne != 0 || *last % kDecimalOne != 0))
    throw InputError("a range of fractions needs a step, as in 0.5..0.8:0.1");
  // One value beyond the limit is enough for the caller's error.
  for (Decimal value = *first; value <= *last && values.size() <= kMaxSweepRuns; value += *step)
    values.push_back(format_decimal(value));
}

Strings parse_values(const std::string& text) {
  Strings values;
  for (const std::string& item : split_values(text)) append_values(item, values);
  std::set<std::string> seen;
  for (const std::string& value : values) {
    if (!seen.insert(normalize_value(value)).second)
      throw InputError(fmt::format("the value {} is repeated", yaml::make_excerpt(value)));
  }
  return values;
}

}  // namespace

std::vector<Strings> expand_variations(const Strings& arguments) {
  std::vector<Strings> combinations(1);
  for (const std::string& argument : arguments) {
    try {
      const std::string key = get_assigned_key(argument);
      if (key.empty() || key == argument) throw InputError("expected KEY=A,B,C or KEY=FIRST..LAST");
      for (const std::string& earlier : combinations.front()) {
        if ((get_assigned_key(earlier) + '.').starts_with(key + '.'))
          throw InputError("it would replace the earlier --vary " + get_assigned_key(earlier));
      }
      const Strings values = parse_values(argument.substr(key.size() + 1));
      if (combinations.size() * values.size() > kMaxSweepRuns)
        throw InputError(fmt::format("a sweep has at most {} combinations", kMaxSweepRuns));
      std::vector<Strings> extended;
      for (const Strings& combination : combinations) {
        for (const std::string& value : values)
          extended.emplace_back(combination).push_back(fmt::format("{}={}", key, value));
      }
      combinations = std::move(extended);
    } catch (const InputError& error) {
      throw InputError("--vary " + yaml::make_excerpt(argument) + ": " + error.what());
    }
  }
  return combinations;
}

Strings normalize_combination(Strings assignments) {
  for (std::string& assignment : assignments) {
    const std::size_t start = assignment.find('=') + 1;
    assignment.replace(start, std::string::npos, normalize_value(assignment.substr(start)));
  }
  std::ranges::sort(assignments);
  return assignments;
}

}  // namespace mdmini
