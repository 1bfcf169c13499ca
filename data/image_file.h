#pragma once

#include <optional>
#include <string>

#include "data/image_codecs.h"

namespace headroom::data {

// An image file, or one record of a CIFAR batch.
struct ImageFile {
  std::string path;
  int32_t label = -1;
  int64_t bytes = 0;
  std::optional<int64_t> cifar_offset;  // of the pixels

  [[nodiscard]] std::string name() const;
};

constexpr int cifar_side = 32;
constexpr int64_t cifar_bytes = 3 * cifar_side * cifar_side;

// The square that a model sees of a picture.
struct Framing {
  int side;
  Filter filter = Filter::bilinear;
  ChooseBox box;  // empty: the whole picture
  // A JPEG is decoded at a reduced scale that keeps this many pixels for each one wanted. At 4 the result can
  // hardly be told from a full decoding's.
  int detail = 4;
};

// Upright and over white, by the file's contents and whatever its name. The BadInput that it throws gives the
// cause, without the name.
Image read_image(const ImageFile& file, const Framing& framing);

// Also true of formats that cannot be read, so that such files are reported and not passed over.
bool has_image_extension(const fs::path& path);
// By its extension, or else its first bytes.
bool looks_like_image(const fs::path& path);

}  // namespace headroom::data
