#pragma once

#include "nn/branches.h"

namespace headroom::nn {

// A Block that also attends to a source, between its two branches.
class DecoderBlock {
 public:
  DecoderBlock(Parameters& parameters, const std::string& name, const BlockSpec& spec);

  // This layer's Memory::rows, from the encoder's output.
  [[nodiscard]] Tensor remember(const Context& context, const Tensor& encoded) const {
    return cross_.kv(context, encoded);
  }

  void operator()(const Context& context, Stream& x, const Packing& packing, const Memory& memory,
                  const LayerCache* cache = nullptr) const;

  // What a training pass keeps for a token of each side.
  static int64_t bytes_per_token(const BlockSpec& spec, int64_t element_size, Recompute recompute = {});

 private:
  LayerNorm attention_norm_;
  SelfAttention attention_;
  LayerNorm cross_norm_;
  CrossAttention cross_;
  LayerNorm mlp_norm_;
  Mlp mlp_;
  ops::DropoutSite attention_dropout_, cross_dropout_, mlp_dropout_;
};

}  // namespace headroom::nn
