#pragma once

#include <vector>

#include "nn/block.h"
#include "nn/decoder_block.h"
#include "nn/decoder_step.h"
#include "nn/sinusoid_embedding.h"

namespace headroom::models {

using nn::Context;
using nn::Packing;
using nn::Tensor;

// The defaults are the base model's.
struct Seq2SeqConfig {
  int64_t source_vocabulary = 0;  // rows, with the unknown token's
  int64_t target_vocabulary = 0;
  int64_t encoder_layers = 6;
  int64_t decoder_layers = 6;
  int64_t width = 512;
  int64_t heads = 8;
  int64_t hidden = 2048;
  bool shared_embeddings = false;  // one matrix serves both inputs and the output
  double epsilon = 1e-3;           // of the layer norms
  double dropout = 0;              // of the inputs and of each branch
  double attention_dropout = 0;
  double hidden_dropout = 0;  // after the ReLU
  // How many layers learn nothing, counting the encoder's and then the decoder's. The embeddings go with
  // them.
  int64_t frozen = 0;
};

// One side of a batch of sentence pairs.
struct Sentences {
  Tensor ids;
  Packing packing;
};

// Vaswani et al. 2017, normalising before each branch as OpenNMT-tf does. Its parameters, where a matrix is
// [outputs, inputs] and each NAME stands for NAME.weight and NAME.bias:
//
//   source_embedding.weight, target_embedding.weight, output.weight: if shared, only embedding.weight
//   output.bias, encoder.ln_f, decoder.ln_f
//   {encoder,decoder}.N.{ln_1, attn.c_attn (queries, keys, values), attn.c_proj, ln_2, mlp.c_fc, mlp.c_proj}
//   decoder.N.{ln_cross, cross.q_attn, cross.c_attn (keys, values), cross.c_proj}
class Seq2Seq {
 public:
  Seq2Seq(ops::Parameters& parameters, const Seq2SeqConfig& config);

  // Summed over `labels`, which are the tokens that follow `target`'s. The gold token gets 1 - smoothing, and
  // the others share the rest.
  [[nodiscard]] Tensor loss(const Context& context, const Sentences& source, const Sentences& target,
                            const Tensor& labels, double smoothing) const;

  // Each decoder layer's keys and values of the source: [source tokens, 2 width].
  [[nodiscard]] ops::Tensors encode(const Context& context, const Sentences& source) const;
  // Room for the keys and values of this many target tokens: [layers, rows, 2 width].
  [[nodiscard]] Tensor make_cache(int64_t rows) const;
  // Reads one more token of each hypothesis, and returns the logits of the next: [hypotheses, vocabulary].
  [[nodiscard]] Tensor next_logits(const Context& context, const nn::DecoderStep& step,
                                   const ops::Tensors& memory, const Tensor& cache) const;

  [[nodiscard]] const Seq2SeqConfig& config() const { return config_; }
  // Whether config().frozen leaves this parameter as it is.
  [[nodiscard]] bool is_frozen(const std::string& parameter) const;
  // What a training pass keeps of a token on each side for the backward pass, and what it needs beside that
  // while it runs.
  [[nodiscard]] int64_t kept_per_token(int64_t element_size, nn::Recompute recompute) const;
  [[nodiscard]] int64_t working_per_token(int64_t element_size) const;

 private:
  const ops::Parameter& target_table(ops::Parameters& parameters, const std::string& name) const;

  Seq2SeqConfig config_;
  nn::SinusoidEmbedding source_embedding_, target_embedding_;
  const ops::Parameter& output_weight_;
  const ops::Parameter& output_bias_;
  std::vector<nn::Block> encoder_;
  std::vector<nn::DecoderBlock> decoder_;
  nn::LayerNorm encoder_norm_, decoder_norm_;
};

}  // namespace headroom::models
