#include "config/load.hpp"

#include <fmt/ranges.h>

#include <fstream>
#include <ranges>

#include "config/section.hpp"

namespace mdmini {

std::string read_config_text(const std::string& file) {
  std::ifstream in(file, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (in && text.size() <= yaml::kMaxBytes) {
    in.read(chunk.data(), chunk.size());
    text.append(chunk.data(), in.gcount());
  }
  if (!in && !in.eof()) {
    throw InputError(file + ": cannot read the config: " + std::generic_category().message(errno));
  }
  return text;
}

Config parse_config(const std::string& text, const std::string& name,
                    const std::filesystem::path& directory,
                    const std::vector<std::string>& overrides) {
  yaml::Entry root = yaml::parse_document(text, name);
  for (const std::string& assignment : overrides) root = yaml::apply_override(root, assignment);
  Config config;
  config.name = name;
  yaml::Section::read_keys({root, "", config}, directory,
                           [&](const yaml::Section& keys) { declare_config(keys, config); });
  return config;
}

Config load_config(const std::string& file, const std::vector<std::string>& overrides,
                   const LogCallback& log) {
  namespace fs = std::filesystem;
  std::error_code ignored;  // read_config_text reports any other error
  if (fs::symlink_status(file, ignored).type() != fs::file_type::not_found) {
    return parse_config(read_config_text(file), file, fs::path(file).parent_path(), overrides);
  }
  const auto& configs = get_builtin_configs();
  if (!configs.contains(file)) {
    throw InputError(fmt::format("{}: no such file; the built-in configs are {}", file,
                                 fmt::join(std::views::keys(configs), ", ")));
  }
  log(fmt::format("there is no file {0} here, so this is the built-in {0}", file));
  return parse_config(std::string(configs.at(file)), file, {}, overrides);
}

}  // namespace mdmini
