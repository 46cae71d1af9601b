// YAML as a tree of text, with the line of each key. Nodes are immutable, so aliases share them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace mdmini::yaml {

/// Large enough for an entry for every pair of kMaxTypes types. Aliases count as if expanded.
constexpr std::size_t kMaxBytes = 8 << 20;
constexpr std::size_t kMaxValues = 500'000;
constexpr std::size_t kMaxDepth = 16;

/// Common in text pasted from a web page.
constexpr std::string_view kNonBreakingSpace = "\xC2\xA0";

/// The line number of entries that --set creates.
constexpr int kCommandLine = 0;

struct Node;

struct Entry {
  std::string key;  ///< the index, in a list
  int line = kCommandLine;
  std::shared_ptr<const Node> node;
};

/// Removed is the tombstone of `--set key=null`, so that a misspelled key is still reported.
enum class Kind { Null, Scalar, List, Map, Removed };

struct Node {
  Kind kind = Kind::Null;
  std::string text;
  std::vector<Entry> entries;
};

/// "lj.yaml:12", or "--set".
std::string format_location(const std::string& name, int line);

/// Truncates `text` and replaces its control characters, for a message.
std::string make_excerpt(std::string_view text);

/// The one document of `text`, with merge keys applied.
Entry parse_document(const std::string& text, const std::string& name);

/// A value from the command line. An error's message is the cause alone.
std::shared_ptr<const Node> parse_value(const std::string& text);

/// Returns `root` with `assignment`, "dotted.key=value", applied.
Entry apply_override(const Entry& root, const std::string& assignment);

}  // namespace mdmini::yaml
