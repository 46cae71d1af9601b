// JUnit XML, as CI systems read it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace mdmini {

struct JunitCase {
  std::string class_name;
  std::string name;
  std::string element;  ///< "failure", "error" or "skipped"; empty if the case passed
  std::string message;
  std::string type{};  ///< of a failure; optional
  std::string text{};  ///< the element's content; optional
  std::optional<double> seconds{};
};

std::string format_junit(const std::string& suite_name, const std::vector<JunitCase>& cases);

/// Escapes `text` for an XML attribute or element.
std::string escape_xml(const std::string& text);

}  // namespace mdmini
