#include "data/utf8.h"

#include <utility>

namespace headroom::data {
namespace {

constexpr std::string_view replacement = "\xEF\xBF\xBD";

// How much of a character the bytes start with. `found` is 0 for a byte that starts none.
struct Sequence {
  size_t found;
  size_t needed;
};

// The ranges are those of the Unicode Standard's table of well-formed byte sequences.
Sequence first_sequence(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {0, 1};
  const size_t needed = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  const uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (bytes.size() < 2 || static_cast<uint8_t>(bytes[1]) < low || static_cast<uint8_t>(bytes[1]) > high) {
    return {1, needed};
  }
  size_t found = 2;
  while (found < needed && found < bytes.size() && is_continuation_byte(bytes[found])) ++found;
  return {found, needed};
}

}  // namespace

size_t utf8_prefix(std::string_view bytes) {
  size_t at = 0;
  while (at < bytes.size()) {
    if (static_cast<uint8_t>(bytes[at]) < 0x80) {
      ++at;
      continue;
    }
    const auto [found, needed] = first_sequence(bytes.substr(at));
    if (found < needed) break;
    at += needed;
  }
  return at;
}

bool is_utf8(std::string_view bytes) { return utf8_prefix(bytes) == bytes.size(); }

std::string Utf8Stream::push(std::string_view bytes) {
  pending_ += bytes;
  std::string_view rest = pending_;
  std::string text;
  while (true) {
    const size_t valid = utf8_prefix(rest);
    text += rest.substr(0, valid);
    rest.remove_prefix(valid);
    if (rest.empty()) break;
    const size_t found = first_sequence(rest).found;
    if (found == rest.size()) break;
    text += replacement;
    rest.remove_prefix(found == 0 ? 1 : found);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return text;
}

std::string Utf8Stream::finish() {
  return std::string(std::exchange(pending_, {}).empty() ? "" : replacement);
}

}  // namespace headroom::data
