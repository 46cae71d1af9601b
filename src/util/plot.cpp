// Plots as inline SVG.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "util/document.hpp"
#include "util/junit.hpp"

namespace mdmini {
namespace {

constexpr double kWidth = 440;
constexpr double kRight = kWidth - 16;
constexpr double kLineHeight = 18;
constexpr double kCharacterWidth = 6.5;
constexpr int kColours = 8;  ///< classes c0 to c7 of the page

/// Maps the range of the values passed to `include` to the pixels from `from` to `to`.
class Axis {
 public:
  Axis(double from, double to, bool logarithmic = false)
      : from_(from), to_(to), logarithmic_(logarithmic) {}

  [[nodiscard]] bool can_show(double value) const { return std::abs(apply_scale(value)) < 1e100; }

  void include(double value) {
    low_ = std::min(low_, apply_scale(value));
    high_ = std::max(high_, apply_scale(value));
  }

  /// Widens the range to multiples of a round step, and returns the tick values.
  std::vector<double> make_ticks() {
    if (low_ > high_) low_ = high_ = 0;
    if (high_ - low_ <= 1e-9 * std::abs(high_) + 1e-100) {
      const double pad = std::abs(high_) > 1e-90 ? 0.01 * std::abs(high_) : 1;
      low_ -= pad;
      high_ += pad;
    }
    const double raw_step = (high_ - low_) / 5;
    const double decade = std::pow(10, std::floor(std::log10(raw_step)));
    double step = decade * (raw_step > 5 * decade ? 10 : raw_step > 2 * decade ? 5 : 2);
    if (logarithmic_) step = std::max(step, 1.0);
    const double first = std::floor(low_ / step);
    const int count = int(std::ceil(high_ / step) - first);
    low_ = first * step;
    high_ = (first + count) * step;
    std::vector<double> ticks;
    for (int i = 0; i <= count; ++i) {
      ticks.push_back(logarithmic_ ? std::pow(10, (first + i) * step) : (first + i) * step);
    }
    return ticks;
  }

  double operator()(double value) const {
    return from_ + (apply_scale(value) - low_) / (high_ - low_) * (to_ - from_);
  }

 private:
  [[nodiscard]] double apply_scale(double value) const {
    return logarithmic_ ? std::log10(value) : value;
  }

  double from_;
  double to_;
  bool logarithmic_;
  double low_ = HUGE_VAL;
  double high_ = -low_;
};

std::string format_tick(double value) {
  if (std::abs(value) >= 1e6 && std::abs(value) < 1e10) return fmt::format("{:g}M", value / 1e6);
  if (std::abs(value) >= 1e4 && std::abs(value) < 1e6) return fmt::format("{:g}k", value / 1e3);
  return fmt::format("{:g}", value);
}

std::string draw_text(double x, double y, const char* anchor, const std::string& text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     escape_xml(text));
}

std::string draw_path(const std::string& classes, const std::string& commands) {
  return fmt::format(R"(<path class="{}" d="{}"/>)", classes, commands);
}

std::string draw_x_grid(Axis& x, double top, double bottom, const std::string& title,
                        double centre) {
  std::string out;
  for (const double tick : x.make_ticks()) {
    out += draw_path("grid", fmt::format("M{:.1f} {}V{}", x(tick), top, bottom)) +
           draw_text(x(tick), bottom + 14, "middle", format_tick(tick));
  }
  return out + draw_text(centre, bottom + 30, "middle", title);
}

std::string draw_regions(const std::vector<Plot::Region>& regions, const Axis& x, double top,
                         double bottom) {
  std::string out;
  for (const auto& [name, start, end] : regions) {
    if (&name != &regions[0].name)
      out += draw_path("boundary", fmt::format("M{:.1f} {}V{}", x(start), top, bottom));
    if (x(end) - x(start) >= kCharacterWidth * double(name.size()))
      out += draw_text((x(start) + x(end)) / 2, top - 4, "middle", name);
  }
  return out;
}

std::string wrap_svg(const std::string& title, double height, const std::string& body) {
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)", kWidth,
                     height, escape_xml(title), body);
}

}  // namespace

