#include "nn/block.h"

namespace headroom::nn {

Block::Block(Parameters& parameters, const std::string& name, const BlockSpec& spec)
    : spec_(spec),
      attention_norm_(parameters, name + ".ln_1", spec.width, spec.epsilon),
      qkv_(parameters, name + ".attn.c_attn", spec.width, 3 * spec.width, spec.deviation),
      attention_out_(parameters, name + ".attn.c_proj", spec.width, spec.width, spec.branch_deviation),
      mlp_norm_(parameters, name + ".ln_2", spec.width, spec.epsilon),
      mlp_in_(parameters, name + ".mlp.c_fc", spec.width, spec.hidden, spec.deviation),
      mlp_out_(parameters, name + ".mlp.c_proj", spec.hidden, spec.width, spec.branch_deviation),
      attention_dropout_{parameters.add_dropout_site(), spec.dropout},
      mlp_dropout_{parameters.add_dropout_site(), spec.dropout} {}

void Block::operator()(const Context& context, Stream& x, const Packing& packing,
                       const LayerCache* cache) const {
  x.add(attention(context, attention_norm_(context, x), packing, cache),
        attention_dropout_.in(context, packing));
  x.add(mlp(context, mlp_norm_(context, x)), mlp_dropout_.in(context, packing));
}

Tensor Block::attention(const Context& context, const Tensor& x, const Packing& packing,
                        const LayerCache* cache) const {
  const ops::AttentionSpec spec{.heads = spec_.heads, .causal = spec_.causal};
  const Tensor qkv = qkv_(context, x);  // [tokens, 3 width]
  if (cache == nullptr) return attention_out_(context, ops::self_attention(context, qkv, packing, spec));

  cache->rows.slice(0, -packing.rows()).copy_(qkv.slice(1, spec_.width));
  const Tensor q = qkv.slice(1, 0, spec_.width);
  return attention_out_(context,
                        ops::cross_attention(context, q, cache->rows, packing, cache->packing, spec));
}

Tensor Block::mlp(const Context& context, const Tensor& x) const {
  const Tensor hidden = ops::linear(context, x, mlp_in_.weight, {});  // [tokens, hidden]
  return mlp_out_(context, ops::bias_activation(context, hidden, mlp_in_.bias, spec_.activation));
}

int64_t Block::bytes_per_token(const BlockSpec& spec, int64_t element_size) {
  // In fp32, two sums, their statistics and each head's log-sum-exp. Then both norms' outputs, qkv,
  // attention's output, and the MLP before and after its activation.
  return 4 * (2 * spec.width + 4 + spec.heads) + element_size * (6 * spec.width + 2 * spec.hidden);
}

}  // namespace headroom::nn
