// --set: copy-on-write edits of the tree, so that an alias of the edited node keeps its value.
#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "config/tree.hpp"
#include "util/errors.hpp"

namespace mdmini::yaml {
namespace {

/// Returns a copy of `node` with `value` at the keys path[depth], path[depth + 1], ...
// NOLINTNEXTLINE(misc-no-recursion): at most kMaxDepth deep
std::shared_ptr<const Node> assign_path(Node node, const std::vector<std::string>& path,
                                        std::size_t depth,
                                        const std::shared_ptr<const Node>& value) {
  const std::string& key = path[depth];
  const bool is_removal = value->kind == Kind::Removed;
  auto entry = std::ranges::find(node.entries, key, &Entry::key);
  if (node.kind == Kind::Scalar) {
    throw InputError(make_excerpt(path[depth - 1]) + " is a single value, with no " +
                     make_excerpt(key) + " in it");
  }
  if (node.kind != Kind::List) node.kind = Kind::Map;
  if (entry == node.entries.end()) {
    const std::size_t size = node.entries.size();
    if (node.kind == Kind::List && (is_removal || key != std::to_string(size))) {
      throw InputError(fmt::format("{} is a list of {}, counted from 0, with no item {}",
                                   make_excerpt(path[depth - 1]), size, make_excerpt(key)));
    }
    entry = node.entries.insert(entry, {key, kCommandLine, std::make_shared<const Node>()});
  }
  const bool is_empty = entry->node->kind == Kind::Null || entry->node->kind == Kind::Removed;
  if (depth + 1 == path.size() || (is_removal && is_empty)) {
    *entry = {key, kCommandLine, value};
  } else {
    entry->node = assign_path(*entry->node, path, depth + 1, value);
  }
  if (node.kind == Kind::List && entry->node->kind == Kind::Removed) {
    node.entries.erase(entry);
    for (std::size_t i = 0; i < node.entries.size(); ++i) node.entries[i].key = std::to_string(i);
  }
  return std::make_shared<const Node>(std::move(node));
}

}  // namespace

Entry apply_override(const Entry& root, const std::string& assignment) {
  try {
    const std::size_t equals = assignment.find('=');
    std::vector<std::string> path;
    std::istringstream keys(assignment.substr(0, equals) + ".");
    for (std::string key; std::getline(keys, key, '.');) {
      if (key.empty() || equals == std::string::npos) throw InputError("expected dotted.key=value");
      if (path.size() == kMaxDepth)
        throw InputError(fmt::format("nested more than {} deep", kMaxDepth));
      path.push_back(key);
    }
    const std::string text = assignment.substr(equals + 1);
    std::shared_ptr<const Node> value = parse_value(text);
    if (value->kind == Kind::Null) {
      // An unset shell variable leaves no value, and must not remove a key.
      if (text != "null" && text != "~") throw InputError("no value; null removes a key");
      value = std::make_shared<const Node>(Node{Kind::Removed, {}, {}});
    }
    return {root.key, root.line, assign_path(*root.node, path, 0, value)};
  } catch (const InputError& error) {
    throw InputError("--set " + make_excerpt(assignment) + ": " + error.what());
  }
}

}  // namespace mdmini::yaml
