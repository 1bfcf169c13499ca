#include "data/image_file.h"

#include <strings.h>

#include <algorithm>
#include <array>

#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom::data {
namespace {

using namespace std::string_view_literals;

constexpr int64_t max_file_bytes = int64_t{1} << 30;

enum class Format : uint8_t { empty, unknown, jpeg, png, webp, tiff, bmp_or_gif, heif };

Format format_of(const File& file) {
  std::string start(std::min<int64_t>(file.size(), 12), '\0');
  file.read_at(0, start.data(), start.size());
  const auto has = [&](std::string_view mark, size_t offset = 0) {
    return start.size() >= offset && std::string_view(start).substr(offset).starts_with(mark);
  };
  if (start.empty()) return Format::empty;
  if (has("\xFF\xD8\xFF")) return Format::jpeg;
  if (has("\x89PNG")) return Format::png;
  if (has("RIFF") && has("WEBP", 8)) return Format::webp;
  if (has("II*\0"sv) || has("MM\0*"sv) || has("II+\0"sv) || has("MM\0+"sv)) return Format::tiff;
  if (has("GIF8") || (has("BM") && has("\0"sv, 5))) return Format::bmp_or_gif;
  if (has("ftyphei", 4) || has("ftypmif1", 4) || has("ftypavi", 4)) return Format::heif;
  return Format::unknown;
}

// The record's planes are red, green and blue.
Decoded read_cifar(const File& file, int64_t offset) {
  std::array<uint8_t, cifar_bytes> planes{};
  file.read_at(offset, planes.data(), planes.size());
  Image image = Image::blank(cifar_side, cifar_side);
  for (size_t i = 0; i < planes.size(); ++i) image.bytes[i] = planes[i % 3 * (cifar_bytes / 3) + i / 3];
  return {std::move(image)};
}

Decoded decode(const ImageFile& source, const Framing& framing) {
  const File file(source.path, File::Mode::read);
  const auto boxed = [&](Decoded whole) {
    const Box box = stored_box(framing.box, whole.orientation, whole.image.width, whole.image.height);
    return Decoded{crop(std::move(whole.image), box), whole.orientation};
  };
  const auto contents = [&] {
    const int64_t size = file.size();
    if (size > max_file_bytes) throw BadInput("it is larger than {}", format_bytes(max_file_bytes));
    std::string bytes(size, '\0');
    file.read_at(0, bytes.data(), size);
    return bytes;
  };
  if (source.cifar_offset) return boxed(read_cifar(file, *source.cifar_offset));
  switch (format_of(file)) {
    case Format::jpeg:
      return decode_jpeg(contents(), framing.box, framing.detail * framing.side);
    case Format::png:
      return boxed(decode_png(contents()));
    case Format::webp:
      return boxed(decode_webp(contents()));
    case Format::tiff:
      return boxed(decode_tiff(file.path()));
    case Format::bmp_or_gif:
      return boxed(decode_bmp_or_gif(contents()));
    case Format::heif:
      throw BadInput(
          "HEIC and AVIF are not supported; convert it with `heif-convert FILE FILE.jpg`, from the package "
          "libheif-examples");
    case Format::empty:
      throw BadInput("it is empty");
    default:
      throw BadInput("it is not a JPEG, PNG, WebP, TIFF, BMP or GIF image");
  }
}

}  // namespace

std::string ImageFile::name() const {
  return cifar_offset ? fmt::format("{}@{}", path, *cifar_offset) : path;
}

Image read_image(const ImageFile& file, const Framing& framing) {
  Decoded decoded = decode(file, framing);
  return turn_upright(resize(std::move(decoded.image), framing.side, framing.filter), decoded.orientation);
}

bool has_image_extension(const fs::path& path) {
  constexpr std::array known{".jpg", ".jpeg", ".jpe",  ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp",
                             ".gif", ".heic", ".heif", ".avif", ".jxl", ".jp2",  ".ppm", ".pgm",  ".dcm"};
  const fs::path extension = path.extension();
  return std::ranges::any_of(known, [&](const char* one) { return strcasecmp(one, extension.c_str()) == 0; });
}

bool looks_like_image(const fs::path& path) {
  return has_image_extension(path) ||
         (fs::is_regular_file(path) && format_of(File(path, File::Mode::read)) > Format::unknown);
}

}  // namespace headroom::data
