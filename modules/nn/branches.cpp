#include "nn/branches.h"

namespace headroom::nn {

SelfAttention::SelfAttention(Parameters& parameters, const std::string& name, const BlockSpec& block)
    : spec(block),
      qkv(parameters, name + ".c_attn", spec.width, 3 * spec.width, spec.deviation),
      out(parameters, name + ".c_proj", spec.width, spec.width, spec.branch_deviation) {}

Tensor SelfAttention::operator()(const Context& context, const Tensor& x, const Packing& packing,
                                 const LayerCache* cache) const {
  const ops::AttentionSpec attention{.heads = spec.heads, .causal = spec.causal};
  const Tensor all = qkv(context, x);  // [tokens, 3 width]
  if (cache == nullptr) return out(context, ops::self_attention(context, all, packing, attention));

  cache->rows.slice(0, -packing.rows()).copy_(all.slice(1, spec.width));
  const Tensor q = all.slice(1, 0, spec.width);
  return out(context, ops::cross_attention(context, q, cache->rows, packing, cache->packing, attention));
}

Mlp::Mlp(Parameters& parameters, const std::string& name, const BlockSpec& block)
    : activation(block.activation),
      in(parameters, name + ".c_fc", block.width, block.hidden, block.deviation),
      out(parameters, name + ".c_proj", block.hidden, block.width, block.branch_deviation) {}

Tensor Mlp::operator()(const Context& context, const Tensor& x) const {
  const Tensor hidden = ops::linear(context, x, in.weight, {});  // [tokens, hidden]
  return out(context, ops::bias_activation(context, hidden, in.bias, activation));
}

}  // namespace headroom::nn
