#pragma once

#include <string>
#include <variant>
#include <vector>

namespace mdmini {

struct Plot {
  struct Point {
    double x = 0;
    double y = 0;      ///< NaN interrupts a line
    double error = 0;  ///< the half-height of an error bar
  };
  struct Series {
    std::string name;
    std::vector<Point> points;
  };
  /// An interval of x, drawn as a dashed line at its start and, where that fits, its name.
  struct Region {
    std::string name;
    double start = 0;
    double end = 0;
  };
  enum class Style {
    Lines,
    Dots,
    Curves  ///< marked lines over a logarithmic x, with y from 0
  };

  std::string title;
  std::string x_label;
  std::string y_label;
  Style style = Style::Lines;
  std::vector<Series> series;
  std::vector<Region> regions{};
};

/// Horizontal bars from 0, with an interval where `low` is below `high`.
struct Bars {
  struct Bar {
    std::string name;
    double value = 0;
    double low = 0;
    double high = 0;
  };

  std::string title;
  std::string unit;
  std::vector<Bar> bars;
};

/// Inline SVG, styled by the enclosing page. Values that are not finite are omitted.
std::string to_svg(const Plot& plot);
std::string to_svg(const Bars& bars);

/// Paragraphs, tables and plots, for a terminal or as Markdown, HTML or CSV. All text is escaped.
/// Only HTML draws the plots, and CSV has the points of a Plot.
class Document {
 public:
  using Row = std::vector<std::string>;

  struct Line {
    enum class Kind { Plain, Heading, Passed, Failed, Warning };
    std::string text;
    Kind kind = Kind::Plain;
  };
  struct Table {
    std::string align;
    Row head;
    std::vector<Row> rows;
  };
  using Block = std::variant<Line, Table, Plot, Bars>;

  void add_line(const std::string& text) { add(Line{text}); }
  void add_heading(const std::string& text) { add(Line{text, Line::Kind::Heading}); }
  void add_verdict(bool passed, const std::string& text) {
    add(Line{text, passed ? Line::Kind::Passed : Line::Kind::Failed});
  }
  /// Shown with the verdicts, as neither a pass nor a failure.
  void add_warning(const std::string& text) { add(Line{text, Line::Kind::Warning}); }
  /// `align` has 'l' or 'r' for each column.
  void add_table(const std::string& align, const Row& head) { add(Table{align, head, {}}); }
  /// Adds to the table that was added last. A table with no rows is left out.
  void add_row(const Row& cells) { std::get<Table>(blocks_.back()).rows.push_back(cells); }
  void add(Block block) { blocks_.push_back(std::move(block)); }
  void append(const Document& more) {
    blocks_.insert(blocks_.end(), more.blocks_.begin(), more.blocks_.end());
  }

  [[nodiscard]] Document get_verdicts() const;

  [[nodiscard]] std::string to_text() const;
  [[nodiscard]] std::string to_markdown() const;
  /// One value on each line: section, table, row, column, value.
  [[nodiscard]] std::string to_csv() const;
  /// A self-contained page.
  [[nodiscard]] std::string to_html(const std::string& title) const;

 private:
  std::vector<Block> blocks_;
};

/// A header line, then one line for each row.
std::string format_csv_table(const Document::Table& table);

/// Fixed notation with at least four significant digits.
std::string format_figure(double value);

}  // namespace mdmini
