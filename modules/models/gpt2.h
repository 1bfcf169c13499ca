#pragma once

#include <span>
#include <vector>

#include "nn/block.h"
#include "nn/kv_cache.h"

namespace headroom::models {

using nn::Context;
using nn::Packing;
using nn::Tensor;

// The defaults are the 124M model's.
struct Gpt2Config {
  int64_t vocabulary = 50257;
  int64_t positions = 1024;
  int64_t width = 768;
  int64_t layers = 12;
  int64_t heads = 12;
  int64_t hidden = 3072;
  ops::Activation activation = ops::Activation::gelu_tanh;
  double epsilon = 1e-5;
  double dropout = 0;
  int64_t frozen = 0;  // how many blocks, from the first, learn nothing; the embeddings go with them
};

// Radford et al. 2019. The output layer is the token embedding.
class Gpt2 {
 public:
  Gpt2(ops::Parameters& parameters, const Gpt2Config& config);

  // Summed over the tokens.
  [[nodiscard]] Tensor loss(const Context& context, const Tensor& ids, const Tensor& targets,
                            const Packing& packing) const;

  [[nodiscard]] nn::KvCache make_cache() const;
  // Reads `ids` after the cached tokens, and returns the logits of the token that follows: [vocabulary].
  Tensor next_logits(const Context& context, std::span<const int32_t> ids, nn::KvCache& cache) const;

  [[nodiscard]] const Gpt2Config& config() const { return config_; }
  // Whether config().frozen leaves this parameter as it is.
  [[nodiscard]] bool is_frozen(const std::string& parameter) const;
  // What a training pass keeps of a token for the backward pass, and what it needs beside that while it runs.
  [[nodiscard]] int64_t kept_per_token(int64_t element_size, nn::Recompute recompute) const;
  [[nodiscard]] int64_t working_per_token(int64_t element_size) const;

 private:
  [[nodiscard]] nn::Stream embed(const Context& context, const Tensor& ids, const Packing& packing) const;

  Gpt2Config config_;
  const ops::Parameter& tokens_;
  const ops::Parameter& positions_;
  ops::DropoutSite dropout_;
  std::vector<nn::Block> blocks_;
  nn::LayerNorm final_norm_;
};

}  // namespace headroom::models
