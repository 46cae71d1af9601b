#include "util/json.hpp"

#include <fmt/ranges.h>

#include <fstream>

namespace mdmini {

namespace fs = std::filesystem;

static const Json kNullJson;

std::string dump_json(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string dump_compact_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string to_plain_text(const Json& json) {
  return json.is_string() ? json.get<std::string>() : json.is_null() ? "" : dump_compact_json(json);
}

std::string read_text(const fs::path& file) {
  constexpr std::uintmax_t kMaxBytes = 256 << 20;
  std::error_code error;
  const std::uintmax_t bytes = fs::file_size(file, error);
  if (error) throw InputError("cannot read it: " + error.message());
  if (bytes > kMaxBytes) throw InputError("is larger than 256 MiB");
  std::string text(bytes, '\0');
  if (!std::ifstream(file, std::ios::binary).read(text.data(), std::streamsize(bytes))) {
    throw InputError("cannot read it: " + std::generic_category().message(errno));
  }
  return text;
}

void require_regular_file(const fs::path& file) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(file, ignored);
  if (!fs::exists(status) || fs::is_regular_file(status)) return;
  throw InputError(fmt::format("{}: is {}, and only regular files are read", file.string(),
                               fs::is_symlink(status) ? "a link" : "not a regular file"));
}

Json parse_json(std::string_view text) {
  // The parser's callback could count the levels, but with one it takes quadratic time.
  constexpr int kMaxDepth = 32;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (c == '\\') ++i;
    if (in_string) continue;
    depth += int(c == '[' || c == '{') - int(c == ']' || c == '}');
    if (depth > kMaxDepth) throw InputError("is nested too deeply");
  }
  // So does Json::parse, which searches an object for each new key. The conversion is linear.
  return nlohmann::json::parse(text);
}

void require_schema(const Json& json, std::string_view schema) {
  if (const std::string found = json.at("schema"); found != schema) {
    throw InputError(fmt::format("its schema is {:.60}, and this mdmini reads {}", found, schema));
  }
}

double require_positive(std::string_view name, double value) {
  if (std::isnormal(value) && value > 0) return value;
  throw InputError(fmt::format("{} is {}; expected a number above 0", name, value));
}

double get_positive_number(const Json& json, const char* key) {
  double value = 0;
  JsonMapper(&json, nullptr).map(key, value);
  return require_positive(key, value);
}

const Json& find_json(const Json& json, const char* pointer) {
  const Json::json_pointer path(pointer);
  return json.contains(path) ? json.at(path) : kNullJson;
}

std::string find_text(const Json& json, const char* pointer) {
  return to_plain_text(find_json(json, pointer));
}

std::optional<JsonDifference> find_difference(const Json& left, const Json& right,
                                              double tolerance) {
  if (!left.is_structured() || left.type() != right.type()) {
    const bool is_near =
        tolerance > 0 && left.is_number() && right.is_number() &&
        std::abs(double(left) - double(right)) <= tolerance * (std::abs(double(right)) + 1e-4);
    if (is_near || left == right) return std::nullopt;
    return JsonDifference{"", dump_compact_json(left), dump_compact_json(right)};
  }
  std::map<std::string, const Json*> unmatched;
  for (const auto& item : right.items()) unmatched[item.key()] = &item.value();
  for (const auto& item : left.items()) {
    const auto match = unmatched.extract(item.key());
    auto difference = match ? find_difference(item.value(), *match.mapped(), tolerance)
                            : JsonDifference{"", dump_compact_json(item.value()), "null"};
    if (!difference) continue;
    difference->path.insert(0, '/' + item.key());
    return difference;
  }
  if (unmatched.empty()) return std::nullopt;
  const auto& [key, value] = *unmatched.begin();
  return JsonDifference{'/' + key, "null", dump_compact_json(*value)};
}

bool JsonMapper::has_key(std::string_view key) const {
  return is_reading() && source_->contains(key);
}

JsonMapper JsonMapper::enter(std::string_view key, bool is_optional) {
  if (!is_reading()) {
    if (target_->is_null()) *target_ = Json::object();
    // Each key is mapped once, so it is appended without the linear search of operator[].
    return {nullptr, &target_->get_ref<Json::object_t&>().emplace_back(key, nullptr).second};
  }
  if (!source_->is_object()) throw_malformed("an object");
  if (has_key(key)) return {&source_->at(key), nullptr, key, is_optional};
  if (!is_optional) throw InputError(fmt::format("is malformed: {} is missing", key));
  return {&kNullJson, nullptr, key, true};
}

std::vector<JsonMapper> JsonMapper::list_children(Json::value_t type, std::size_t size) {
  std::vector<JsonMapper> children;
  const bool is_array = type == Json::value_t::array;
  if (!is_reading()) {
    *target_ = is_array ? Json(size, kNullJson) : Json::object();
    for (Json& element : *target_) children.emplace_back(nullptr, &element);
    return children;
  }
  if (source_->type() != type) throw_malformed(is_array ? "an array" : "an object");
  for (auto child = source_->begin(); child != source_->end(); ++child) {
    children.emplace_back(&*child, nullptr, is_array ? key_ : child.key(), is_optional_);
  }
  return children;
}

void JsonMapper::map_leaf(bool& value) {
  if (is_reading() && !source_->is_boolean()) throw_malformed("a boolean");
  is_reading() ? void(source_->get_to(value)) : void(*target_ = value);
}

void JsonMapper::map_leaf(double& value) {
  if (is_reading() && !source_->is_number()) throw_malformed("a number");
  is_reading() ? void(source_->get_to(value)) : void(*target_ = value);
}

void JsonMapper::map_leaf(std::string& value) {
  if (is_reading() && !source_->is_string()) throw_malformed("a string");
  is_reading() ? void(source_->get_to(value)) : void(*target_ = value);
}

void JsonMapper::map_leaf(Json& value) { is_reading() ? value = *source_ : * target_ = value; }

std::int64_t JsonMapper::map_integer(std::int64_t value, std::int64_t min, std::size_t byte_count) {
  if (!is_reading()) return *target_ = value;
  const double number = source_->is_number() ? double(*source_) : NAN;
  // 2^63 - 1 rounds to 2^63 as a double, so a signed JSON integer is not compared with the limit.
  const bool fits = number < std::ldexp(1, 8 * int(byte_count) - 1) ||
                    (byte_count == 8 && source_->is_number_integer() && std::int64_t(*source_) > 0);
  if (number != std::trunc(number) || number < double(min) || !fits) {
    throw_malformed("an integer in range");
  }
  return *source_;
}

std::size_t JsonMapper::map_enum(std::size_t index, std::span<const std::string_view> names) {
  std::string name(names[index]);
  map_leaf(name);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw_malformed(fmt::format("one of {}", fmt::join(names, ", ")));
  return found - names.begin();
}

void JsonMapper::throw_malformed(std::string_view expected) const {
  throw InputError(fmt::format("is malformed: {:.60} is {:.40}; expected {}", key_,
                               dump_compact_json(*source_), expected));
}

}  // namespace mdmini
