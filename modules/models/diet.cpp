#include "models/diet.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/segment_reduce.h>

#include <cmath>

namespace headroom::models {
namespace {

using nn::Context;
using nn::Tensor;

constexpr int64_t token_width = 128, bag_width = 64;
constexpr double smoothing = 0.1;

nn::BlockSpec block_spec(const DietConfig& config) {
  return {.width = config.width,
          .heads = config.heads,
          .hidden = 2 * config.width,
          .activation = ops::Activation::gelu_tanh,
          .causal = false,
          .epsilon = 1e-6,
          .dropout = config.dropout,
          .deviation = 0.04,
          .branch_deviation = 0.02,
          .attention_dropout = config.dropout / 2,
          .hidden_dropout = config.dropout / 2};
}

const ops::Parameter& add_table(ops::Parameters& parameters, const char* name, int64_t rows, int64_t width,
                                double deviation) {
  return parameters.add({.name = name, .shape = {rows, width}, .deviation = deviation, .decays = true});
}

// Each row between the one before and the one after; zeros at an utterance's ends.
Tensor with_neighbours(const Tensor& x, const nn::Packing& packing) {
  const Tensor follows = packing.places.gt(0).to(x.scalar_type()).unsqueeze(1);
  return at::cat({x.roll(1, 0).mul(follows), x, x.mul(follows).roll(-1, 0)}, 1);
}

Tensor utterance_means(const Tensor& x, const nn::Packing& packing) {
  // The check that `unsafe` skips would wait for the device.
  return at::segment_reduce(x.to(ops::master_type(x.scalar_type())), "mean", {}, {}, packing.offsets, 0,
                            /*unsafe=*/true)
      .to(x.scalar_type());
}

// With no gradient.
Tensor logits(const Context& context, const nn::Head& head, const Tensor& x) {
  return ops::logits(context, x.detach(), head.weight, head.bias);
}

}  // namespace

Diet::Diet(ops::Parameters& parameters, const DietConfig& config)
    : config_(config),
      token_table_(add_table(parameters, "features.tokens", config.token_features, token_width, 0.1)),
      utterance_table_(add_table(parameters, "features.utterances", config.all_features, bag_width, 0)),
      window_(parameters, "window", 3 * token_width, config.width, 2 / std::sqrt(3 * token_width)),
      positions_(parameters, parameters.add({.name = "first_or_later", .shape = {2, config.width}}), 0),
      dropout_{parameters.add_dropout_site(), config.dropout},
      intent_norm_(parameters, "intent_norm", config.width, block_spec(config).epsilon),
      intent_head_(parameters, "intents.encoder", config.width, config.intents, 0.02),
      bag_head_(parameters, "intents.bag", bag_width, config.intents, 1 / std::sqrt(bag_width)),
      intent_table_(add_table(parameters, "intents.embedding", config.intents, config.width, 0.5)),
      entity_block_(parameters, "entity_block", block_spec(config)),
      entity_norm_(parameters, "entity_norm", config.width, block_spec(config).epsilon),
      tag_head_(parameters, "tags", config.width, config.tags, 0.02),
      transitions_(parameters.add({.name = "transitions", .shape = {config.tags, config.tags}})) {
  for (int64_t i = 0; i < config.layers; ++i)
    blocks_.emplace_back(parameters, "h." + std::to_string(i), block_spec(config));
  for (size_t i = 0; i < config.attributes.size(); ++i)
    attribute_heads_.emplace_back(parameters, "attributes." + std::to_string(i), config.width,
                                  config.attributes[i], 0.02);
}

Diet::Encoded Diet::encode(const Context& context, const DietInput& input) const {
  const nn::Packing& packing = input.packing;
  nn::Stream x = positions_(context, packing.places.clamp_max(1), packing);  // [tokens, width]
  x.add(window_(context, with_neighbours(ops::bag_sums(context, token_table_, input.tokens), packing)),
        dropout_.in(context, packing));
  for (const nn::Block& block : blocks_) block(context, x, packing);

  Encoded encoded{utterance_means(intent_norm_(context, x), packing),
                  ops::bag_sums(context, utterance_table_, input.utterances)};
  encoded.intents = logits(context, intent_head_, encoded.means)
                        .lerp(logits(context, bag_head_, encoded.bags), 0.5)
                        .softmax(1);
  if (config_.tags == 1) return encoded;

  const Tensor utterance = packing.places.eq(0).cumsum(0).sub_(1);  // of each token
  x.add(ops::mix_rows(context, encoded.intents.to(context.type), intent_table_).index_select(0, utterance),
        {});
  entity_block_(context, x, packing);
  encoded.tokens = entity_norm_(context, x);
  return encoded;
}

Tensor Diet::loss(const Context& context, const DietInput& input, const DietTargets& targets) const {
  const auto cross_entropy = [&](const nn::Head& head, const Tensor& x, const Tensor& labels, double spread) {
    return ops::linear_cross_entropy(context, x, head.weight, head.bias, labels,
                                     context.training ? spread : 0);
  };
  const Encoded x = encode(context, input);
  // The two learn apart, so that they make different mistakes.
  Tensor loss = cross_entropy(intent_head_, x.means, targets.intents, smoothing)
                    .add(cross_entropy(bag_head_, x.bags, targets.intents, smoothing));
  if (!x.tokens.defined()) return loss;
  for (size_t i = 0; i < attribute_heads_.size(); ++i) {
    if (config_.attributes[i] > 1)
      loss = loss.add(cross_entropy(attribute_heads_[i], x.tokens, targets.attributes[i], 0));
  }
  return loss.add(ops::crf_loss(context, x.tokens, crf(), input.packing, targets.tags));
}

DietOutput Diet::predict(const Context& context, const DietInput& input) const {
  const Encoded x = encode(context, input);
  DietOutput output{x.intents.cpu(), {.tags = std::vector<int32_t>(input.packing.rows())}};
  if (!x.tokens.defined()) return output;
  output.paths = ops::crf_decode(x.tokens, crf(), input.packing);
  for (const nn::Head& head : attribute_heads_)
    output.attributes.push_back(logits(context, head, x.tokens).softmax(1).cpu());
  return output;
}

int64_t Diet::bytes_per_token(int64_t element_size, int64_t features_per_token) const {
  // One block more stands for the gradients in flight. Each feature may have a row of gradient to itself.
  return (config_.layers + 2) * nn::Block::bytes_per_token(block_spec(config_), element_size) +
         8 * token_width * element_size + features_per_token * (4 * token_width + 64) +
         ops::crf_bytes_per_token(config_.tags, config_.width);
}

}  // namespace headroom::models
