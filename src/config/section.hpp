// The visitor of the declarations in schema.cpp. Each function there runs in up to four passes:
// to list its keys, to read them, to write the resolved JSON, and to write the fingerprint.
#pragma once

#include <functional>

#include "config/json.hpp"
#include "config/resolved.hpp"
#include "config/value.hpp"

namespace mdmini::yaml {

template <class T>
Json encode_value(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return to_string(value);
  } else if constexpr (requires { value.has_value(); }) {
    return value ? encode_value(*value) : Json();
  } else if constexpr (requires { value.z; }) {
    return {value.x, value.y, value.z};
  } else {
    return value;
  }
}

/// One YAML map in one pass. A `bind` function declares a key. A modifier returns a copy that
/// applies to the keys bound through it.
class Section {
 public:
  using Declare = std::function<void(const Section&)>;

  /// Rejects unknown keys, then reads. Paths in `input` are relative to `directory`.
  static void read_keys(const Value& input, const std::filesystem::path& directory,
                        const Declare& declare);
  explicit Section(Json& json) : json_(&json) {}
  explicit Section(Fingerprint& fingerprint) : fingerprint_(&fingerprint) {}

  [[nodiscard]] Section as_required(bool value = true) const {
    return with_member(&Section::is_required_, value);
  }
  /// Unless `applies`, the key is not written, and reading it fails with `cause`.
  [[nodiscard]] Section only_if(bool applies, const std::string& cause = "") const {
    return applies ? *this : without_output().with_member(&Section::rejection_cause_, cause);
  }
  /// "auto" stands for an empty std::optional.
  [[nodiscard]] Section with_auto() const { return with_member(&Section::accepts_auto_, true); }
  /// For a key that does not affect the trajectory, so that --resume accepts a change.
  [[nodiscard]] Section without_fingerprint() const {
    return with_member(&Section::fingerprint_, nullptr);
  }
  [[nodiscard]] Section without_output() const {
    return without_fingerprint().with_member(&Section::json_, nullptr);
  }

  /// Null except in the reading pass.
  [[nodiscard]] const Value* get_input() const { return input_; }
  [[nodiscard]] bool is_fingerprint_pass() const { return fingerprint_ != nullptr; }

  /// `member` holds the default. `read` converts a Value and checks its range.
  void bind_value(std::string_view key, auto& member, const auto& read) const {
    if (const auto value = visit_key(key)) member = std::invoke(read, *value);
    if (is_writing()) write_value(key, encode_value(member));
  }
  /// The JSON has the absolute path. The fingerprint has the file name, as a directory may move.
  void bind_path(std::string_view key, std::filesystem::path& member) const;
  /// `declare(keys, member)` binds the keys of a nested map.
  void bind_section(std::string_view key, auto& member, const auto& declare) const {
    if constexpr (requires { member.has_value(); }) {
      const auto declare_member = [&](const Section& keys) {
        declare(keys, member ? *member : member.emplace());
      };
      visit_section(key, declare_member, member.has_value());
    } else {
      visit_section(key, [&](const Section& keys) { declare(keys, member); }, true);
    }
  }
  /// A list of maps. `get_label(item)` replaces the item's index in the fingerprint's keys. Returns
  /// the list in the reading pass.
  std::optional<Value> bind_list(std::string_view key, auto& items, const auto& declare,
                                 const auto& get_label) const {
    std::optional<Value> list = visit_key(key);
    for (const Value& input : list ? list->get_items() : std::vector<Value>{}) {
      auto& item = items.emplace_back();
      read_keys(input, *directory_, [&](const Section& keys) { declare(keys, item); });
    }
    if (!is_writing()) return list;
    for (auto& item : items) {
      declare(make_child(json_ ? &(*json_)[key].emplace_back() : nullptr,
                         fmt::format("{}.{}", key, get_label(item))),
              item);
    }
    return list;
  }

 private:
  Section() = default;
  [[nodiscard]] Section with_member(auto member, const auto& value) const {
    Section copy = *this;
    copy.*member = value;
    return copy;
  }
  [[nodiscard]] bool is_writing() const { return json_ != nullptr || fingerprint_ != nullptr; }
  [[nodiscard]] Section make_child(Json* json, std::string_view key) const;
  /// Lists `key`, or returns its value after the modifiers' checks.
  [[nodiscard]] std::optional<Value> visit_key(std::string_view key) const;
  void visit_section(std::string_view key, const Declare& declare, bool is_present) const;
  void write_value(std::string_view key, const Json& value) const;

  Names* known_keys_ = nullptr;
  const Value* input_ = nullptr;
  const std::filesystem::path* directory_ = nullptr;
  Json* json_ = nullptr;
  Fingerprint* fingerprint_ = nullptr;
  std::string key_prefix_;  ///< of the fingerprint's dotted keys
  std::optional<std::string> rejection_cause_;
  bool is_required_ = false;
  bool accepts_auto_ = false;
};

/// The root of the declarations.
void declare_config(const Section& keys, Config& config);

}  // namespace mdmini::yaml
