#pragma once

#include <vector>

#include "nn/block.h"
#include "nn/sinusoid_embedding.h"
#include "ops/bags.h"
#include "ops/crf.h"

namespace headroom::models {

struct DietConfig {
  int64_t width = 128;
  int64_t layers = 2;
  int64_t heads = 4;
  double dropout = 0;
  int64_t token_features = 0;
  int64_t all_features = 0;  // those, then the ones that only an utterance has
  int64_t intents = 0;
  int64_t tags = 1;                 // as ops/crf.h numbers them
  std::vector<int64_t> attributes;  // for each further label of an entity, such as its role: how many values
};

struct DietInput {
  const nn::Packing& packing;
  std::span<const nn::Tensor> tokens, utterances;  // bags of features, one for each
};

struct DietTargets {
  nn::Tensor intents;                      // [utterances]
  nn::Tensor tags;                         // [tokens]
  std::span<const nn::Tensor> attributes;  // each [tokens]; negative outside entities
};

// On the CPU.
struct DietOutput {
  nn::Tensor intents;  // [utterances, intents]: probabilities
  ops::CrfPaths paths;
  ops::Tensors attributes;  // each [tokens, values]: probabilities
};

// Intents and entities from sparse features, after Bunk et al. 2020. Here a token also sees its neighbours
// before the first layer, and a linear model of the whole utterance's features shares the vote on the intent.
class Diet {
 public:
  Diet(ops::Parameters& parameters, const DietConfig& config);

  // Summed over the utterances.
  [[nodiscard]] nn::Tensor loss(const nn::Context& context, const DietInput& input,
                                const DietTargets& targets) const;
  [[nodiscard]] DietOutput predict(const nn::Context& context, const DietInput& input) const;

  [[nodiscard]] int64_t bytes_per_token(int64_t element_size, int64_t features_per_token) const;

 private:
  struct Encoded {
    nn::Tensor means, bags;  // [utterances, ...]: what each of the two intent heads reads
    nn::Tensor intents;      // [utterances, intents]: probabilities
    nn::Tensor tokens;       // [tokens, width], for the entities' heads; undefined if there are no entities
  };
  [[nodiscard]] Encoded encode(const nn::Context& context, const DietInput& input) const;
  [[nodiscard]] ops::Crf crf() const { return {tag_head_.weight, tag_head_.bias, transitions_}; }

  DietConfig config_;
  const ops::Parameter& token_table_;
  const ops::Parameter& utterance_table_;
  nn::Linear window_;
  nn::SinusoidEmbedding positions_;
  ops::DropoutSite dropout_;
  std::vector<nn::Block> blocks_;
  nn::LayerNorm intent_norm_;
  nn::Head intent_head_, bag_head_;
  const ops::Parameter& intent_table_;
  nn::Block entity_block_;
  nn::LayerNorm entity_norm_;
  nn::Head tag_head_;
  const ops::Parameter& transitions_;
  std::vector<nn::Head> attribute_heads_;
};

}  // namespace headroom::models
