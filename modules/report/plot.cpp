#include "report/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/html.h"

namespace headroom::report {
namespace {

constexpr double width = 460, height = 230, left = 58, right = 22, top = 10, bottom = 24;

// Round numbers that span the values.
struct Axis {
  double low = INFINITY, high = -INFINITY, spacing = 1;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  void round(double least_spacing) {
    const double wanted = std::max({(high - low) / 5, std::abs(high) / 1000, least_spacing});
    const double power = std::pow(10, std::floor(std::log10(wanted)));
    for (const double factor : {10, 5, 2, 1}) spacing = factor * power >= wanted ? factor * power : spacing;
    low = std::floor(low / spacing) * spacing;
    high = std::max(low + spacing, std::ceil(high / spacing) * spacing);
  }
  [[nodiscard]] double share(double value) const { return (value - low) / (high - low); }
  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= std::lround((high - low) / spacing); ++i) values.push_back(low + i * spacing);
    return values;
  }
};

}  // namespace

void Curve::add(double step, double value) {
  constexpr int64_t most = 400;
  if (!(std::abs(value) < 1e100)) return;  // not a number, or too large for an axis
  if (count_ == most * span_) {
    for (int64_t i = 0; i < most / 2; ++i)
      sums_[i] = {sums_[2 * i].step + sums_[2 * i + 1].step, sums_[2 * i].value + sums_[2 * i + 1].value};
    sums_.resize(most / 2);
    span_ *= 2;
  }
  if (count_++ % span_ == 0) sums_.emplace_back();
  sums_.back() = {sums_.back().step + step, sums_.back().value + value};
}

std::vector<Curve::Point> Curve::points() const {
  std::vector<Point> means;
  for (int64_t left_over = count_; const Point& sum : sums_) {
    const auto count = static_cast<double>(std::min(span_, left_over));
    means.push_back({sum.step / count, sum.value / count});
    left_over -= span_;
  }
  return means;
}

std::string plot(std::string_view title, const std::vector<Line>& lines) {
  Axis steps{0, 0}, values;
  for (const Line& line : lines) {
    for (const auto [step, value] : line.points) {
      steps.include(step);
      values.include(value);
    }
  }
  if (values.low > values.high) return "";
  steps.round(1);
  values.round(1e-9);
  const auto x = [&](double step) { return std::lerp(left, width - right, steps.share(step)); };
  const auto y = [&](double value) { return std::lerp(height - bottom, top, values.share(value)); };

  std::string legend, marks;
  for (const double value : values.ticks()) {
    marks += fmt::format(
        R"(<path class="grid" d="M{0} {1:.1f}H{2}"/><text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4:.6g}</text>)",
        left, y(value), width - right, left - 6, value);
  }
  for (const double step : steps.ticks())
    marks += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:.0f}</text>)", x(step), height - 6,
                         step);
  for (int colour = 0; const auto& [name, points] : lines) {
    if (points.empty()) continue;
    std::string path, dots;
    for (const auto [step, value] : points) {
      path += fmt::format("{:.1f},{:.1f} ", x(step), y(value));
      if (points.size() <= 40)
        dots += fmt::format(
            R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"><title>step {:.0f}: {:.5g}</title></circle>)", x(step),
            y(value), step, value);
    }
    marks += fmt::format(R"(<g class="c{}"><polyline points="{}"/>{}</g>)", colour, path, dots);
    legend += fmt::format(R"( <span class="c{}">{} {:.{}g}</span>)", colour++, escaped(name),
                          points.back().value, points.back().value < 1e4 ? 4 : 6);
  }
  return fmt::format(
      R"(<figure><figcaption><b>{0}</b>{1}</figcaption><svg viewBox="0 0 {2} {3}" role="img" aria-label="{0} by step">{4}</svg></figure>)"
      "\n",
      escaped(title), legend, width, height, marks);
}

}  // namespace headroom::report
