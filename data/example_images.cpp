#include "data/example_images.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "data/png_writer.h"
#include "runtime/random.h"

namespace headroom::data {
namespace {

constexpr int side = 32, images_of_a_shape = 400;

// `distance` is from the edge, and negative inside. A shape has a radius of about 1.
struct Shape {
  const char* name;
  double (*distance)(double x, double y);
};

constexpr std::array<Shape, 5> shapes{{
    {"bar", [](double x, double y) { return std::max(std::abs(x) - 1, std::abs(y) - 0.3); }},
    {"cross",
     [](double x, double y) {
       return std::max(std::hypot(x, y) - 1, std::min(std::abs(x), std::abs(y)) - 0.25);
     }},
    {"disc", [](double x, double y) { return std::hypot(x, y) - 0.9; }},
    {"ring", [](double x, double y) { return std::abs(std::hypot(x, y) - 0.8) - 0.2; }},
    {"triangle", [](double x, double y) { return std::max(0.87 * std::abs(x) - 0.5 * y, y) - 0.55; }},
}};

Image draw(const Shape& shape, Dice dice) {
  const double radius = dice.between(8, 12), angle = dice.between(-0.5, 0.5);
  const double left = dice.between(12, 20), top = dice.between(12, 20);
  std::array<double, 3> paper{}, ink{};
  for (double& level : paper) level = dice.between(130, 240);
  for (double& level : ink) level = dice.between(15, 140);

  Image image = Image::blank(side, side);
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const double u = (x - left) / radius, v = (y - top) / radius;
      const double distance = shape.distance(u * std::cos(angle) - v * std::sin(angle),
                                             u * std::sin(angle) + v * std::cos(angle));
      const double cover = std::clamp(0.5 - distance * radius, 0.0, 1.0), grain = dice.between(-15, 15);
      for (int c = 0; c < 3; ++c)
        image.at(x, y)[c] = static_cast<uint8_t>(std::lerp(paper[c], ink[c], cover) + grain);
    }
  }
  return image;
}

}  // namespace

void write_example_images(const fs::path& folder) {
  for (size_t kind = 0; kind < shapes.size(); ++kind) {
    fs::create_directories(folder / shapes[kind].name);
    for (int i = 0; i < images_of_a_shape; ++i) {
      const fs::path path = folder / shapes[kind].name / fmt::format("{:03}.png", i);
      write_png(path, draw(shapes[kind], Dice(random_bits(0, Stream::example, kind, i))));
    }
  }
}

}  // namespace headroom::data
