#include "runtime/observe/charts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"

namespace lockstep {
namespace {

constexpr size_t kMostPoints = 600;
constexpr size_t kMostDots = 30;
constexpr size_t kColours = 10;
// The plot's edges, in a picture of 340 x 210.
constexpr double kLeft = 46;
constexpr double kRight = 322;
constexpr double kTop = 8;
constexpr double kBottom = 176;

// An axis whose ticks are round numbers.
class Scale {
 public:
  void Include(double value) {
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }

  void Round(double least_step) {
    if (low_ > high_) low_ = high_ = 0;
    const double size = std::max(std::abs(low_), std::abs(high_));
    const double rough = std::max({(high_ - low_) / 5, size / 1000, least_step, 1e-30});
    const double power = std::pow(10, std::floor(std::log10(size == 0 ? 1 : rough)));
    step_ = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    low_ = std::floor(low_ / step_);
    high_ = std::max(std::ceil(high_ / step_), low_ + 1);
  }

  std::vector<double> Ticks() const {
    std::vector<double> ticks(static_cast<size_t>(high_ - low_) + 1);
    std::iota(ticks.begin(), ticks.end(), low_);
    for (double& tick : ticks) tick *= step_;
    return ticks;
  }

  double Place(double value, double from, double to) const {
    return std::lerp(from, to, (value / step_ - low_) / (high_ - low_));
  }

 private:
  // Counted in steps, once it is rounded.
  double low_ = INFINITY;
  double high_ = -HUGE_VAL;
  double step_ = 1;
};

std::string TickText(double value) {
  return std::abs(value) < 1e4 ? absl::StrFormat("%.4g", value + 0.0) : ShortNumber(value);
}

Html Figure(const std::string& title, const std::vector<std::string>& names,
            const std::string& picture) {
  std::string legend;
  for (size_t i = 0; names.size() > 1 && i < names.size(); ++i) {
    absl::StrAppendFormat(&legend, R"(<span><i class="c%d"></i>%s</span>)", i % kColours,
                          EscapeHtml(names[i]));
  }
  return {absl::StrFormat(
      "<figure><figcaption>%s</figcaption><div class=\"legend\">%s</div>\n%s</figure>\n",
      EscapeHtml(title), legend, picture)};
}

std::string DrawAxes(const Axes& axes, const Scale& x, const Scale& y) {
  std::string svg;
  const auto write = [&](double left, double top, const char* anchor, const std::string& text) {
    absl::StrAppendFormat(&svg, R"(<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>)", left, top,
                          anchor, EscapeHtml(text));
  };
  for (const double tick : y.Ticks()) {
    const double top = y.Place(tick, kBottom, kTop);
    absl::StrAppendFormat(&svg, R"(<line x1="%g" x2="%g" y1="%.1f" y2="%.1f"/>)", kLeft, kRight,
                          top, top);
    write(kLeft - 6, top + 4, "end", TickText(tick));
  }
  for (const double tick : x.Ticks()) {
    write(x.Place(tick, kLeft, kRight), kBottom + 15, "middle",
          TickText(axes.x_doubles ? std::exp2(tick) : tick));
  }
  write((kLeft + kRight) / 2, kBottom + 30, "middle", axes.x_name);
  return svg;
}

std::string DrawSeries(const Series& series, size_t number, const Scale& x, const Scale& y) {
  std::string line;
  std::string dots;
  for (const auto& [across, up] : series.points) {
    const double left = x.Place(across, kLeft, kRight);
    const double top = y.Place(up, kBottom, kTop);
    absl::StrAppendFormat(&line, "%.1f,%.1f ", left, top);
    if (series.points.size() <= kMostDots && !series.dashed)
      absl::StrAppendFormat(&dots, R"(<circle cx="%.1f" cy="%.1f" r="3"/>)", left, top);
  }
  return absl::StrFormat("\n<g class=\"c%d%s\"><polyline points=\"%s\"/>%s</g>", number % kColours,
                         series.dashed ? " dashed" : "", line, dots);
}

double TotalOf(const Bar& bar) { return std::reduce(bar.parts.begin(), bar.parts.end()); }

}  // namespace

void Thin(Points& points, size_t most) {
  while (points.size() > most) {
    for (size_t i = 0; i < points.size(); i += 2) {
      const auto [x, y] = points[std::min(i + 1, points.size() - 1)];
      points[i / 2] = {std::midpoint(points[i].first, x), std::midpoint(points[i].second, y)};
    }
    points.resize((points.size() + 1) / 2);
  }
}

Html LineChart(const std::string& title, const Axes& axes, std::vector<Series> series) {
  Scale x;
  Scale y;
  if (axes.y_from_zero) y.Include(0);
  for (Series& one : series) {
    // Within float32's range, no scale overflows.
    std::erase_if(one.points, [](const auto& point) {
      return !(std::abs(point.first) < 1e39 && std::abs(point.second) < 1e39);
    });
    Thin(one.points, kMostPoints);
    for (auto& [across, up] : one.points) {
      if (axes.x_doubles) across = std::log2(across);
      x.Include(across);
      y.Include(up);
    }
  }
  std::erase_if(series, [](const Series& one) { return one.points.empty(); });
  x.Round(/*least_step=*/1);
  y.Round(/*least_step=*/0);

  std::string svg = DrawAxes(axes, x, y);
  std::vector<std::string> names;
  for (const Series& one : series) {
    svg += DrawSeries(one, names.size(), x, y);
    names.push_back(one.name);
  }
  return Figure(title, names,
                absl::StrCat(R"(<svg viewBox="0 0 340 210" role="img">)", svg, "</svg>"));
}

Html BarChart(const std::string& title, const std::vector<std::string>& part_names,
              const std::vector<Bar>& bars, const std::string& unit) {
  double longest = 1e-300;
  for (const Bar& bar : bars) longest = std::max(longest, TotalOf(bar));
  std::string rows;
  for (const Bar& bar : bars) {
    absl::StrAppend(&rows, "<span>", EscapeHtml(bar.name), "</span><div>");
    for (size_t i = 0; i < bar.parts.size(); ++i) {
      absl::StrAppendFormat(
          &rows, R"(<i class="c%d" style="width:%.2f%%" title="%s"></i>)", i % kColours,
          100 * bar.parts[i] / longest,
          EscapeHtml(absl::StrCat(part_names[i], ": ", ShortNumber(bar.parts[i]), unit)));
    }
    absl::StrAppend(&rows, "</div><span>", ShortNumber(TotalOf(bar)), EscapeHtml(unit),
                    "</span>\n");
  }
  return Figure(title, part_names, absl::StrCat("<div class=\"bars\">", rows, "</div>"));
}

Html StepChart(const std::string& title,
               const std::vector<std::pair<std::string, StepParts>>& steps) {
  std::vector<std::string> names;
  names.reserve(kStepParts.size());
  for (const auto& [name, part] : kStepParts) names.emplace_back(name);
  std::vector<Bar> bars;
  for (const auto& [step_name, parts] : steps) {
    Bar& bar = bars.emplace_back(step_name);
    for (const auto& [name, part] : kStepParts) bar.parts.push_back(1e3 * (parts.*part));
  }
  return BarChart(title, names, bars, " ms");
}

}  // namespace lockstep
