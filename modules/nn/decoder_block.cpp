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
  x.add(attention_(context, attention_norm_(context, x), packing, cache),
        attention_dropout_.in(context, packing));
  x.add(cross_(context, cross_norm_(context, x), memory), cross_dropout_.in(context, packing));
  x.add(mlp_(context, mlp_norm_(context, x), packing), mlp_dropout_.in(context, packing));
}

int64_t DecoderBlock::bytes_per_token(const BlockSpec& spec, int64_t element_size) {
  // One more sum, with its statistics and log-sum-exps; its norm's output, q, k, v and attention's output.
  return Block::bytes_per_token(spec, element_size) + 4 * (spec.width + 2 + spec.heads) +
         element_size * 5 * spec.width;
}

}  // namespace headroom::nn