std::string to_svg(const Plot& plot) {
  constexpr double kLeft = 72;
  constexpr double kBottom = 200;
  const bool curves = plot.style == Plot::Style::Curves;
  const double top = plot.regions.empty() ? 8 : 16;
  Axis x(kLeft, kRight, curves);
  Axis y(kBottom, top);
  const auto is_visible = [&](Plot::Point p) { return x.can_show(p.x) && y.can_show(p.y); };
  const auto has_error_bar = [&](Plot::Point p) { return p.error > 0 && y.can_show(p.error); };
  if (curves) y.include(0);
  for (const Plot::Region& region : plot.regions) {
    x.include(region.start);
    x.include(region.end);
  }
  for (const auto& [name, points] : plot.series) {
    for (const Plot::Point point : points) {
      if (!is_visible(point)) continue;
      const double error = has_error_bar(point) ? point.error : 0;
      x.include(point.x);
      y.include(point.y - error);
      y.include(point.y + error);
    }
  }

  std::string body = draw_x_grid(x, top, kBottom, plot.x_label, (kLeft + kRight) / 2);
  for (const double tick : y.make_ticks()) {
    body += draw_path("grid", fmt::format("M{} {:.1f}H{}", kLeft, y(tick), kRight)) +
            draw_text(kLeft - 5, y(tick) + 4, "end", format_tick(tick));
  }
  body += "<g transform=\"rotate(-90)\">" +
          draw_text(-(top + kBottom) / 2, 11, "middle", plot.y_label) + "</g>";
  body += draw_regions(plot.regions, x, top, kBottom);

  double height = kBottom + 36;
  for (std::size_t i = 0; i < plot.series.size(); ++i) {
    const std::string colour = fmt::format(" c{}", i % kColours);
    std::string line;
    std::string dots;
    bool is_connected = false;
    for (const Plot::Point point : plot.series[i].points) {
      const char* command = std::exchange(is_connected, is_visible(point)) ? "L" : "M";
      if (!is_connected) continue;
      const std::string at = fmt::format("{:.1f} {:.1f}", x(point.x), y(point.y));
      line += command + at;
      dots += "M" + at + "h0";
      if (!has_error_bar(point)) continue;
      body += draw_path("line" + colour,
                        fmt::format("M{:.1f} {:.1f}V{:.1f}", x(point.x), y(point.y - point.error),
                                    y(point.y + point.error)));
    }
    if (plot.style != Plot::Style::Dots) body += draw_path("line" + colour, line);
    if (plot.style != Plot::Style::Lines || plot.series[i].points.size() == 1) {
      body += draw_path("dots" + colour, dots);
    }
    if (plot.series.size() == 1) break;
    height += 14;
    body += draw_path("dots" + colour, fmt::format("M{} {}h10", kLeft, height - 8)) +
            draw_text(kLeft + 18, height - 4, "start", plot.series[i].name);
  }
  return wrap_svg(plot.title, height, body);
}

std::string to_svg(const Bars& bars) {
  double left = 72;
  for (const Bars::Bar& bar : bars.bars) {
    left = std::clamp(8 + kCharacterWidth * double(bar.name.size()), left, kWidth * 0.6);
  }
  Axis x(left, kRight);
  const auto has_interval = [&](const Bars::Bar& bar) {
    return bar.low < bar.high && x.can_show(bar.low) && x.can_show(bar.high);
  };
  x.include(0);
  for (const Bars::Bar& bar : bars.bars) {
    if (x.can_show(bar.value)) x.include(bar.value);
    if (!has_interval(bar)) continue;
    x.include(bar.low);
    x.include(bar.high);
  }

  const double bottom = kLineHeight * double(bars.bars.size());
  std::string body = draw_x_grid(x, 0, bottom, bars.unit, (left + kRight) / 2);
  double y = kLineHeight / 2;
  for (const Bars::Bar& bar : bars.bars) {
    body += draw_text(left - 5, y + 4, "end", bar.name);
    if (x.can_show(bar.value)) {
      body += draw_path("bar c0", fmt::format("M{:.1f} {}H{:.1f}", x(0), y, x(bar.value)));
    }
    if (has_interval(bar)) {
      body += draw_path("interval", fmt::format("M{0:.1f} {2}v8m0 -4H{1:.1f}m0 -4v8", x(bar.low),
                                                x(bar.high), y - 4));
    }
    y += kLineHeight;
  }
  return wrap_svg(bars.title, bottom + 36, body);
}

}  // namespace mdmini
