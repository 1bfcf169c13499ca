#include "data/utterance.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "data/pattern.h"
#include "data/text_reader.h"
#include "data/utf8.h"

namespace headroom::data {
namespace {

const Pattern& token_pattern() {
  static const Pattern pattern = [] {
    const std::string letter =
        R"([^\P{L}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])";
    const std::string word = letter + "(?:" + letter + R"(++|[\p{M}\u00AD\u200C\u200D]++)*+)";
    const std::string number = R"(\d+(?!\p{M}))";
    const std::string flag = "[\U0001F1E6-\U0001F1FF]{2}";
    const std::string skin_tones_and_tags = "\U0001F3FB-\U0001F3FF\U000E0020-\U000E007F";
    const std::string other =
        "(?:" + flag + R"(|[^\s\p{Cc}\p{Cf}])(?:[\p{M})" + skin_tones_and_tags + R"(]|\u200D\S)*+)";
    return Pattern(word + "|" + number + "|" + other);
  }();
  return pattern;
}

}  // namespace

Utterance::Utterance(std::string words) : text(std::move(words)) {
  const std::string_view all = text, read = all.substr(0, utf8_prefix(all.substr(0, max_utterance_bytes)));
  token_pattern().for_each_match(read, [&](Pattern::Match match) {
    const size_t begin = match[0].data() - read.data();
    tokens.push_back({begin, begin + match[0].size()});
  });
  too_long = read.size() < all.size() || tokens.size() > max_utterance_tokens;
  tokens.resize(std::min(tokens.size(), max_utterance_tokens));
}

Span Utterance::tokens_of(Span bytes) const {
  return {
      static_cast<size_t>(std::ranges::upper_bound(tokens, bytes.begin, {}, &Span::end) - tokens.begin()),
      static_cast<size_t>(std::ranges::lower_bound(tokens, bytes.end, {}, &Span::begin) - tokens.begin())};
}

std::string folded(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return ascii_lower(text);
  constexpr auto nfkc_casefold = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                             std::ssize(text), &bytes, nfkc_casefold);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (size < 0) throw Failure("cannot normalise text: {}", utf8proc_errmsg(size));
  return {reinterpret_cast<char*>(bytes), static_cast<size_t>(size)};
}

}  // namespace headroom::data
