// Separate from resolved.hpp, because nlohmann::json is slow to compile.
#pragma once

#include "model/config.hpp"
#include "util/json.hpp"

namespace mdmini {

Json to_json(const LaunchConfig& launch);
Json to_json(const Config& config);

}  // namespace mdmini
