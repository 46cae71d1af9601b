#include "config/tree.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <sstream>

#include "util/errors.hpp"

namespace mdmini::yaml {
namespace {

struct TreeSize {
  std::size_t values = 0;
  std::size_t bytes = 0;
};

std::string format_size_error() {
  return fmt::format(
      "too large: the limit is {} keys and values and {} MiB, with aliases written out", kMaxValues,
      kMaxBytes >> 20);
}

/// YAML allows a lone CR to end a line, and tabs in blank lines and before comments; yaml-cpp does
/// not. In UTF-16 a zero byte follows each CR.
std::string normalize_whitespace(std::string text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char next = i + 1 < text.size() ? text[i + 1] : ' ';
    if (text[i] == '\r' && next != '\n' && next != '\0') text[i] = '\n';
  }
  for (std::size_t line = 0; line < text.size();) {
    const std::size_t content = std::min(text.find_first_not_of(" \t", line), text.size());
    if (content == text.size() || std::string_view("#\r\n").contains(text[content])) {
      std::fill(text.data() + line, text.data() + content, ' ');
    }
    line = std::min(text.find('\n', content), text.size()) + 1;
  }
  return text;
}

/// Uses yaml-cpp's event API, because its node API hides duplicate keys and has no size limits.
class TreeBuilder : public YAML::EventHandler {
 public:
  /// `name` is the file, or none for a value from the command line.
  explicit TreeBuilder(std::optional<std::string> name) : name_(std::move(name)) {}

  Entry parse_text(const std::string& text) {
    // yaml-cpp scans a whole bracket before its first event, so brackets are counted beforehand.
    const auto opens_value = [](char c) { return c == '[' || c == '{' || c == ','; };
    const std::size_t value_count = std::ranges::count_if(text, opens_value);
    if (text.size() > kMaxBytes || value_count > kMaxValues) {
      throw InputError(name_ ? *name_ + ": " + format_size_error() : format_size_error());
    }
    std::istringstream stream(normalize_whitespace(text));
    try {
      YAML::Parser parser(stream);
      while (parser.HandleNextDocument(*this)) {
      }
    } catch (const YAML::Exception& error) {
      const int line = get_line(error.mark);
      fail(line, "not valid YAML: " + describe_syntax_error(stream.str(), line, error.msg));
    }
    return root_;
  }

 private:
  /// A list or map that has not ended yet.
  struct OpenCollection {
    Node node;
    int line = 0;
    YAML::anchor_t anchor = YAML::NullAnchor;
    TreeSize size_before;
    std::optional<Entry> key{};  ///< waiting for its value
    bool is_merge_key = false;   ///< whether `key` is <<
    std::map<std::string, int> key_lines{};
    std::vector<Entry> merged{};
  };

  /// Adds the likely fix, which yaml-cpp's `message` seldom states.
  static std::string describe_syntax_error(const std::string& text, int line,
                                           const std::string& message) {
    std::istringstream lines(text);
    std::string content;
    for (int i = 0; i < line && std::getline(lines, content); ++i) {
    }
    if (content.find('\t') < content.find_first_not_of(" \t")) {
      return "indent with spaces, not tabs";
    }
    if (content.starts_with("```")) return "remove the ``` lines around the config";
    return make_excerpt(message) +
           (text.contains(kNonBreakingSpace)
                ? " (the text holds a non-breaking space, which is not YAML whitespace)"
                : " (check the indentation, the brackets and the space after each colon)");
  }

  [[nodiscard]] int get_line(const YAML::Mark& mark) const {
    return name_ ? std::max(mark.line, 0) + 1 : kCommandLine;
  }

  [[noreturn]] void fail(int line, const std::string& cause) const {
    throw InputError(name_ ? format_location(*name_, line) + ": " + cause : cause);
  }

  void add_size(TreeSize size, int line) {
    total_ = {total_.values + size.values, total_.bytes + size.bytes};
    if (total_.values > kMaxValues || total_.bytes > kMaxBytes) fail(line, format_size_error());
  }

