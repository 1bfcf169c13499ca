#include "nn/branches.h"

#include "runtime/error.h"

namespace headroom::nn {

SelfAttention::SelfAttention(Parameters& parameters, const std::string& name, const BlockSpec& block)
    : spec(block),
      qkv(parameters, name + ".c_attn", spec.width, 3 * spec.width, spec.deviation),
      out(parameters, name + ".c_proj", spec.width, spec.width, spec.branch_deviation),
      dropout{parameters.add_dropout_site(), spec.attention_dropout} {
  if (spec.width % spec.heads != 0)
    throw BadInput("a width of {} cannot be divided among {} heads", spec.width, spec.heads);
}

Tensor SelfAttention::operator()(const Context& context, const Tensor& x, const Packing& packing,
                                 const LayerCache* cache) const {
  const ops::AttentionSpec attention{spec.heads, spec.causal, dropout.in(context, packing)};
  const Tensor all = qkv(context, x);  // [tokens, 3 width]
  if (cache == nullptr) {
    const Tensor result = out(context, ops::self_attention(context, all, packing, attention));
    return ops::forget(context, Recompute::all, all, result,
                       [this, x](const Context& again) { return qkv(again, x); });
  }

  const Tensor kv = all.slice(1, spec.width);
  if (cache->new_rows.defined()) {
    cache->rows.index_copy_(0, cache->new_rows, kv);
  } else {
    cache->rows.slice(0, -packing.rows()).copy_(kv);
  }
  const Tensor q = all.slice(1, 0, spec.width);
  return out(context, ops::cross_attention(context, q, cache->rows, packing, cache->packing, attention));
}

Tensor SelfAttention::of_first(const Context& context, const Tensor& x, const Packing& packing,
                               const Packing& firsts) const {
  const Tensor q = ops::linear_part(context, first_rows(x, firsts), qkv.weight, qkv.bias, 0, spec.width);
  const Tensor kv = ops::linear_part(context, x, qkv.weight, qkv.bias, spec.width, 3 * spec.width);
  return out(context, ops::cross_attention(context, q, kv, firsts, packing,
                                           {spec.heads, false, dropout.in(context, firsts)}));
}

CrossAttention::CrossAttention(Parameters& parameters, const std::string& name, const BlockSpec& block)
    : heads(block.heads),
      q(parameters, name + ".q_attn", block.width, block.width, block.deviation),
      kv(parameters, name + ".c_attn", block.width, 2 * block.width, block.deviation),
      out(parameters, name + ".c_proj", block.width, block.width, block.branch_deviation),
      dropout{parameters.add_dropout_site(), block.attention_dropout} {}

Tensor CrossAttention::operator()(const Context& context, const Tensor& x, const Memory& memory) const {
  const ops::AttentionSpec attention{heads, false, dropout.in(context, memory.readers)};
  const auto project = [this, x](const Context& pass) { return q(pass, x); };
  const Tensor queries = project(context);
  const Tensor attended =
      ops::cross_attention(context, queries, memory.rows, memory.readers, memory.sources, attention);
  return ops::forget(context, Recompute::all, queries, out(context, attended), project);
}

Mlp::Mlp(Parameters& parameters, const std::string& name, const BlockSpec& block)
    : activation(block.activation),
      in(parameters, name + ".c_fc", block.width, block.hidden, block.deviation),
      out(parameters, name + ".c_proj", block.hidden, block.width, block.branch_deviation),
      dropout{parameters.add_dropout_site(), block.hidden_dropout} {}

Tensor Mlp::operator()(const Context& context, const Tensor& x, const Packing& packing) const {
  const auto widen = [this, x](const Context& pass) { return ops::linear(pass, x, in.weight, {}); };
  const Tensor hidden = widen(context);  // [tokens, hidden]
  const auto activate = [this, hidden, mask = dropout.in(context, packing)](const Context& pass) {
    return ops::bias_activation(pass, hidden, in.bias, activation, mask);
  };
  const Tensor active = activate(context);
  const Tensor result = ops::forget(context, Recompute::cheap, active, out(context, active), activate);
  return ops::forget(context, Recompute::mlp, hidden, result, widen);
}

}  // namespace headroom::nn
