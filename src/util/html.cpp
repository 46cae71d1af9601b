#include <fmt/format.h>

#include "util/document.hpp"
#include "util/junit.hpp"

namespace mdmini {
namespace {

using Kind = Document::Line::Kind;

// The colours are Okabe and Ito's, which colour-blind readers can tell apart.
constexpr const char* kStyle = R"(
body { font: 14px/1.4 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 960px;
  margin: 24px auto; padding: 0 16px; overflow-wrap: break-word; }
h1 { font-size: 24px; margin: 0 0 12px; }
h2 { font-size: 18px; margin: 28px 0 8px; border-bottom: 1px solid #bbb; break-after: avoid; }
p { margin: 8px 0; }
.passed, .failed, .warning { font-weight: 600; padding: 6px 12px; border-left: 5px solid; }
.passed { border-color: #009e73; background: #eaf7f2; }
.failed { border-color: #d55e00; background: #fcefe6; }
.warning { border-color: #e69f00; background: #fdf6e3; }
.table { overflow-x: auto; margin: 12px 0; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 2px 14px 2px 0; text-align: left; vertical-align: top; }
th { border-bottom: 1px solid #555; vertical-align: bottom; }
td { border-bottom: 1px solid #e4e4e4; }
.r { text-align: right; }
td.r { white-space: nowrap; }
tr, figure { break-inside: avoid; }
figure { display: inline-block; vertical-align: top; width: 49%; min-width: 300px; margin: 8px 0; }
figcaption { font-weight: 600; text-align: center; margin-bottom: 4px; }
svg { font-size: 11px; }
path { fill: none; }
.grid { stroke: #e4e4e4; }
.line { stroke-width: 1.6; stroke-linejoin: round; }
.dots { stroke-width: 5; stroke-linecap: round; }
.bar { stroke-width: 12; stroke-opacity: 0.6; }
.boundary { stroke: #777; stroke-dasharray: 3 3; }
.interval { stroke: #000; }
.c0 { stroke: #0072b2; } .c1 { stroke: #d55e00; } .c2 { stroke: #009e73; } .c3 { stroke: #cc79a7; }
.c4 { stroke: #e69f00; } .c5 { stroke: #56b4e9; } .c6 { stroke: #000; } .c7 { stroke: #999; }
@media print {
  body { margin: 0; padding: 0; font-size: 12px; }
  table { font-size: 10px; }
  .table { overflow: visible; }
}
)";

std::string render_html(const Document::Line& line) {
  const std::string text = escape_xml(line.text);
  if (line.kind == Kind::Heading) return "<h2>" + text + "</h2>";
  if (line.kind == Kind::Plain) return "<p>" + text + "</p>";
  const char* const css_class = line.kind == Kind::Passed   ? "passed"
                                : line.kind == Kind::Failed ? "failed"
                                                            : "warning";
  return fmt::format(R"(<p class="{}">{}</p>)", css_class, text);
}

std::string render_html(const Document::Table& table) {
  if (table.rows.empty()) return "";
  const auto render_row = [&](const char* tag, const Document::Row& cells) {
    std::string out = "<tr>";
    for (std::size_t i = 0; i < cells.size(); ++i) {
      out += fmt::format("<{0}{1}>{2}</{0}>", tag, table.align[i] == 'r' ? " class=\"r\"" : "",
                         escape_xml(cells[i]));
    }
    return out + "</tr>\n";
  };
  std::string out = "<div class=\"table\"><table><thead>";
  for (const char c : render_row("th", table.head)) {
    out += c;
    if (c == '.') out += "<wbr>";  // a dotted key may wrap
  }
  out += "</thead>";
  for (const Document::Row& cells : table.rows) out += render_row("td", cells);
  return out + "</table></div>";
}

template <class Picture>
std::string render_html(const Picture& picture) {
  return fmt::format("<figure><figcaption>{}</figcaption>{}</figure>", escape_xml(picture.title),
                     to_svg(picture));
}

}  // namespace

std::string Document::to_html(const std::string& title) const {
  std::string out = fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
)",
                                escape_xml(title), kStyle);
  for (const Block& block : blocks_) {
    out += std::visit([](const auto& one) { return render_html(one); }, block) + '\n';
  }
  return out + "</html>\n";
}

}  // namespace mdmini
