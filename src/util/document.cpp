// A document as plain text, Markdown and CSV.
#include "util/document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

namespace mdmini {
namespace {

using Kind = Document::Line::Kind;

std::string flatten_text(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return text;
}

std::string escape_markdown(const std::string& raw) {
  constexpr std::string_view kSpecial = "\\`*[]<&|#~$";
  const std::string text = flatten_text(raw);
  const auto is_alphanumeric = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_emphasis = text[i] == '_' && !(is_alphanumeric(i - 1) && is_alphanumeric(i + 1));
    if (is_emphasis || kSpecial.contains(text[i])) out += '\\';
    out += text[i];
  }
  return out;
}

/// Also escapes a first character that would open a list, a block quote or a code block.
std::string escape_paragraph(const std::string& raw) {
  std::string text = escape_markdown(raw);
  text.erase(0, text.find_first_not_of(' '));
  const std::size_t first = text.find_first_not_of("0123456789");
  if (first != std::string::npos && first == text.find_first_of("-+>.)")) text.insert(first, "\\");
  return text;
}

/// Guards against formula injection: a non-numeric field that starts with =+-@ gets a leading '.
std::string quote_csv_field(const std::string& raw) {
  const std::string text = flatten_text(raw);
  const std::size_t first = text.find_first_not_of(' ');
  const bool is_formula = first != std::string::npos && first == text.find_first_of("=+-@");
  char* end = nullptr;
  std::strtod(text.c_str(), &end);
  std::string out = is_formula && *end != '\0' ? "\"'" : "\"";
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  return out + '"';
}

void append_text_table(const Document::Table& table, std::string& out) {
  std::vector<Document::Row> rows{table.head};
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  std::vector<std::size_t> widths(table.align.size());
  for (const Document::Row& cells : rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  if (!out.empty() && !out.ends_with("\n\n")) out += '\n';
  for (const Document::Row& cells : rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(widths[i] - cells[i].size(), ' ');
      out += flatten_text(table.align[i] == 'r' ? padding + cells[i] : cells[i] + padding) + "  ";
    }
    out.erase(out.find_last_not_of(' ') + 1) += '\n';
  }
  out += '\n';
}

}  // namespace

std::string format_csv_table(const Document::Table& table) {
  std::string out;
  const auto add_row = [&](const Document::Row& cells) {
    for (std::size_t i = 0; i < cells.size(); ++i)
      out += (i > 0 ? "," : "") + quote_csv_field(cells[i]);
    out += "\r\n";
  };
  add_row(table.head);
  std::ranges::for_each(table.rows, add_row);
  return out;
}

std::string format_figure(double value) {
  const double size = std::abs(value);
  const int decimals = size > 0 ? int(std::clamp(3 - std::floor(std::log10(size)), 0.0, 9.0)) : 0;
  return fmt::format("{:.{}f}", value, decimals);
}

Document Document::get_verdicts() const {
  Document out;
  for (const Block& block : blocks_) {
    const auto* line = std::get_if<Line>(&block);
    if (line != nullptr && line->kind != Kind::Plain && line->kind != Kind::Heading) out.add(block);
  }
  return out;
}

std::string Document::to_text() const {
  std::string out;
  for (const Block& block : blocks_) {
    if (const auto* line = std::get_if<Line>(&block)) out += flatten_text(line->text) + '\n';
    const auto* table = std::get_if<Table>(&block);
    if (table != nullptr && !table->rows.empty()) append_text_table(*table, out);
  }
  return out.erase(out.find_last_not_of('\n') + 1);
}

std::string Document::to_markdown() const {
  std::string out;
  const auto add_row = [&](const Row& cells) {
    for (const std::string& cell : cells) out += fmt::format("| {} ", escape_markdown(cell));
    out += "|\n";
  };
  for (const Block& block : blocks_) {
    if (const auto* line = std::get_if<Line>(&block)) {
      out += line->kind == Kind::Heading ? "## " + escape_markdown(line->text)
                                         : escape_paragraph(line->text);
      out += "\n\n";
    }
    const auto* table = std::get_if<Table>(&block);
    if (table == nullptr || table->rows.empty()) continue;
    add_row(table->head);
    for (const char alignment : table->align) out += alignment == 'r' ? "|--:" : "|---";
    out += "|\n";
    std::ranges::for_each(table->rows, add_row);
    out += '\n';
  }
  return out;
}

std::string Document::to_csv() const {
  std::string out = "section,table,row,column,value\r\n";
  std::string section;
  const auto add_value = [&](const Row& fields) {
    out += quote_csv_field(section);
    for (const std::string& field : fields) out += ',' + quote_csv_field(field);
    out += "\r\n";
  };
  for (const Block& block : blocks_) {
    if (const auto* line = std::get_if<Line>(&block)) {
      if (line->kind == Kind::Heading) {
        section = line->text;
      } else {
        add_value({"", "", line->kind == Kind::Plain ? "note" : "verdict", line->text});
      }
    } else if (const auto* table = std::get_if<Table>(&block)) {
      for (const Row& cells : table->rows) {
        for (std::size_t i = 1; i < cells.size(); ++i) {
          if (!cells[i].empty()) add_value({table->head[0], cells[0], table->head[i], cells[i]});
        }
      }
    } else if (const auto* plot = std::get_if<Plot>(&block)) {
      for (const auto& [name, points] : plot->series) {
        for (const auto& [x, y, error] : points) {
          if (!std::isnan(y)) add_value({plot->title, fmt::to_string(x), name, fmt::to_string(y)});
        }
      }
    }
  }
  return out;
}

}  // namespace mdmini
