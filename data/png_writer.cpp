#include "data/png_writer.h"

#include <png.h>

#include "runtime/error.h"

namespace headroom::data {

void write_png(const fs::path& path, const Image& image) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<uint32_t>(image.width),
                .height = static_cast<uint32_t>(image.height),
                .format = PNG_FORMAT_RGB};
  if (png_image_write_to_file(&png, path.c_str(), 0, image.bytes.data(), 0, nullptr) == 0)
    throw Failure("cannot write {}: {}", path.string(), &png.message[0]);
}

}  // namespace headroom::data
