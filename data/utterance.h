#pragma once

// What a person says to an assistant, and its labels. All text here is valid UTF-8.

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headroom::data {

inline constexpr size_t max_utterance_tokens = 1024, max_utterance_bytes = 16384;

// A run of bytes, or of tokens. The end is exclusive.
struct Span {
  size_t begin, end;

  [[nodiscard]] size_t size() const { return end - begin; }
  [[nodiscard]] std::string_view of(std::string_view text) const { return text.substr(begin, size()); }
  auto operator<=>(const Span&) const = default;
};

struct EntityKind {
  std::string type;
  std::string role, group;  // empty: none

  auto operator<=>(const EntityKind&) const = default;
};

struct Entity {
  Span tokens;
  EntityKind kind;

  auto operator<=>(const Entity&) const = default;
};

struct Utterance {
  // A token is a run of letters, a run of digits, or any other visible character; in scripts that have no
  // spaces, each letter is one. Combining marks, and the parts of an emoji, stay together. Text beyond the
  // limits above gets no tokens.
  explicit Utterance(std::string words);

  // The tokens that these bytes touch, and the reverse.
  [[nodiscard]] Span tokens_of(Span bytes) const;
  [[nodiscard]] Span bytes_of(Span run) const { return {tokens[run.begin].begin, tokens[run.end - 1].end}; }

  std::string text;
  std::vector<Span> tokens;
  bool too_long = false;

  std::string intent;
  std::vector<Entity> entities;  // in order, and apart
  std::string origin;            // file and line
};

// One spelling for all cases and Unicode forms of a text.
std::string folded(std::string_view text);

}  // namespace headroom::data