  void check_tag(const std::string& tag, int line) const {
    if (tag != "?" && tag != "!" && !tag.starts_with("tag:yaml.org,2002:")) {
      fail(line, "the tag " + make_excerpt(tag) + " has no meaning here");
    }
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // After an unexpected comma, yaml-cpp emits empty documents in an infinite loop.
    if (mark.pos == document_start_) fail(get_line(mark), "not valid YAML: unexpected character");
    document_start_ = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add_leaf({}, get_line(mark), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_tag(tag, get_line(mark));
    if (!open_.empty() && !open_.back().key)
      open_.back().is_merge_key = value == "<<" && tag != "!";
    add_leaf({Kind::Scalar, value, {}}, get_line(mark), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(get_line(mark), "an alias is inside its own anchor");
    const auto& [node, size] = found->second;
    add_size(size, get_line(mark));
    attach_node(node, get_line(mark));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    begin_collection(Kind::List, get_line(mark), tag, anchor);
  }
  void OnSequenceEnd() override { end_collection(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    begin_collection(Kind::Map, get_line(mark), tag, anchor);
  }
  void OnMapEnd() override { end_collection(); }

  void add_leaf(Node node, int line, YAML::anchor_t anchor) {
    const TreeSize size{1, node.text.size()};
    add_size(size, line);
    complete_node(std::move(node), line, anchor, size);
  }

  void begin_collection(Kind kind, int line, const std::string& tag, YAML::anchor_t anchor) {
    check_tag(tag, line);
    if (open_.size() == kMaxDepth) fail(line, fmt::format("nested more than {} deep", kMaxDepth));
    open_.push_back({{kind, {}, {}}, line, anchor, total_});
    add_size({1, 0}, line);
  }

  void end_collection() {
    OpenCollection collection = std::move(open_.back());
    open_.pop_back();
    for (Entry& entry : collection.merged) {  // a map's own keys win, then those merged first
      if (collection.key_lines.emplace(entry.key, entry.line).second) {
        collection.node.entries.push_back(std::move(entry));
      }
    }
    complete_node(std::move(collection.node), collection.line, collection.anchor,
                  {total_.values - collection.size_before.values,
                   total_.bytes - collection.size_before.bytes});
  }

  void complete_node(Node node, int line, YAML::anchor_t anchor, TreeSize size) {
    const auto shared = std::make_shared<const Node>(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = {shared, size};
    attach_node(shared, line);
  }

  void attach_node(const std::shared_ptr<const Node>& node, int line) {
    if (open_.empty()) {
      if (node->kind == Kind::Null) return;
      if (root_.node->kind != Kind::Null) fail(line, "a second YAML document; a config holds one");
      root_ = {"", line, node};
      return;
    }
    OpenCollection& parent = open_.back();
    std::vector<Entry>& entries = parent.node.entries;
    if (parent.node.kind == Kind::List) {
      entries.push_back({std::to_string(entries.size()), line, node});
    } else if (!parent.key) {
      add_key(*node, line);
    } else {
      parent.key->node = node;
      parent.is_merge_key ? merge_maps(*parent.key) : entries.push_back(*parent.key);
      parent.key.reset();
      parent.is_merge_key = false;
    }
  }

  void add_key(const Node& key, int line) {
    if (key.kind != Kind::Scalar)
      fail(line, "a key must be a string; quote a name such as \"null\"");
    const auto [first, is_new] = open_.back().key_lines.emplace(key.text, line);
    if (!is_new) {
      std::string path;
      for (const auto& level : std::span(open_).first(open_.size() - 1)) {
        const std::string index = std::to_string(level.node.entries.size());
        path += (level.key ? make_excerpt(level.key->key) : index) + '.';
      }
      fail(line, path + make_excerpt(key.text) + ": repeated key" +
                     (name_ ? fmt::format("; it is also on line {}", first->second) : ""));
    }
    open_.back().key = {key.text, line, nullptr};
  }

  void merge_maps(const Entry& from) {
    std::vector<Entry>& merged = open_.back().merged;
    for (const Entry& map :
         from.node->kind == Kind::List ? from.node->entries : std::vector{from}) {
      if (map.node->kind != Kind::Map) fail(from.line, "<< takes a map, or a list of maps");
      merged.insert(merged.end(), map.node->entries.begin(), map.node->entries.end());
    }
  }

  std::optional<std::string> name_;
  Entry root_{"", 1, std::make_shared<const Node>()};
  std::vector<OpenCollection> open_;
  std::map<YAML::anchor_t, std::pair<std::shared_ptr<const Node>, TreeSize>> anchors_;
  TreeSize total_;
  int document_start_ = -1;
};

}  // namespace

std::string format_location(const std::string& name, int line) {
  return line == kCommandLine ? "--set" : fmt::format("{}:{}", name, line);
}

std::string make_excerpt(std::string_view text) {
  constexpr std::size_t kMaxLength = 60;
  std::string excerpt(text.substr(0, kMaxLength));
  std::ranges::replace_if(excerpt, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text.size() > kMaxLength ? excerpt + "..." : excerpt;
}

Entry parse_document(const std::string& text, const std::string& name) {
  Entry root = TreeBuilder(name).parse_text(text);
  if (root.node->kind == Kind::Null) throw InputError(name + ": the config is empty");
  if (root.node->kind != Kind::Map) {
    throw InputError(format_location(name, root.line) +
                     ": not a config, which has sections such as system:");
  }
  return root;
}

std::shared_ptr<const Node> parse_value(const std::string& text) {
  return TreeBuilder(std::nullopt).parse_text(text).node;
}

}  // namespace mdmini::yaml
