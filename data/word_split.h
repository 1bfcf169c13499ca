#pragma once

#include <cstddef>
#include <string_view>

// GPT-2 cuts text into words before it merges bytes, with this pattern:
//   's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
// All text here must be valid UTF-8, and all offsets must lie between characters.

namespace headroom::data {

// Where the word that starts at `start` ends.
size_t word_end(std::string_view text, size_t start);

// Whether the two characters around `at` are in different words, whatever precedes and follows them.
bool always_splits(std::string_view text, size_t at);

std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

}  // namespace headroom::data
