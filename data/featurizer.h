#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "data/pattern.h"
#include "data/rasa_data.h"
#include "data/spelling_index.h"

namespace headroom::data {

// A token's features, as ids. Those that training never met are left out, or are -1.
struct TokenFeatures {
  int32_t word = -1;
  int32_t pair = -1;            // the word with the one before
  std::vector<int32_t> grams;   // its runs of 2 to 4 characters
  std::vector<int32_t> traits;  // its case or digits, whether a space precedes it, and the hints it matches
};

// The names of features. Ids count through `singles`, then `pairs`; id 0 is a feature of every token.
struct FeatureNames {
  std::vector<std::string> singles, pairs;
};

class Featurizer {
 public:
  Featurizer(Hints hints, FeatureNames names);
  // Takes the features of these examples; of very many, the commonest.
  Featurizer(Hints hints, std::span<const Utterance> examples);

  [[nodiscard]] std::vector<TokenFeatures> operator()(const Utterance& utterance) const;

  [[nodiscard]] const Hints& hints() const { return hints_; }
  [[nodiscard]] const FeatureNames& names() const { return names_; }

 private:
  // A name's first letter is its kind: w(ord), p(air), g(ram) or t(rait).
  using Visit = std::function<void(size_t token, const std::string& name)>;
  void describe(const Utterance& utterance, const Visit& visit) const;
  void match_hints(const Utterance& utterance, std::span<const std::string> words, const Visit& visit) const;
  void set_names(FeatureNames names);

  Hints hints_;
  FeatureNames names_;
  SpellingIndex ids_;
  std::vector<std::pair<std::string, Pattern>> patterns_;
  // From an entry's folded tokens to the tables that have it. Its beginnings are here too, with no table.
  std::unordered_map<std::string, std::vector<std::string>> phrases_;
};

}  // namespace headroom::data
