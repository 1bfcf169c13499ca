#include "tasks/nlu/utterance_packer.h"

#include <cmath>

#include "runtime/random.h"

namespace headroom::tasks {
namespace {

// Adds features to the last bag, or by chance drops them and scales up the rest.
struct Adder {
  void add(int32_t id, double weight) const {
    if (id >= 0 && !dice.chance(dropout)) bags.add(id, static_cast<float>(scale * weight / (1 - dropout)));
  }
  void add_spelling(const data::TokenFeatures& token) const {
    add(token.word, 1);
    for (const int32_t id : token.grams) add(id, 1 / std::sqrt(token.grams.size()));
  }
  void add_traits(const data::TokenFeatures& token, double weight) const {
    for (const int32_t id : token.traits) add(id, weight);
  }

  ops::BagList& bags;
  Dice& dice;
  double dropout;
  double scale = 1;
};

}  // namespace

void UtterancePacker::add(std::span<const data::TokenFeatures> tokens, const FeatureDropout& dropout,
                          uint64_t key) {
  sequences_.push_back({.length = std::ssize(tokens), .key = key});
  Dice dice(random_bits(key, Stream::augment));
  const Adder to_token{tokens_, dice, dropout.features};
  const Adder to_utterance{utterances_, dice, dropout.bag, 1 / std::sqrt(tokens.size())};
  utterances_.start_bag();
  utterances_.add(0, 1);
  for (const data::TokenFeatures& token : tokens) {
    tokens_.start_bag();
    tokens_.add(0, 1);
    if (!dice.chance(dropout.words)) to_token.add_spelling(token);
    to_token.add_traits(token, 1);
    to_utterance.add_spelling(token);
    to_utterance.add_traits(token, 0.5);
    to_utterance.add(token.pair, 0.7);
  }
}

train::Batch UtterancePacker::packed() const {
  train::Batch batch{.packings = {ops::Packing::of(sequences_)}};
  tokens_.append_to(batch.tensors);
  utterances_.append_to(batch.tensors);
  return batch;
}

models::DietInput UtterancePacker::input(const train::Batch& batch) {
  constexpr size_t each = ops::BagList::tensor_count;
  return {batch.packings[0], std::span(batch.tensors).first(each),
          std::span(batch.tensors).subspan(each, each)};
}

}  // namespace headroom::tasks
