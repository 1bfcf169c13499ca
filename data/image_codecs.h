#pragma once

// Each format's decoder. They throw a BadInput that gives the cause, and leave naming the file to the caller.

#include <functional>
#include <string_view>

#include "data/image.h"
#include "runtime/files.h"

namespace headroom::data {

constexpr int64_t max_image_pixels = 128'000'000;

// Chooses a part of an upright picture, given its width and height.
using ChooseBox = std::function<Box(int width, int height)>;

// Pixels as they are stored, over white.
struct Decoded {
  Image image;
  Orientation orientation;
};

// Decodes only the box, at the smallest scale that leaves both its sides at least `least_side` long.
Decoded decode_jpeg(std::string_view bytes, const ChooseBox& choose, int least_side);

// Of several frames or pages, these give the first.
Decoded decode_png(std::string_view bytes);
Decoded decode_webp(std::string_view bytes);
Decoded decode_tiff(const fs::path& path);
Decoded decode_bmp_or_gif(std::string_view bytes);

// Refuses what a header claims, before anything is allocated for it.
void check_image_size(int64_t width, int64_t height);

// From an EXIF block, with or without JPEG's prefix. Upright if it is broken.
Orientation exif_orientation(const uint8_t* block, size_t size);

// What `choose` picks, in the stored picture's coordinates. With no `choose`, all of it.
Box stored_box(const ChooseBox& choose, Orientation orientation, int width, int height);

}  // namespace headroom::data
