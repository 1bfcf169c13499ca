#pragma once

#include "nn/layers.h"

namespace headroom::nn {

struct BlockSpec {
  int64_t width;
  int64_t heads;
  int64_t hidden;  // the MLP's width
  ops::Activation activation;
  bool causal;
  double epsilon;
  double dropout;           // of each branch
  double deviation;         // of the initial weights
  double branch_deviation;  // of those that write to the residual stream
};

// One layer's keys and values for one sequence, while decoding. The new tokens are its last rows.
struct LayerCache {
  Tensor rows;  // [tokens, 2 width]
  const Packing& packing;
};

// A Transformer layer that normalises before each branch.
class Block {
 public:
  Block(Parameters& parameters, const std::string& name, const BlockSpec& spec);

  void operator()(const Context& context, Stream& x, const Packing& packing,
                  const LayerCache* cache = nullptr) const;

  // What a training pass keeps for each token.
  static int64_t bytes_per_token(const BlockSpec& spec, int64_t element_size);

 private:
  [[nodiscard]] Tensor attention(const Context& context, const Tensor& x, const Packing& packing,
                                 const LayerCache* cache) const;
  [[nodiscard]] Tensor mlp(const Context& context, const Tensor& x) const;

  BlockSpec spec_;
  LayerNorm attention_norm_;
  Linear qkv_, attention_out_;
  LayerNorm mlp_norm_;
  Linear mlp_in_, mlp_out_;
  ops::DropoutSite attention_dropout_, mlp_dropout_;
};

}  // namespace headroom::nn
