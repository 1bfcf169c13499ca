#pragma once

// The two kinds of branch that a Transformer layer adds to the residual stream.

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

struct SelfAttention {
  SelfAttention(Parameters& parameters, const std::string& name, const BlockSpec& block);
  Tensor operator()(const Context& context, const Tensor& x, const Packing& packing,
                    const LayerCache* cache = nullptr) const;

  BlockSpec spec;
  Linear qkv, out;
};

struct Mlp {
  Mlp(Parameters& parameters, const std::string& name, const BlockSpec& block);
  Tensor operator()(const Context& context, const Tensor& x) const;

  ops::Activation activation;
  Linear in, out;
};

}  // namespace headroom::nn
