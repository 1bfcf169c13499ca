#include "data/featurizer.h"

#include <utf8proc.h>

#include <algorithm>

#include "data/utf8.h"

namespace headroom::data {
namespace {

constexpr size_t shortest_gram = 2, longest_gram = 4;
constexpr size_t characters_with_grams = 32;  // of a word
constexpr size_t longest_phrase = 32;         // tokens of a lookup's entry
constexpr size_t most_names = 60'000;         // of singles, and of pairs

using Counts = std::unordered_map<std::string, int64_t>;

std::vector<std::string> commonest(const Counts& counts) {
  std::vector<std::pair<int64_t, std::string>> ranked;
  for (const auto& [name, count] : counts) ranked.emplace_back(-count, name);
  std::ranges::sort(ranked);
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(ranked.size(), most_names); ++i) names.push_back(ranked[i].second);
  return names;
}

std::string shape_of(std::string_view token) {
  size_t characters = 0, capitals = 0;
  utf8proc_category_t first{};
  for_each_character(token, [&](std::string_view character) {
    utf8proc_int32_t code = 0;
    utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(character.data()), std::ssize(character),
                     &code);
    if (characters++ == 0) first = utf8proc_category(code);
    if (utf8proc_category(code) == UTF8PROC_CATEGORY_LU) ++capitals;
  });
  if (first == UTF8PROC_CATEGORY_ND) return "digits " + std::to_string(std::min<size_t>(characters, 6));
  if (first == UTF8PROC_CATEGORY_LU) return capitals > 1 ? "upper" : "title";
  return first <= UTF8PROC_CATEGORY_LO ? "lower" : "symbol";
}

template <class Use>
void for_each_gram(const std::string& word, const Use& use) {
  const std::string padded = " " + word + " ";
  std::vector<size_t> starts{0};
  for_each_character(padded, [&](std::string_view character) {
    if (starts.size() <= characters_with_grams) starts.push_back(starts.back() + character.size());
  });
  for (size_t length = shortest_gram; length <= longest_gram; ++length) {
    for (size_t i = 0; i + length < starts.size(); ++i)
      use(padded.substr(starts[i], starts[i + length] - starts[i]));
  }
}

}  // namespace

Featurizer::Featurizer(Hints hints, FeatureNames names) : hints_(std::move(hints)) {
  set_names(std::move(names));
  for (const auto& [name, sources] : hints_.regexes) {
    for (const std::string& source : sources) patterns_.emplace_back(name, source);
  }
  for (const auto& [name, entries] : hints_.lookups) {
    for (const std::string& text : entries) {
      const Utterance entry(text);
      if (entry.tokens.empty() || entry.tokens.size() > longest_phrase) continue;
      std::string phrase;
      for (const Span token : entry.tokens) phrases_[phrase += folded(token.of(text)) + " "];
      std::vector<std::string>& tables = phrases_[phrase];
      if (tables.empty() || tables.back() != name) tables.push_back(name);
    }
  }
}

Featurizer::Featurizer(Hints hints, std::span<const Utterance> examples)
    : Featurizer(std::move(hints), FeatureNames{}) {
  Counts singles{{"any", INT64_MAX}}, pairs;
  for (const Utterance& example : examples)
    describe(example, [&](size_t, const std::string& name) { ++(name[0] == 'p' ? pairs : singles)[name]; });
  set_names({commonest(singles), commonest(pairs)});
}

void Featurizer::set_names(FeatureNames names) {
  names_ = std::move(names);
  int32_t id = 0;
  for (const auto* list : {&names_.singles, &names_.pairs}) {
    for (const std::string& name : *list) ids_.set(name, id++);
  }
}

void Featurizer::describe(const Utterance& utterance, const Visit& visit) const {
  std::vector<std::string> words;
  for (size_t i = 0; i < utterance.tokens.size(); ++i) {
    const std::string_view token = utterance.tokens[i].of(utterance.text);
    const std::string& word = words.emplace_back(folded(token));
    visit(i, "w " + word);
    visit(i, "p " + (i > 0 ? words[i - 1] : "") + " " + word);
    for_each_gram(word, [&](const std::string& gram) { visit(i, "g " + gram); });
    visit(i, "t " + shape_of(token));
    if (i > 0 && utterance.tokens[i - 1].end == utterance.tokens[i].begin) visit(i, "t joined");
  }
  match_hints(utterance, words, visit);
}

void Featurizer::match_hints(const Utterance& utterance, std::span<const std::string> words,
                             const Visit& visit) const {
  const auto mark = [&](Span tokens, const std::string& hint) {
    for (size_t i = tokens.begin; i < tokens.end; ++i)
      visit(i, (i == tokens.begin ? "t starts " : "t inside ") + hint);
  };
  if (words.empty()) return;
  const std::string_view text = Span{0, utterance.tokens.back().end}.of(utterance.text);
  for (const auto& named : patterns_) {
    named.second.for_each_match(text, [&](Pattern::Match match) {
      const size_t begin = match[0].data() - text.data();
      mark(utterance.tokens_of({begin, begin + match[0].size()}), "regex " + named.first);
    });
  }
  for (size_t first = 0; first < words.size(); ++first) {
    std::string phrase;
    for (size_t last = first; last < words.size(); ++last) {
      const auto found = phrases_.find(phrase += words[last] + " ");
      if (found == phrases_.end()) break;
      for (const std::string& table : found->second) mark({first, last + 1}, "lookup " + table);
    }
  }
}

std::vector<TokenFeatures> Featurizer::operator()(const Utterance& utterance) const {
  std::vector<TokenFeatures> tokens(utterance.tokens.size());
  describe(utterance, [&](size_t i, const std::string& name) {
    const int32_t id = ids_.find(name);
    if (id < 0) return;
    TokenFeatures& token = tokens[i];
    if (name[0] == 'w') token.word = id;
    if (name[0] == 'p') token.pair = id;
    if (name[0] == 'g') token.grams.push_back(id);
    if (name[0] == 't' && !std::ranges::contains(token.traits, id)) token.traits.push_back(id);
  });
  return tokens;
}

}  // namespace headroom::data
