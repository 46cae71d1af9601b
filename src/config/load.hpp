// Configs from YAML. Every function throws InputError, naming the file, the line and the key.
// docs/config.md is the reference.
#pragma once

#include "model/backend.hpp"
#include "model/config.hpp"

namespace mdmini {

/// `name` identifies `text` in messages; its paths are relative to `directory`. Each override
/// is "dotted.key=value" with a YAML value; they apply in order, and a path in one is relative to
/// the working directory.
Config parse_config(const std::string& text, const std::string& name,
                    const std::filesystem::path& directory,
                    const std::vector<std::string>& overrides);

/// Reads `file` or, if there is none on disk, the built-in config of that name, and logs that.
Config load_config(const std::string& file, const std::vector<std::string>& overrides,
                   const LogCallback& log);

/// Also reads pipes. Stops just past yaml::kMaxBytes, so that a huge file is rejected quickly.
std::string read_config_text(const std::string& file);

/// The text of configs/*.yaml by file name, such as "lj.yaml".
const std::map<std::string_view, std::string_view>& get_builtin_configs();

}  // namespace mdmini
