#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace headroom::data {

struct Box {
  int x = 0, y = 0, width = 0, height = 0;
};

// 8-bit RGB, row after row.
struct Image {
  int width = 0, height = 0;
  std::vector<uint8_t> bytes;

  static Image blank(int width, int height) {
    return {width, height, std::vector<uint8_t>(size_t{3} * width * height)};
  }
  uint8_t* at(int x, int y) { return bytes.data() + 3 * (int64_t{y} * width + x); }
  [[nodiscard]] const uint8_t* at(int x, int y) const { return bytes.data() + 3 * (int64_t{y} * width + x); }
};

// One of EXIF's eight ways to store a picture. Any other number means upright.
struct Orientation {
  int exif = 1;

  [[nodiscard]] bool transposes() const { return exif >= 5 && exif <= 8; }
  // The stored pixels that show as `upright`, in a stored picture of this size.
  [[nodiscard]] Box stored(Box upright, int width, int height) const;
};

enum class Filter : uint8_t { bilinear, bicubic };

Image crop(Image image, const Box& box);
Image turn_upright(Image image, Orientation orientation);
// To a square, with antialiasing, as Pillow and torchvision do it.
Image resize(Image image, int side, Filter filter);

}  // namespace headroom::data
