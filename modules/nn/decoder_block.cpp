#include "nn/decoder_block.h"

#include "nn/block.h"

namespace headroom::nn {

DecoderBlock::DecoderBlock(Parameters& parameters, const std::string& name, const BlockSpec& spec)
    : attention_norm_(parameters, name + ".ln_1", spec.width, spec.epsilon),
      attention_(parameters, name + ".attn", spec),
      cross_norm_(parameters, name + ".ln_cross", spec.width, spec.epsilon),
      cross_(parameters, name + ".cross", spec),
      mlp_norm_(parameters, name + ".ln_2", spec.width, spec.epsilon),
      mlp_(parameters, name + ".mlp", spec),
      attention_dropout_{parameters.add_dropout_site(), spec.dropout},
      cross_dropout_{parameters.add_dropout_site(), spec.dropout},
      mlp_dropout_{parameters.add_dropout_site(), spec.dropout} {}

void DecoderBlock::operator()(const Context& context, Stream& x, const Packing& packing, const Memory& memory,
                              const LayerCache* cache) const {
  attention_norm_.add_branch(context, x, attention_dropout_.in(context, packing), [&](const Tensor& normed) {
    return attention_(context, normed, packing, cache);
  });
  cross_norm_.add_branch(context, x, cross_dropout_.in(context, packing),
                         [&](const Tensor& normed) { return cross_(context, normed, memory); });
  mlp_norm_.add_branch(context, x, mlp_dropout_.in(context, packing),
                       [&](const Tensor& normed) { return mlp_(context, normed, packing); });
}

int64_t DecoderBlock::bytes_per_token(const BlockSpec& spec, int64_t element_size, Recompute recompute) {
  int64_t elements = 3 * spec.width;                         // the source's k and v, and attention's output
  if (recompute < Recompute::all) elements += spec.width;    // q
  if (recompute < Recompute::cheap) elements += spec.width;  // the norm's output
  // One more sum, with its statistics and log-sum-exps.
  return Block::bytes_per_token(spec, element_size, recompute) + 4 * (spec.width + 2 + spec.heads) +
         element_size * elements;
}

}  // namespace headroom::nn
