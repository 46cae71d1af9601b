#include "util/junit.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace mdmini {

std::string escape_xml(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '&' || c == '<' || c == '>' || c == '"' || c == '\n') {
      escaped += fmt::format("&#{};", int(c));
    } else {
      escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;  // XML has no control characters
    }
  }
  return escaped;
}

std::string format_junit(const std::string& suite_name, const std::vector<JunitCase>& cases) {
  const auto format_time = [](std::optional<double> seconds) {
    return seconds ? fmt::format(R"( time="{:.3f}")", *seconds) : "";
  };
  const auto count_elements = [&](const char* element) {
    return std::ranges::count(cases, element, &JunitCase::element);
  };
  std::string body;
  std::optional<double> total_seconds;
  for (const auto& [class_name, name, element, message, type, text, seconds] : cases) {
    if (seconds) total_seconds = total_seconds.value_or(0) + *seconds;
    body += fmt::format(R"(  <testcase classname="{}" name="{}"{}>)", escape_xml(class_name),
                        escape_xml(name), format_time(seconds));
    if (!element.empty()) {
      body += '<' + element + (type.empty() ? "" : " type=\"" + escape_xml(type) + '"');
      body += " message=\"" + escape_xml(message) + '"';
      body += text.empty() ? "/>" : fmt::format(">{}</{}>", escape_xml(text), element);
    }
    body += "</testcase>\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
<testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}"{}>
{}</testsuite>
</testsuites>
)",
                     escape_xml(suite_name), cases.size(), count_elements("failure"),
                     count_elements("error"), count_elements("skipped"), format_time(total_seconds),
                     body);
}

}  // namespace mdmini
