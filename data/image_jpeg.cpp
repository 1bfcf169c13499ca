#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include "data/image_codecs.h"
#include "runtime/error.h"

// jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
#include <jpeglib.h>

#include <jerror.h>

namespace headroom::data {
namespace {

// libjpeg expects to be left by a jump, and keeps nothing on its stack that needs freeing.
[[noreturn]] void fail(j_common_ptr reader) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  reader->err->format_message(reader, message.data());
  throw BadInput("it is cut short or damaged ({})", message.data());
}

// These warnings mean that libjpeg would make pixels up. The others are about harmless oddities.
void on_message(j_common_ptr reader, int /*level*/) {
  const int code = reader->err->msg_code;
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) fail(reader);
}

Orientation orientation_of(const jpeg_decompress_struct& reader) {
  for (const auto* marker = reader.marker_list; marker != nullptr; marker = marker->next) {
    if (std::string_view(reinterpret_cast<const char*>(marker->data), marker->data_length)
            .starts_with("Exif"))
      return exif_orientation(marker->data, marker->data_length);
  }
  return {};
}

Box shrink(const Box& box, int divisor) {
  const int x = box.x / divisor, y = box.y / divisor;
  return {x, y, (box.x + box.width + divisor - 1) / divisor - x,
          (box.y + box.height + divisor - 1) / divisor - y};
}

// Adobe's programs store ink inverted.
void ink_to_rgb(const uint8_t* ink, bool inverted, int width, uint8_t* rgb) {
  const auto light = [&](int i) { return inverted ? ink[i] : 255 - ink[i]; };
  for (int x = 0; x < width; ++x) {
    for (int c = 0; c < 3; ++c) rgb[3 * x + c] = (light(4 * x + c) * light(4 * x + 3) + 127) / 255;
  }
}

}  // namespace

Decoded decode_jpeg(std::string_view bytes, const ChooseBox& choose, int least_side) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct reader{};
  reader.err = jpeg_std_error(&errors);
  errors.error_exit = fail;
  errors.emit_message = on_message;
  jpeg_create_decompress(&reader);
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(
      &reader, jpeg_destroy_decompress);
  jpeg_mem_src(&reader, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  jpeg_save_markers(&reader, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&reader, TRUE);
  check_image_size(reader.image_width, reader.image_height);

  const Orientation orientation = orientation_of(reader);
  Box box = stored_box(choose, orientation, reader.image_width, reader.image_height);
  int divisor = 8;
  while (divisor > 1 && std::min(box.width, box.height) / divisor < least_side) divisor /= 2;
  box = shrink(box, divisor);
  const bool ink = reader.num_components == 4;
  reader.out_color_space = ink ? JCS_CMYK : JCS_RGB;
  reader.scale_denom = divisor;
  jpeg_start_decompress(&reader);

  // libjpeg widens this to whole blocks. The margin gives the edge pixels' colour its true neighbours.
  constexpr int margin = 4;
  JDIMENSION left = std::max(0, box.x - margin);
  JDIMENSION width = std::min<JDIMENSION>(reader.output_width, box.x + box.width + margin) - left;
  jpeg_crop_scanline(&reader, &left, &width);
  if (box.y > 0) jpeg_skip_scanlines(&reader, box.y);

  Image image = Image::blank(box.width, box.height);
  std::vector<uint8_t> line(size_t{4} * width);
  uint8_t* line_start = line.data();
  const uint8_t* wanted = line_start + (box.x - left) * reader.output_components;
  for (int y = 0; y < box.height; ++y) {
    jpeg_read_scanlines(&reader, &line_start, 1);
    if (ink) {
      ink_to_rgb(wanted, reader.saw_Adobe_marker != 0, box.width, image.at(0, y));
    } else {
      std::copy_n(wanted, 3 * box.width, image.at(0, y));
    }
  }
  return {std::move(image), orientation};
}

}  // namespace headroom::data
