#include "data/vocabulary.h"

#include <array>
#include <charconv>

#include "data/text_reader.h"

namespace headroom::data {
namespace {

constexpr std::array<std::string_view, 3> leading_tokens{"<blank>", "<s>", "</s>"};
constexpr std::string_view unknown_token = "<unk>";

bool is_number(std::string_view text) {
  double number = 0;
  return std::from_chars(text.begin(), text.end(), number).ptr == text.end();
}

}  // namespace

Vocabulary::Vocabulary(const std::vector<std::string>& tokens)
    : tokens_(leading_tokens.begin(), leading_tokens.end()) {
  for (const std::string& token : tokens) {
    const bool special = token == unknown_token || std::ranges::contains(leading_tokens, token);
    if (special || token.empty() || std::ranges::any_of(token, separates_words) || ids_.find(token) >= 0)
      continue;
    ids_.set(token, size());
    tokens_.push_back(token);
  }
  tokens_.emplace_back(unknown_token);
}

Vocabulary Vocabulary::read(const fs::path& path) {
  TextReader reader(path, always_utf8, LoneReturn::ends_line);
  // A token may itself be a number, so both readings of two columns are kept until a line rules one out.
  std::vector<std::string> firsts, lasts;
  bool token_first = true;
  bool token_last = true;
  for (std::string line; reader.next_line(line);) {
    std::vector<std::string_view> fields;
    for_each_word(line, [&](std::string_view field) { fields.push_back(field); });
    if (fields.empty()) continue;
    if (fields.size() > 1) {
      token_first = token_first && fields.size() == 2 && is_number(fields[1]);
      token_last = token_last && fields.size() == 2 && is_number(fields[0]);
    }
    if (!token_first && !token_last) {
      reader.fail(
          reader.line_number(),
          "a vocabulary has one token a line, with or without a count; nmt-vocab makes one from text");
    }
    firsts.emplace_back(fields.front());
    lasts.emplace_back(fields.back());
  }
  Vocabulary vocabulary(token_first ? firsts : lasts);
  if (vocabulary.unknown_id() == end_id + 1) throw BadInput("the vocabulary {} is empty", path.string());
  return vocabulary;
}

std::string Vocabulary::text() const {
  std::string text;
  for (int32_t id = 0; id < unknown_id(); ++id) (text += tokens_[id]) += '\n';
  return text;
}

int32_t Vocabulary::id_of(std::string_view token) const {
  const int32_t id = ids_.find(token);
  return id < 0 ? unknown_id() : id;
}

std::string respaced(std::string_view line) {
  std::string text;
  for_each_word(line, [&](std::string_view word) { (text += text.empty() ? "" : " ") += word; });
  return text;
}

}  // namespace headroom::data
