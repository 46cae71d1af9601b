// JSON input from untrusted files, and the mapping between structs and JSON. The parser and the
// serializer are slow to compile, so only json.cpp instantiates them.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>

#include "util/enum_names.hpp"
#include "util/errors.hpp"

namespace mdmini {

/// Keeps keys in insertion order, and finds one by linear search.
using Json = nlohmann::ordered_json;

/// Indented, with a final newline. Invalid UTF-8, as a path may have, becomes U+FFFD.
std::string dump_json(const Json& json);
/// The same on one line, with no newline.
std::string dump_compact_json(const Json& json);
/// A string without quotes, null as "", and any other value as JSON.
std::string to_plain_text(const Json& json);

/// Throws InputError, without the file's name, if it is unreadable or larger than 256 MiB.
std::string read_text(const std::filesystem::path& file);
/// Throws InputError if `file` is a symbolic link, a device or a pipe.
void require_regular_file(const std::filesystem::path& file);
/// Sorts each object's keys, in O(n log n) time. Throws InputError beyond 32 levels of nesting.
Json parse_json(std::string_view text);

/// Rethrows a JSON or input error from `read` as an InputError that begins with `context`.
auto with_json_context(const std::string& context, const auto& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{}: is malformed: {:.300}", context, error.what()));
  } catch (const InputError& error) {
    throw InputError(context + ": " + error.what());
  }
}

/// Passes the file's JSON to `read`. Any error becomes an InputError that names the file.
auto read_json(const std::filesystem::path& file, const auto& read) {
  return with_json_context(file, [&] { return read(parse_json(read_text(file))); });
}

void require_schema(const Json& json, std::string_view schema);
/// Returns `value`. Throws InputError unless it is positive and finite.
double require_positive(std::string_view name, double value);
double get_positive_number(const Json& json, const char* key);
/// Null if the JSON pointer does not resolve.
const Json& find_json(const Json& json, const char* pointer);
/// to_plain_text of find_json.
std::string find_text(const Json& json, const char* pointer);

struct JsonDifference {
  std::string path;  ///< as in "/build/commit"
  std::string left;  ///< as JSON; "null" if the key is absent
  std::string right;
};
/// The first difference, whatever the order of keys. A `tolerance` above 0 is relative, and also
/// accepts 1e-4 of itself as an absolute difference.
std::optional<JsonDifference> find_difference(const Json& left, const Json& right,
                                              double tolerance = 0);

/// A two-way archive, as in Boost.Serialization: one overload of `map_fields(JsonMapper&, T&)`
/// lists the keys of T, and both reads and writes them. Reading throws InputError for a value of
/// the wrong type, and ignores unknown keys.
class JsonMapper {
 public:
  JsonMapper(const Json* source, Json* target, std::string_view key = "the document",
             bool is_optional = false)
      : source_(source), target_(target), key_(key), is_optional_(is_optional) {}

  [[nodiscard]] bool is_reading() const { return source_ != nullptr; }
  /// False when writing.
  [[nodiscard]] bool has_key(std::string_view key) const;

  /// `value` may be a callable that maps the keys of a nested object.
  void map(std::string_view key, auto&& value) { enter(key, false).map_value(value); }
  /// The key may be absent or null. A double is then read as NaN, and any other `value` is left
  /// unchanged. An empty std::optional is written as null.
  void map_optional(std::string_view key, auto&& value) { enter(key, true).map_value(value); }
  /// The same, but writes the key only if `is_written`.
  void map_if(bool is_written, std::string_view key, auto&& value) {
    if (is_reading() || is_written) map_optional(key, value);
  }
  template <class T>
  void map_if(std::string_view key, std::optional<T>& value) {
    map_if(value.has_value(), key, value);
  }

  template <class T>
  void map_value(T& value) {
    if (is_optional_ && is_reading() && source_->is_null()) {
      if constexpr (std::same_as<T, double>) value = NAN;
    } else if constexpr (requires { map_leaf(value); }) {
      map_leaf(value);
    } else if constexpr (std::integral<T>) {
      value = T(map_integer(std::int64_t(value), std::numeric_limits<T>::min(), sizeof(T)));
    } else if constexpr (std::is_enum_v<T>) {
      value = T(map_enum(std::size_t(value), get_enum_names(value)));
    } else if constexpr (requires { value.has_value(); }) {
      if (is_reading()) value.emplace();
      if (value) map_value(*value);
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (JsonMapper& member : list_children(Json::value_t::object)) {
        member.map_value(value[std::string(member.key_)]);
      }
      if (is_reading()) return;
      for (auto& [key, element] : value) map(key, element);
    } else if constexpr (requires { typename T::key_type; }) {
      std::vector<typename T::key_type> elements(value.begin(), value.end());
      map_value(elements);
      value = T(elements.begin(), elements.end());
    } else if constexpr (std::ranges::range<T>) {
      std::vector<JsonMapper> elements = list_children(Json::value_t::array, value.size());
      if constexpr (requires { value.resize(0); }) value.resize(elements.size());
      if (elements.size() != value.size()) throw_malformed("an array of another length");
      for (std::size_t i = 0; i < value.size(); ++i) elements[i].map_value(value[i]);
    } else if constexpr (requires { value(*this); }) {
      value(*this);
    } else {
      map_fields(*this, value);
    }
  }

 private:
  JsonMapper enter(std::string_view key, bool is_optional);
  /// When writing, first creates a container of that `type` with `size` null elements.
  std::vector<JsonMapper> list_children(Json::value_t type, std::size_t size = 0);
  void map_leaf(bool& value);
  void map_leaf(double& value);
  void map_leaf(std::string& value);
  void map_leaf(Json& value);
  std::int64_t map_integer(std::int64_t value, std::int64_t min, std::size_t byte_count);
  std::size_t map_enum(std::size_t index, std::span<const std::string_view> names);
  [[noreturn]] void throw_malformed(std::string_view expected) const;

  const Json* source_;
  Json* target_;
  std::string_view key_;
  bool is_optional_;
};

Json encode_json(auto value) {
  Json json;
  JsonMapper(nullptr, &json).map_value(value);
  return json;
}

template <class T>
T decode_json(const Json& json) {
  T value{};
  JsonMapper(&json, nullptr).map_value(value);
  return value;
}

}  // namespace mdmini
