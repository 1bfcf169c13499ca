#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/spelling_index.h"
#include "runtime/files.h"

namespace headroom::data {

// The same in every vocabulary.
inline constexpr int32_t blank_id = 0;
inline constexpr int32_t start_id = 1;
inline constexpr int32_t end_id = 2;

// Tokens and their ids, in OpenNMT-tf's layout: <blank>, <s>, </s>, the tokens, and last <unk>.
class Vocabulary {
 public:
  // Special tokens, repeats and tokens with white space are passed over.
  explicit Vocabulary(const std::vector<std::string>& tokens);

  // A token a line, with or without a column of counts or scores.
  static Vocabulary read(const fs::path& path);
  // The file's text, which like OpenNMT-tf's leaves <unk> out.
  [[nodiscard]] std::string text() const;

  [[nodiscard]] int32_t size() const { return static_cast<int32_t>(tokens_.size()); }
  [[nodiscard]] int32_t unknown_id() const { return size() - 1; }
  // By id, <unk> included.
  [[nodiscard]] const std::vector<std::string>& tokens() const { return tokens_; }
  // Text that spells a special token is unknown, so a line cannot end itself early.
  [[nodiscard]] int32_t id_of(std::string_view token) const;

 private:
  std::vector<std::string> tokens_;
  SpellingIndex ids_;
};

// ASCII white space, or NUL.
constexpr bool separates_words(char c) { return c == ' ' || (c >= '\t' && c <= '\r') || c == '\0'; }

inline bool is_blank(std::string_view line) { return std::ranges::all_of(line, separates_words); }

template <class Use>
void for_each_word(std::string_view line, const Use& use) {
  size_t start = 0;
  for (size_t at = 0; at <= line.size(); ++at) {
    if (at < line.size() && !separates_words(line[at])) continue;
    if (at > start) use(line.substr(start, at - start));
    start = at + 1;
  }
}

// The line's words, with one space between them.
std::string respaced(std::string_view line);

}  // namespace headroom::data
