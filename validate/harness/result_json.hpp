#pragma once

#include <nlohmann/json.hpp>

namespace mdmini::validate {

/// Replaces invalid UTF-8, which a file name may contain.
inline std::string dump_text(const nlohmann::json& json, int indent = -1) {
  return json.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace mdmini::validate
