#include "data/image.h"

#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/_upsample_bilinear2d_aa.h>
#include <ATen/ops/from_blob.h>

#include <cstring>

namespace headroom::data {

Box Orientation::stored(Box upright, int width, int height) const {
  Box box = transposes() ? Box{upright.y, upright.x, upright.height, upright.width} : upright;
  if (exif == 2 || exif == 3 || exif == 7 || exif == 8) box.x = width - box.x - box.width;
  if (exif == 3 || exif == 4 || exif == 6 || exif == 7) box.y = height - box.y - box.height;
  return box;
}

Image crop(Image image, const Box& box) {
  if (box.width == image.width && box.height == image.height) return image;
  const size_t row_bytes = size_t{3} * box.width;
  for (int y = 0; y < box.height; ++y)
    std::memmove(image.bytes.data() + y * row_bytes, image.at(box.x, box.y + y), row_bytes);
  image.bytes.resize(row_bytes * box.height);
  return {box.width, box.height, std::move(image.bytes)};
}

Image turn_upright(Image image, Orientation orientation) {
  if (orientation.exif < 2 || orientation.exif > 8) return image;
  Image upright = Image::blank(image.width, image.height);
  if (orientation.transposes()) std::swap(upright.width, upright.height);
  const auto offset = [&](int x, int y) {
    const Box pixel = orientation.stored({x, y, 1, 1}, image.width, image.height);
    return 3 * (int64_t{pixel.y} * image.width + pixel.x);
  };
  const int64_t step = offset(1, 0) - offset(0, 0);
  for (int y = 0; y < upright.height; ++y) {
    const uint8_t* source = image.bytes.data() + offset(0, y);
    uint8_t* row = upright.at(0, y);
    for (int x = 0, width = upright.width; x < width; ++x) std::memcpy(row + 3 * x, source + x * step, 3);
  }
  return upright;
}

Image resize(Image image, int side, Filter filter) {
  if (image.width == side && image.height == side) return image;
  const auto channels_last = [](Image& of) {
    return at::from_blob(of.bytes.data(), {1, 3, of.height, of.width},
                         {std::ssize(of.bytes), 1, int64_t{3} * of.width, 3}, at::kByte);
  };
  Image resized = Image::blank(side, side);
  at::Tensor out = channels_last(resized);
  if (filter == Filter::bicubic) {
    at::_upsample_bicubic2d_aa_out(out, channels_last(image), {side, side}, /*align_corners=*/false);
  } else {
    at::_upsample_bilinear2d_aa_out(out, channels_last(image), {side, side}, /*align_corners=*/false);
  }
  return resized;
}

}  // namespace headroom::data
