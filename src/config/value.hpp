#pragma once

#include "config/tree.hpp"
#include "model/config.hpp"

namespace mdmini::yaml {

using Names = std::vector<std::string_view>;

std::string to_lower_case(std::string_view text);

/// The end of a message about the unknown key or word `text`: the name in `allowed` that it is a
/// synonym or a misspelling of, if any, and the list of `allowed`.
std::string suggest_name(std::string_view text, const Names& allowed);

/// A node with its dotted key. A failed conversion throws InputError with the node's location.
class Value {
 public:
  /// Records the location of `key` in config.source_locations.
  Value(const Entry& entry, std::string key, Config& config);

  [[noreturn]] void fail(const std::string& cause) const;

  [[nodiscard]] const std::string& get_key() const { return key_; }
  [[nodiscard]] const std::string& get_name() const { return entry_->key; }
  [[nodiscard]] bool is_from_command_line() const { return entry_->line == kCommandLine; }
  [[nodiscard]] bool is_scalar() const { return entry_->node->kind == Kind::Scalar; }
  [[nodiscard]] bool is_list() const { return entry_->node->kind == Kind::List; }
  [[nodiscard]] bool is_null() const { return entry_->node->kind == Kind::Null; }
  [[nodiscard]] bool is_auto() const { return to_lower_case(entry_->node->text) == "auto"; }

  /// Requires a map whose keys are all in `keys`. Call it before `find` and `require`.
  void require_known_keys(const Names& keys) const;
  [[nodiscard]] std::optional<Value> find(std::string_view key) const;
  [[nodiscard]] Value require(std::string_view key) const;

  [[nodiscard]] std::vector<Value> get_items() const;    ///< of a list
  [[nodiscard]] std::vector<Value> get_members() const;  ///< of a map with any keys

  [[nodiscard]] const std::string& as_text() const { return get_scalar("a name"); }
  /// Rejects a zero byte. `description` names the value in the message.
  [[nodiscard]] const std::string& as_c_string(const std::string& description) const;
  [[nodiscard]] bool as_boolean() const;
  [[nodiscard]] double as_number() const;
  [[nodiscard]] double as_number_above(double bound) const;
  [[nodiscard]] double as_number_at_least(double bound) const;
  /// T is int, std::int64_t or std::uint64_t.
  template <class T>
  [[nodiscard]] T as_integer(T min, T max) const;
  /// Case-insensitive.
  [[nodiscard]] std::size_t as_index_in(const Names& allowed) const;

  template <class Choice>
  [[nodiscard]] Choice as_enum() const {
    const auto allowed = get_enum_names(Choice{});
    return static_cast<Choice>(as_index_in({allowed.begin(), allowed.end()}));
  }

 private:
  [[nodiscard]] Value make_child(const Entry& entry) const;
  [[nodiscard]] std::vector<Value> get_children(Kind kind, const std::string& expected) const;
  [[nodiscard]] const std::string& get_scalar(const std::string& expected) const;
  [[noreturn]] void fail_expecting(const std::string& expected) const;

  const Entry* entry_;
  std::string key_;
  Config* config_;
};

}  // namespace mdmini::yaml
