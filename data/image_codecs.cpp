#include "data/image_codecs.h"

#include <libexif/exif-data.h>
#include <png.h>
#include <stb/stb_image.h>
#include <tiffio.h>
#include <webp/demux.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>

#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom::data {
namespace {

template <class T, class Free>
std::unique_ptr<T, Free> own(T* pointer, Free free) {
  return {pointer, free};
}

[[noreturn]] void refuse_damaged() { throw BadInput("it is cut short or damaged"); }

enum class Alpha : uint8_t { straight, premultiplied };

Image over_white(const uint8_t* rgba, int width, int height, Alpha kind) {
  Image image = Image::blank(width, height);
  for (uint8_t *rgb = image.bytes.data(), *end = rgb + image.bytes.size(); rgb < end; rgb += 3, rgba += 4) {
    const int weight = kind == Alpha::straight ? rgba[3] : 255;
    for (int c = 0; c < 3; ++c) rgb[c] = std::min(255, (rgba[c] * weight + 127) / 255 + 255 - rgba[3]);
  }
  return image;
}

// libtiff multiplies colour by its alpha, but leaves grey as it is stored.
Alpha alpha_of(TIFF* tiff) {
  uint16_t samples = 0, extras = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &samples);
  TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  return samples == 2 && extras == 1 && kinds[0] == EXTRASAMPLE_UNASSALPHA ? Alpha::straight
                                                                           : Alpha::premultiplied;
}

// What a decoder has yet to read.
struct Source {
  std::string_view rest;
  bool ran_out = false;

  size_t read(void* destination, size_t wanted) {
    ran_out = ran_out || rest.empty();
    const size_t count = rest.copy(static_cast<char*>(destination), wanted);
    rest.remove_prefix(count);
    return count;
  }
};

struct PngReader {
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, const char* message) { throw BadInput("it is damaged ({})", message); },
      [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);

  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }
};

}  // namespace

void check_image_size(int64_t width, int64_t height) {
  if (width < 1 || height < 1) refuse_damaged();
  if (width > max_image_pixels / height) {
    throw BadInput("it claims {} x {} pixels, and the limit is {}", width, height,
                   format_count(max_image_pixels));
  }
}

Orientation exif_orientation(const uint8_t* block, size_t size) {
  std::string bytes(reinterpret_cast<const char*>(block), size);
  if (!bytes.starts_with("Exif")) bytes.insert(0, "Exif\0\0", 6);
  const auto exif = own(exif_data_new(), exif_data_unref);
  exif_data_load_data(exif.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return {};
  return {exif_get_short(entry->data, exif_data_get_byte_order(exif.get()))};
}

Box stored_box(const ChooseBox& choose, Orientation orientation, int width, int height) {
  if (!choose) return {0, 0, width, height};
  const auto [across, down] = orientation.transposes() ? std::pair(height, width) : std::pair(width, height);
  return orientation.stored(choose(across, down), width, height);
}

Decoded decode_png(std::string_view bytes) {
  const PngReader reader;
  const auto& [png, info] = reader;
  Source source{bytes};
  png_set_read_fn(png, &source, [](png_structp from, uint8_t* destination, size_t count) {
    if (static_cast<Source*>(png_get_io_ptr(from))->read(destination, count) < count) refuse_damaged();
  });
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_read_info(png, info);
  const auto width = static_cast<int>(png_get_image_width(png, info));
  const auto height = static_cast<int>(png_get_image_height(png, info));
  check_image_size(width, height);
  png_set_expand(png);
  png_set_scale_16(png);
  png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  const size_t row_bytes = png_get_rowbytes(png, info);
  std::vector<uint8_t> pixels(row_bytes * height);
  for (int row = 0; row < passes * height; ++row)
    png_read_row(png, &pixels[row % height * row_bytes], nullptr);

  uint8_t* exif = nullptr;
  png_uint_32 exif_size = 0;
  png_get_eXIf_1(png, info, &exif_size, &exif);
  return {png_get_channels(png, info) == 4 ? over_white(pixels.data(), width, height, Alpha::straight)
                                           : Image{width, height, std::move(pixels)},
          exif == nullptr ? Orientation{} : exif_orientation(exif, exif_size)};
}

Decoded decode_webp(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const auto chunks = own(WebPDemux(&data), WebPDemuxDelete);
  if (!chunks) refuse_damaged();
  const auto width = static_cast<int>(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH));
  const auto height = static_cast<int>(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT));
  check_image_size(width, height);

  // A still picture reads as an animation of one frame.
  const auto frames = own(WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!frames || WebPAnimDecoderGetNext(frames.get(), &rgba, &time) == 0) refuse_damaged();
  WebPChunkIterator exif;
  const bool has_exif = WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0;
  return {over_white(rgba, width, height, Alpha::straight),
          has_exif ? exif_orientation(exif.chunk.bytes, exif.chunk.size) : Orientation{}};
}

Decoded decode_tiff(const fs::path& path) {
  static std::once_flag silenced;
  std::call_once(silenced, [] {
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
  });
  const auto tiff = own(TIFFOpen(path.c_str(), "r"), TIFFClose);
  if (!tiff) refuse_damaged();
  uint32_t width = 0, height = 0;
  uint16_t orientation = ORIENTATION_TOPLEFT;
  TIFFGetField(tiff.get(), TIFFTAG_IMAGEWIDTH, &width);
  TIFFGetField(tiff.get(), TIFFTAG_IMAGELENGTH, &height);
  TIFFGetField(tiff.get(), TIFFTAG_ORIENTATION, &orientation);
  check_image_size(width, height);
  if (std::array<char, 1024> cause{}; TIFFRGBAImageOK(tiff.get(), cause.data()) == 0)
    throw BadInput("this kind of TIFF is not supported ({})", cause.data());

  // Asked for the file's own orientation, libtiff leaves the pixels as they are stored.
  std::vector<uint32_t> rgba(size_t{width} * height);
  if (TIFFReadRGBAImageOriented(tiff.get(), width, height, rgba.data(), orientation, /*stop=*/1) == 0)
    refuse_damaged();
  return {over_white(reinterpret_cast<const uint8_t*>(rgba.data()), width, height, alpha_of(tiff.get())),
          {orientation}};
}

Decoded decode_bmp_or_gif(std::string_view bytes) {
  int width = 0, height = 0, channels = 0;
  if (stbi_info_from_memory(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()),
                            &width, &height, &channels) == 0) {
    throw BadInput("it is damaged, or is a compressed BMP, which is not supported");
  }
  check_image_size(width, std::abs(int64_t{height}));  // a BMP stored top down has a negative height

  // stb takes what lies past the end for zeros, so only the callbacks can tell that a file is cut short.
  const stbi_io_callbacks callbacks{
      [](void* from, char* destination, int count) {
        return static_cast<int>(static_cast<Source*>(from)->read(destination, count));
      },
      [](void* from, int count) {
        std::string_view& rest = static_cast<Source*>(from)->rest;
        rest.remove_prefix(std::min<size_t>(count, rest.size()));
      },
      [](void* from) { return static_cast<Source*>(from)->rest.empty() ? 1 : 0; }};
  Source source{bytes};
  const auto rgba =
      own(stbi_load_from_callbacks(&callbacks, &source, &width, &height, &channels, 4), stbi_image_free);
  if (!rgba || source.ran_out) refuse_damaged();
  return {over_white(rgba.get(), width, height, Alpha::straight)};
}

}  // namespace headroom::data
