#include "models/seq2seq.h"

#include <cmath>

namespace headroom::models {
namespace {

nn::BlockSpec block_spec(const Seq2SeqConfig& config, bool causal) {
  const double glorot = std::sqrt(2.0 / static_cast<double>(config.width + config.hidden));
  return {.width = config.width,
          .heads = config.heads,
          .hidden = config.hidden,
          .activation = ops::Activation::relu,
          .causal = causal,
          .epsilon = config.epsilon,
          .dropout = config.dropout,
          .deviation = glorot,
          .branch_deviation = glorot,
          .attention_dropout = config.attention_dropout,
          .hidden_dropout = config.hidden_dropout};
}

const ops::Parameter& add_table(ops::Parameters& parameters, const std::string& name, int64_t rows,
                                int64_t width) {
  return parameters.add(
      {.name = name + ".weight", .shape = {rows, width}, .deviation = 1 / std::sqrt(width), .decays = true});
}

}  // namespace

Seq2Seq::Seq2Seq(ops::Parameters& parameters, const Seq2SeqConfig& config)
    : config_(config),
      source_embedding_(parameters,
                        add_table(parameters, config.shared_embeddings ? "embedding" : "source_embedding",
                                  config.source_vocabulary, config.width),
                        config.dropout),
      target_embedding_(parameters, target_table(parameters, "target_embedding"), config.dropout),
      output_weight_(target_table(parameters, "output")),
      output_bias_(parameters.add({.name = "output.bias", .shape = {config.target_vocabulary}})),
      encoder_norm_(parameters, "encoder.ln_f", config.width, config.epsilon),
      decoder_norm_(parameters, "decoder.ln_f", config.width, config.epsilon) {
  for (int64_t i = 0; i < config.encoder_layers; ++i)
    encoder_.emplace_back(parameters, "encoder." + std::to_string(i), block_spec(config, false));
  for (int64_t i = 0; i < config.decoder_layers; ++i)
    decoder_.emplace_back(parameters, "decoder." + std::to_string(i), block_spec(config, true));
}

const ops::Parameter& Seq2Seq::target_table(ops::Parameters& parameters, const std::string& name) const {
  if (config_.shared_embeddings) return source_embedding_.tokens();
  return add_table(parameters, name, config_.target_vocabulary, config_.width);
}

ops::Tensors Seq2Seq::encode(const Context& context, const Sentences& source) const {
  nn::Stream x = source_embedding_(context, source.ids, source.packing);  // [source tokens, width]
  for (const nn::Block& block : encoder_) block(context, x, source.packing);
  const Tensor encoded = encoder_norm_(context, x);
  ops::Tensors memory;
  for (const nn::DecoderBlock& block : decoder_) memory.push_back(block.remember(context, encoded));
  return memory;
}

Tensor Seq2Seq::loss(const Context& context, const Sentences& source, const Sentences& target,
                     const Tensor& labels, double smoothing) const {
  const ops::Tensors memory = encode(context, source);
  nn::Stream y = target_embedding_(context, target.ids, target.packing);  // [target tokens, width]
  for (size_t i = 0; i < decoder_.size(); ++i)
    decoder_[i](context, y, target.packing, {memory[i], target.packing, source.packing});
  // The op spreads its share over the gold token too.
  const auto classes = static_cast<double>(config_.target_vocabulary);
  return ops::linear_cross_entropy(context, decoder_norm_(context, y), output_weight_, output_bias_, labels,
                                   smoothing * classes / (classes - 1));
}

Tensor Seq2Seq::make_cache(int64_t rows) const {
  return output_weight_.copy.new_empty({config_.decoder_layers, rows, 2 * config_.width});
}

Tensor Seq2Seq::next_logits(const Context& context, const nn::DecoderStep& step, const ops::Tensors& memory,
                            const Tensor& cache) const {
  nn::Stream y = target_embedding_(context, step.ids, step.tokens);  // [hypotheses, width]
  for (int64_t i = 0; i < config_.decoder_layers; ++i) {
    const nn::LayerCache layer{cache[i], step.histories, step.new_rows};
    decoder_[i](context, y, step.tokens, {memory[i], step.beams, step.sources}, &layer);
  }
  return ops::logits(context, decoder_norm_(context, y), output_weight_, output_bias_);
}

bool Seq2Seq::is_frozen(const std::string& parameter) const {
  if (parameter.starts_with("encoder.ln_f.")) return config_.frozen >= config_.encoder_layers;
  if (parameter.starts_with("decoder.ln_f.") || parameter.starts_with("output.")) return false;
  if (parameter.ends_with("embedding.weight")) return config_.frozen > 0;
  const int64_t before = parameter.starts_with("decoder.") ? config_.encoder_layers : 0;
  return before + std::stoi(parameter.substr(parameter.find('.') + 1)) < config_.frozen;
}

int64_t Seq2Seq::kept_per_token(int64_t element_size, nn::Recompute recompute) const {
  const nn::BlockSpec spec = block_spec(config_, false);
  const int64_t encoder = std::max<int64_t>(0, config_.encoder_layers - config_.frozen);
  const int64_t decoder =
      std::min(config_.decoder_layers, config_.encoder_layers + config_.decoder_layers - config_.frozen);
  // Besides: each side's last sum and its norm's output, a gradient, and the frozen layers' memory.
  return encoder * nn::Block::bytes_per_token(spec, element_size, recompute) +
         decoder * nn::DecoderBlock::bytes_per_token(spec, element_size, recompute) +
         (8 + element_size * (3 + 2 * (config_.decoder_layers - decoder))) * config_.width;
}

int64_t Seq2Seq::working_per_token(int64_t element_size) const {
  return nn::Block::bytes_per_token(block_spec(config_, false), element_size);
}

}  // namespace headroom::models
