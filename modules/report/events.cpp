#include "report/events.h"

#include <bit>
#include <ctime>

#include "runtime/json.h"

namespace headroom::report {
namespace {

constexpr std::string_view prefix = "events.out.tfevents.", suffix = ".headroom";

fs::path events_path(const fs::path& run) {
  for (const fs::path& file : fs::directory_iterator(run)) {
    if (const std::string name = file.filename(); name.starts_with(prefix) && name.ends_with(suffix))
      return file;
  }
  return run / fmt::format("{}{}{}", prefix, std::time(nullptr), suffix);
}

template <class T>
std::string bytes_of(T value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Protocol Buffers' encoding of a whole number, and of a field that has a length.
std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string field(int number, const std::string& contents) {
  return varint(number << 3 | 2) + varint(contents.size()) + contents;
}

// The bytes, then their CRC-32C, masked as TFRecord files have it.
std::string checked(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82F63B78;
  }
  return bytes + bytes_of(std::rotr(~crc, 15) + 0xA282EAD8);
}

}  // namespace

Events::Events(const fs::path& run)
    : file_(events_path(run), File::Mode::create),
      time_(std::strtod(file_.path().stem().extension().c_str() + 1, nullptr)) {
  write_event(0, field(3, "brain.Event:2"));
}

void Events::add(std::string_view line) {
  const Json record = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!record.is_object()) return;
  const char* group = record.contains("val_loss") ? "validation/" : "train/";
  std::string values;
  for (const auto& [name, value] : record.items()) {
    if (name == "step" || !value.is_number()) continue;
    values += field(1, field(1, group + (name == "val_loss" ? "loss" : name)) + varint(2 << 3 | 5) +
                           bytes_of(value.get<float>()));
  }
  time_ += record.value("seconds", 0.0);
  write_event(record.value("step", int64_t{0}), field(5, values));
}

void Events::write_event(int64_t step, std::string_view contents) {
  const std::string event =
      varint(1 << 3 | 1) + bytes_of(time_) + varint(2 << 3) + varint(step) + std::string(contents);
  file_.write(checked(bytes_of<uint64_t>(event.size())) + checked(event));
}

}  // namespace headroom::report
