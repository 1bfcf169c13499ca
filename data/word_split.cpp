#include "data/word_split.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "data/utf8.h"

namespace headroom::data {
namespace {

enum class Kind : uint8_t { other, letter, number, space };

struct Range {
  char32_t first;
  char32_t last;  // inclusive
};

#include "data/character_classes.inc"

// By code point.
const std::vector<Kind>& kinds() {
  static const std::vector<Kind> table = [] {
    std::vector<Kind> all(0x110000, Kind::other);
    const auto mark = [&](std::span<const Range> ranges, Kind kind) {
      for (const auto [first, last] : ranges) std::fill_n(&all[first], last - first + 1, kind);
    };
    mark(letter_ranges, Kind::letter);
    mark(number_ranges, Kind::number);
    mark(space_ranges, Kind::space);
    return all;
  }();
  return table;
}

struct Character {
  Kind kind;
  size_t end;
};

inline Character character_at(std::string_view text, size_t at, const std::vector<Kind>& table = kinds()) {
  const auto lead = static_cast<uint8_t>(text[at]);
  if (lead < 0x80) return {table[lead], at + 1};
  const int length = std::countl_one(lead);
  char32_t code = lead & (0x7F >> length);
  for (int i = 1; i < length; ++i) code = (code << 6) | (text[at + i] & 0x3F);
  return {table[code], at + length};
}

size_t previous_character(std::string_view text, size_t at) {
  while (is_continuation_byte(text[at - 1])) --at;
  return at - 1;
}

size_t run_end(std::string_view text, size_t at, Kind kind) {
  const std::vector<Kind>& table = kinds();
  while (at < text.size()) {
    const Character next = character_at(text, at, table);
    if (next.kind != kind) break;
    at = next.end;
  }
  return at;
}

}  // namespace

size_t word_end(std::string_view text, size_t start) {
  if (text[start] == '\'') {
    for (const std::string_view contraction : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.substr(start).starts_with(contraction)) return start + contraction.size();
    }
  }
  const bool leading_blank = text[start] == ' ' && start + 1 < text.size();
  const Character first = character_at(text, start + (leading_blank ? 1 : 0));
  const size_t end = run_end(text, first.end, first.kind);
  if (first.kind != Kind::space || end == text.size()) return end;
  // A run of spaces leaves its last one to what follows.
  const size_t last = previous_character(text, end);
  return last == start ? end : last;
}

bool always_splits(std::string_view text, size_t at) {
  const Kind before = character_at(text, previous_character(text, at)).kind;
  return before != Kind::space && text[at - 1] != '\'' && before != character_at(text, at).kind;
}

std::string_view without_leading_space(std::string_view text) {
  return text.substr(run_end(text, 0, Kind::space));
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty()) {
    const size_t last = previous_character(text, text.size());
    if (character_at(text, last).kind != Kind::space) break;
    text = text.substr(0, last);
  }
  return text;
}

}  // namespace headroom::data
