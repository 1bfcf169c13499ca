#include "models/vit.h"

#include <cmath>

#include "ops/soft_cross_entropy.h"

namespace headroom::models {
namespace {

using nn::Context;
using nn::Tensor;

constexpr double deviation = 0.02;

nn::BlockSpec block_spec(const VitConfig& config) {
  return {.width = config.width,
          .heads = config.heads,
          .hidden = config.hidden,
          .activation = config.activation,
          .causal = false,
          .epsilon = config.epsilon,
          .dropout = config.dropout,
          .deviation = deviation,
          .branch_deviation = deviation};
}

// Stochastic depth: an image's whole branch is dropped, or scaled up to make good the others.
void scale_branch(nn::Stream& x, const Tensor& scales, int64_t branch) {
  if (!scales.defined()) return;
  x.branch = x.branch.view({scales.size(1), -1}).mul(scales[branch].unsqueeze(1)).view_as(x.branch);
}

}  // namespace

Vit::Vit(ops::Parameters& parameters, const VitConfig& config)
    : config_(config),
      projection_(parameters.add({.name = "embed.projection",
                                  .shape = {config.width, config.patch_values()},
                                  .deviation = 1 / std::sqrt(config.patch_values()),
                                  .decays = true})),
      kinds_(parameters.add({.name = "embed.kinds", .shape = {2, config.width}, .deviation = deviation})),
      positions_(parameters.add(
          {.name = "embed.positions", .shape = {config.tokens(), config.width}, .deviation = deviation})),
      final_norm_(parameters, "ln_f", config.width, config.epsilon),
      head_(parameters, "head", config.width, config.classes, /*deviation=*/0) {
  for (int64_t i = 0; i < config.layers; ++i)
    blocks_.emplace_back(parameters, "h." + std::to_string(i), block_spec(config));
}

nn::Stream Vit::embed(const Context& context, const VitInput& input) const {
  const Tensor places = input.packing.places.slice(0, 0, config_.tokens());
  const Tensor constant = ops::embedding(context, {places.clamp_max(1), places, kinds_, positions_, 1});
  return {.sum = constant.expand({input.packing.count(), -1, -1}).reshape({-1, config_.width}),
          .branch = ops::linear(context, input.patches, projection_, {})};
}

Tensor Vit::features(const Context& context, const VitInput& input) const {
  Context frozen = context;
  frozen.training = false;
  nn::Stream x = embed(config_.frozen > 0 ? frozen : context, input);  // [tokens, width]
  for (int64_t i = 0; i < config_.layers; ++i) {
    const Context& pass = i < config_.frozen ? frozen : context;
    const Tensor scales = pass.training ? input.branch_scales : Tensor();
    const bool last = i + 1 == config_.layers;  // whose output for the patches nothing would read
    if (last) {
      blocks_[i].attend_first(pass, x, input.packing, input.class_tokens);
    } else {
      blocks_[i].attend(pass, x, input.packing);
    }
    scale_branch(x, scales, 2 * i);
    blocks_[i].feed_forward(pass, x, last ? input.class_tokens : input.packing);
    scale_branch(x, scales, 2 * i + 1);
  }
  return final_norm_(context, x);  // [images, width]
}

Tensor Vit::loss(const Context& context, const VitInput& input, const Tensor& targets) const {
  return ops::soft_cross_entropy(context, features(context, input), head_.weight, head_.bias, targets);
}

Tensor Vit::logits(const Context& context, const VitInput& input) const {
  return ops::logits(context, features(context, input), head_.weight, head_.bias);
}

int64_t Vit::depth_below_head(const std::string& parameter) const {
  if (parameter.starts_with("h.")) return config_.layers - std::stoi(parameter.substr(2));
  return parameter.starts_with("embed.") ? config_.layers + 1 : 0;
}

int64_t Vit::kept_per_token(int64_t element_size, nn::Recompute recompute) const {
  const int64_t block = nn::Block::bytes_per_token(block_spec(config_), element_size, recompute);
  // Of a patch, the last block keeps only the sum, its norm, the key and the value.
  const int64_t last = (4 + element_size * (recompute == nn::Recompute::none ? 3 : 2)) * config_.width;
  return std::max<int64_t>(0, (config_.layers - config_.frozen - 1) * block + last) +
         element_size * config_.patch_values();
}

int64_t Vit::working_per_token(int64_t element_size) const {
  // The pixels pass through fp32 before any block runs.
  return std::max(nn::Block::bytes_per_token(block_spec(config_), element_size), 8 * config_.patch_values());
}

}  // namespace headroom::models
