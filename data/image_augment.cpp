#include "data/image_augment.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

namespace headroom::data {
namespace {

using Table = std::array<uint8_t, 256>;
using Histogram = std::array<int, 256>;

uint8_t to_byte(int value) { return static_cast<uint8_t>(std::clamp(value, 0, 255)); }

// From `from` at a weight of 0 to `to` at 256, and beyond.
uint8_t blend(int from, int to, int weight) { return to_byte(from + (((to - from) * weight + 128) >> 8)); }

int grey(const uint8_t* rgb) { return (77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2]) >> 8; }

// Each pixel comes from (xx x + xy y + dx, yx x + yy y + dy), about the centre. The edges are reflected.
struct Warp {
  double xx = 1, xy = 0, dx = 0, yx = 0, yy = 1, dy = 0;
};

Image warp(const Image& image, const Warp& by) {
  const auto fixed = [](double value) { return static_cast<int>(value * 65536); };
  const auto reflect = [](int place, int size) {
    return std::clamp(place < 0 ? -1 - place : std::min(place, 2 * size - 1 - place), 0, size - 1);
  };
  const int width = image.width, height = image.height;
  const int step_x = fixed(by.xx), step_y = fixed(by.yx);
  Image warped = Image::blank(width, height);
  const uint8_t* source = image.bytes.data();
  uint8_t* out = warped.bytes.data();
  for (int row = 0; row < height; ++row) {
    const double u = 0.5 - width / 2.0, v = row + 0.5 - height / 2.0;
    int x = fixed(by.xx * u + by.xy * v + by.dx + width / 2.0);
    int y = fixed(by.yx * u + by.yy * v + by.dy + height / 2.0);
    for (int column = 0; column < width; ++column, x += step_x, y += step_y, out += 3)
      std::memcpy(out, source + 3 * (reflect(y >> 16, height) * width + reflect(x >> 16, width)), 3);
  }
  return warped;
}

template <class Tone>
Table table_of(const Tone& tone) {
  Table table{};
  for (int value = 0; value < 256; ++value) table[value] = to_byte(tone(value));
  return table;
}

template <class Tone>
Image retone(Image image, const Tone& tone) {
  const Table table = table_of(tone);
  for (uint8_t& value : image.bytes) value = table[value];
  return image;
}

// Maps each channel by the table that its own histogram gives.
Image by_histogram(Image image, Table (*make_table)(const Histogram&)) {
  uint8_t* bytes = image.bytes.data();
  for (size_t channel = 0, size = image.bytes.size(); channel < 3; ++channel) {
    Histogram counts{};
    for (size_t i = channel; i < size; i += 3) ++counts[bytes[i]];
    const Table table = make_table(counts);
    for (size_t i = channel; i < size; i += 3) bytes[i] = table[bytes[i]];
  }
  return image;
}

Table stretching(const Histogram& counts) {
  int low = 0, high = 255;
  while (counts[low] == 0) ++low;
  while (counts[high] == 0) --high;
  return table_of([&](int value) { return low == high ? value : (value - low) * 255 / (high - low); });
}

Table equalising(const Histogram& counts) {
  Histogram up_to{};
  std::partial_sum(counts.begin(), counts.end(), up_to.begin());
  const double scale = 255.0 / up_to.back();
  return table_of([&](int value) { return static_cast<int>((up_to[value] - counts[value] / 2.0) * scale); });
}

Image saturate(Image image, int weight) {
  for (uint8_t *rgb = image.bytes.data(), *end = rgb + image.bytes.size(); rgb < end; rgb += 3) {
    const int level = grey(rgb);
    for (int c = 0; c < 3; ++c) rgb[c] = blend(level, rgb[c], weight);
  }
  return image;
}

Image sharpen(const Image& image, int weight) {
  Image sharp = image;
  const int row = 3 * image.width;
  for (int y = 1; y + 1 < image.height; ++y) {
    const uint8_t* in = image.at(0, y);
    uint8_t* out = sharp.at(0, y);
    for (int i = 3; i < row - 3; ++i)
      out[i] = blend((4 * in[i] + in[i - 3] + in[i + 3] + in[i - row] + in[i + row]) / 8, in[i], weight);
  }
  return sharp;
}

int mean_level(const Image& image) {
  return static_cast<int>(std::accumulate(image.bytes.begin(), image.bytes.end(), size_t{0}) /
                          image.bytes.size());
}

// `strength` is from -1 to 1.
Image change(Image image, int64_t kind, double strength) {
  const int weight = static_cast<int>(256 * (1 + 0.6 * strength));
  const double size = std::abs(strength), angle = 0.35 * strength;
  const auto towards = [&](int level) {
    return retone(std::move(image), [&](int value) { return blend(level, value, weight); });
  };
  switch (kind) {
    case 0:
      return by_histogram(std::move(image), stretching);
    case 1:
      return by_histogram(std::move(image), equalising);
    case 2:  // solarise
      return retone(std::move(image),
                    [&](int value) { return value > 255 - 100 * size ? 255 - value : value; });
    case 3:  // posterise
      return retone(std::move(image), [&](int value) { return value & -(2 << static_cast<int>(4 * size)); });
    case 4:  // brightness
      return towards(0);
    case 5:  // contrast
      return towards(mean_level(image));
    case 6:
      return saturate(std::move(image), weight);
    case 7:
      return sharpen(image, weight);
    case 8:
      return warp(image, {std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0});
    case 9:
      return warp(image, {.xy = 0.25 * strength});
    case 10:
      return warp(image, {.yx = 0.25 * strength});
    case 11:
      return warp(image, {.dx = 0.2 * strength * image.width});
    case 12:
      return warp(image, {.dy = 0.2 * strength * image.height});
    default:
      return image;
  }
}

Box place_box(int width, int height, double across, double down, Dice& dice) {
  Box box{.width = std::clamp(static_cast<int>(std::lround(across * width)), 1, width),
          .height = std::clamp(static_cast<int>(std::lround(down * height)), 1, height)};
  box.x = static_cast<int>(dice.below(width - box.width + 1));
  box.y = static_cast<int>(dice.below(height - box.height + 1));
  return box;
}

}  // namespace

