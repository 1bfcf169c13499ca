#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace headroom::report {

// A value by step. A long one keeps the means of neighbouring steps, so its size is bounded.
class Curve {
 public:
  struct Point {
    double step = 0, value = 0;
  };

  void add(double step, double value);
  [[nodiscard]] std::vector<Point> points() const;

 private:
  std::vector<Point> sums_;
  int64_t count_ = 0, span_ = 1;  // values in all, and in each of the sums
};

struct Line {
  std::string name;
  std::vector<Curve::Point> points;
};

// A figure with an SVG in it; nothing if there are no points.
std::string plot(std::string_view title, const std::vector<Line>& lines);

}  // namespace headroom::report
