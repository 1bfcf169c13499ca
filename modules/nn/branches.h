#pragma once

// The kinds of branch that a Transformer layer adds to the residual stream.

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
  double attention_dropout = 0;
  double hidden_dropout = 0;  // after the MLP's activation
};

// One layer's keys and values, while decoding.
struct LayerCache {
  Tensor rows;  // [tokens, 2 width]
  const Packing& packing;
  Tensor new_rows;  // where the new tokens go; undefined: they are the last rows
};

inline Tensor first_rows(const Tensor& x, const Packing& firsts) {
  return x.unflatten(0, {firsts.count(), -1}).select(1, 0).clone(at::MemoryFormat::Contiguous);
}

struct SelfAttention {
  SelfAttention(Parameters& parameters, const std::string& name, const BlockSpec& block);
  Tensor operator()(const Context& context, const Tensor& x, const Packing& packing,
                    const LayerCache* cache = nullptr) const;
  // Only the row of each sequence's first token. The sequences are of one length.
  Tensor of_first(const Context& context, const Tensor& x, const Packing& packing,
                  const Packing& firsts) const;

  BlockSpec spec;
  Linear qkv, out;
  ops::DropoutSite dropout;
};

// What one decoder layer attends to in the source.
struct Memory {
  Tensor rows;             // [source tokens, 2 width]: keys, then values
  const Packing& readers;  // the decoder's rows, by source sentence
  const Packing& sources;
};

struct CrossAttention {
  CrossAttention(Parameters& parameters, const std::string& name, const BlockSpec& block);
  Tensor operator()(const Context& context, const Tensor& x, const Memory& memory) const;

  int64_t heads;
  Linear q, kv, out;
  ops::DropoutSite dropout;
};

struct Mlp {
  Mlp(Parameters& parameters, const std::string& name, const BlockSpec& block);
  Tensor operator()(const Context& context, const Tensor& x, const Packing& packing) const;

  ops::Activation activation;
  Linear in, out;
  ops::DropoutSite dropout;
};

}  // namespace headroom::nn
