#include "models/gpt2.h"

#include <cmath>

namespace headroom::models {
namespace {

constexpr double deviation = 0.02;

nn::BlockSpec block_spec(const Gpt2Config& config) {
  return {.width = config.width,
          .heads = config.heads,
          .hidden = config.hidden,
          .activation = config.activation,
          .causal = true,
          .epsilon = config.epsilon,
          .dropout = config.dropout,
          .deviation = deviation,
          .branch_deviation = deviation / std::sqrt(2.0 * static_cast<double>(config.layers))};
}

}  // namespace

Gpt2::Gpt2(ops::Parameters& parameters, const Gpt2Config& config)
    : config_(config),
      tokens_(parameters.add({.name = "wte.weight",
                              .shape = {config.vocabulary, config.width},
                              .deviation = deviation,
                              .decays = true})),
      positions_(parameters.add({.name = "wpe.weight",
                                 .shape = {config.positions, config.width},
                                 .deviation = deviation / 2,
                                 .decays = true})),
      dropout_{parameters.add_dropout_site(), config.dropout},
      final_norm_(parameters, "ln_f", config.width, config.epsilon) {
  for (int64_t i = 0; i < config.layers; ++i)
    blocks_.emplace_back(parameters, "h." + std::to_string(i), block_spec(config));
}

nn::Stream Gpt2::embed(const Context& context, const Tensor& ids, const Packing& packing) const {
  return {
      ops::embedding(context, {ids, packing.places, tokens_, positions_, 1, dropout_.in(context, packing)})};
}

Tensor Gpt2::loss(const Context& context, const Tensor& ids, const Tensor& targets,
                  const Packing& packing) const {
  nn::Stream x = embed(context, ids, packing);  // [tokens, width]
  for (const nn::Block& block : blocks_) block(context, x, packing);
  return ops::linear_cross_entropy(context, final_norm_(context, x), tokens_, {}, targets);
}

nn::KvCache Gpt2::make_cache() const {
  return {tokens_.copy.new_empty({config_.layers, config_.positions, 2 * config_.width}).unbind()};
}

Tensor Gpt2::next_logits(const Context& context, std::span<const int32_t> ids, nn::KvCache& cache) const {
  const at::Device device = tokens_.value.device();
  const Packing fresh = Packing::of({{{.length = std::ssize(ids), .first_place = cache.length}}}).to(device);
  cache.length += std::ssize(ids);
  const Packing all = Packing::of({{{.length = cache.length}}}).to(device);

  nn::Stream x = embed(context, ops::send(ops::int_tensor(ids), device), fresh);
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const nn::LayerCache layer{cache.layers[i].slice(0, 0, cache.length), all};
    blocks_[i](context, x, fresh, &layer);
  }
  return ops::logits(context, final_norm_(context, x).slice(0, -1), tokens_)[0];
}

bool Gpt2::is_frozen(const std::string& parameter) const {
  if (parameter.starts_with("h.")) return std::stoi(parameter.substr(2)) < config_.frozen;
  return config_.frozen > 0 && !parameter.starts_with("ln_f.");
}

int64_t Gpt2::kept_per_token(int64_t element_size, nn::Recompute recompute) const {
  // After the blocks: the last sum, its norm's output and that one's gradient.
  return (config_.layers - config_.frozen) *
             nn::Block::bytes_per_token(block_spec(config_), element_size, recompute) +
         (4 + 2 * element_size) * config_.width;
}

int64_t Gpt2::working_per_token(int64_t element_size) const {
  return nn::Block::bytes_per_token(block_spec(config_), element_size);
}

}  // namespace headroom::models
