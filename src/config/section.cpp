#include "config/section.hpp"

#include <fmt/ranges.h>

namespace mdmini::yaml {
namespace {

/// Checkpoints store this text, so a double keeps fmt's spelling ("1"), not JSON's ("1.0").
std::string format_scalar(const Json& value) {
  return value.is_number_float() ? fmt::format("{}", value.get<double>()) : to_plain_text(value);
}

}  // namespace

void Section::read_keys(const Value& input, const std::filesystem::path& directory,
                        const Declare& declare) {
  Names known_keys;
  declare(Section().with_member(&Section::known_keys_, &known_keys));
  input.require_known_keys(known_keys);
  declare(Section()
              .with_member(&Section::input_, &input)
              .with_member(&Section::directory_, &directory));
}

Section Section::make_child(Json* json, std::string_view key) const {
  Section child;
  child.json_ = json;
  child.fingerprint_ = fingerprint_;
  child.key_prefix_ = fmt::format("{}{}.", key_prefix_, key);
  return child;
}

std::optional<Value> Section::visit_key(std::string_view key) const {
  if (known_keys_ != nullptr) known_keys_->push_back(key);
  if (input_ == nullptr) return std::nullopt;
  const auto value = is_required_ && !rejection_cause_ ? input_->require(key) : input_->find(key);
  if (value && rejection_cause_) value->fail(*rejection_cause_);
  return value && accepts_auto_ && value->is_auto() ? std::nullopt : value;
}

void Section::write_value(std::string_view key, const Json& value) const {
  if (value.is_null() && !accepts_auto_) return;
  if (json_ != nullptr) (*json_)[key] = value.is_null() ? Json("auto") : value;
  if (fingerprint_ == nullptr) return;
  const std::string path = key_prefix_ + std::string(key);
  if (value.is_object()) {
    for (const auto& member : value.items()) {
      (*fingerprint_)[path + '.' + member.key()] = format_scalar(member.value());
    }
    return;
  }
  std::vector<std::string> items;  // a scalar iterates over itself
  for (const Json& item : value) items.push_back(format_scalar(item));
  const std::string text = fmt::to_string(fmt::join(items, ", "));
  (*fingerprint_)[path] = value.is_null() ? "auto" : value.is_array() ? '[' + text + ']' : text;
}

void Section::bind_path(std::string_view key, std::filesystem::path& member) const {
  if (const auto value = visit_key(key)) {
    member = value->as_c_string("a path");
    if (!value->is_from_command_line()) member = *directory_ / member;
  }
  if (is_writing()) write_value(key, (json_ ? absolute(member) : member.filename()).string());
}

void Section::visit_section(std::string_view key, const Declare& declare, bool is_present) const {
  if (const auto value = visit_key(key); value && (is_required_ || !value->is_null())) {
    read_keys(*value, *directory_, declare);
  }
  if (is_writing() && is_present) declare(make_child(json_ ? &(*json_)[key] : nullptr, key));
}

}  // namespace mdmini::yaml
