#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace headroom::data {

inline constexpr size_t max_utf8_character = 4;

// The length of the longest prefix that is whole, valid characters.
size_t utf8_prefix(std::string_view bytes);

bool is_utf8(std::string_view bytes);

constexpr bool is_continuation_byte(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

template <class Use>
void for_each_character(std::string_view utf8, const Use& use) {
  for (size_t start = 0, end = 1; start < utf8.size(); start = end++) {
    while (end < utf8.size() && is_continuation_byte(utf8[end])) ++end;
    use(utf8.substr(start, end - start));
  }
}

// Turns bytes that arrive in pieces into whole, valid characters. Invalid bytes become U+FFFD, as in Python.
class Utf8Stream {
 public:
  // Holds back a character that the next piece may complete.
  std::string push(std::string_view bytes);
  // Gives up on what was held back. The stream can then be used again.
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace headroom::data
