#pragma once

#include "nn/branches.h"

namespace headroom::nn {

// A Transformer layer that normalises before each branch.
class Block {
 public:
  Block(Parameters& parameters, const std::string& name, const BlockSpec& spec);

  void operator()(const Context& context, Stream& x, const Packing& packing,
                  const LayerCache* cache = nullptr) const;

  // The two halves, for a model that changes the stream between them.
  void attend(const Context& context, Stream& x, const Packing& packing,
              const LayerCache* cache = nullptr) const;
  // Leaves in the stream only each sequence's first token.
  void attend_first(const Context& context, Stream& x, const Packing& packing, const Packing& firsts) const;
  void feed_forward(const Context& context, Stream& x, const Packing& packing) const;

  // What a training pass keeps for each token.
  static int64_t bytes_per_token(const BlockSpec& spec, int64_t element_size, Recompute recompute = {});

 private:
  LayerNorm attention_norm_;
  SelfAttention attention_;
  LayerNorm mlp_norm_;
  Mlp mlp_;
  ops::DropoutSite attention_dropout_, mlp_dropout_;
};

}  // namespace headroom::nn
