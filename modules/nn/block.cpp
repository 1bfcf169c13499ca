#include "nn/block.h"

namespace headroom::nn {

Block::Block(Parameters& parameters, const std::string& name, const BlockSpec& spec)
    : attention_norm_(parameters, name + ".ln_1", spec.width, spec.epsilon),
      attention_(parameters, name + ".attn", spec),
      mlp_norm_(parameters, name + ".ln_2", spec.width, spec.epsilon),
      mlp_(parameters, name + ".mlp", spec),
      attention_dropout_{parameters.add_dropout_site(), spec.dropout},
      mlp_dropout_{parameters.add_dropout_site(), spec.dropout} {}

void Block::operator()(const Context& context, Stream& x, const Packing& packing,
                       const LayerCache* cache) const {
  attend(context, x, packing, cache);
  feed_forward(context, x, packing);
}

void Block::attend(const Context& context, Stream& x, const Packing& packing, const LayerCache* cache) const {
  x.add(attention_(context, attention_norm_(context, x), packing, cache),
        attention_dropout_.in(context, packing));
}

void Block::feed_forward(const Context& context, Stream& x, const Packing& packing) const {
  x.add(mlp_(context, mlp_norm_(context, x), packing), mlp_dropout_.in(context, packing));
}

int64_t Block::bytes_per_token(const BlockSpec& spec, int64_t element_size) {
  // In fp32, two sums, their statistics and each head's log-sum-exp. Then both norms' outputs, qkv,
  // attention's output, and the MLP before and after its activation.
  return 4 * (2 * spec.width + 4 + spec.heads) + element_size * (6 * spec.width + 2 * spec.hidden);
}

}  // namespace headroom::nn