Box random_box(int width, int height, Dice& dice) {
  const double side = std::sqrt(dice.between(0.4, 1));
  const double stretch = std::pow(4.0 / 3, dice.between(-0.5, 0.5));
  return place_box(width, height, side * stretch, side / stretch, dice);
}

Image random_shift(const Image& image, Dice& dice) {
  return warp(image,
              {.dx = dice.between(-1, 1) * image.width / 8, .dy = dice.between(-1, 1) * image.height / 8});
}

Image mirror(Image image) { return turn_upright(std::move(image), {2}); }

Image rand_augment(Image image, Dice& dice) {
  for (int i = 0; i < 2; ++i) {
    const int64_t kind = dice.below(14);
    image = change(std::move(image), kind, dice.between(-1, 1));
  }
  return image;
}

double mix(Image& image, const Image& other, Dice& dice) {
  const double share = dice.between(0, 0.5);
  if (dice.chance(0.5)) {
    const int weight = static_cast<int>(256 * share);
    std::ranges::transform(image.bytes, other.bytes, image.bytes.begin(),
                           [weight](int own, int foreign) { return blend(own, foreign, weight); });
    return weight / 256.0;
  }
  const Box box = place_box(image.width, image.height, std::sqrt(share), std::sqrt(share), dice);
  for (int y = box.y; y < box.y + box.height; ++y)
    std::copy_n(other.at(box.x, y), 3 * box.width, image.at(box.x, y));
  return static_cast<double>(box.width * box.height) / (image.width * image.height);
}

}  // namespace headroom::data
