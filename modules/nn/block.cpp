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
  attention_norm_.add_branch(context, x, attention_dropout_.in(context, packing), [&](const Tensor& normed) {
    return attention_(context, normed, packing, cache);
  });
}

void Block::attend_first(const Context& context, Stream& x, const Packing& packing,
                         const Packing& firsts) const {
  attention_norm_.add_branch(context, x, attention_dropout_.in(context, firsts), [&](const Tensor& normed) {
    return attention_.of_first(context, normed, packing, firsts);
  });
  x.sum = first_rows(x.sum, firsts);
}

void Block::feed_forward(const Context& context, Stream& x, const Packing& packing) const {
  mlp_norm_.add_branch(context, x, mlp_dropout_.in(context, packing),
                       [&](const Tensor& normed) { return mlp_(context, normed, packing); });
}

int64_t Block::bytes_per_token(const BlockSpec& spec, int64_t element_size, Recompute recompute) {
  int64_t elements = spec.width;                                               // attention's output
  if (recompute < Recompute::all) elements += 3 * spec.width;                  // qkv
  if (recompute < Recompute::mlp) elements += spec.hidden;                     // the activation's input
  if (recompute < Recompute::cheap) elements += 2 * spec.width + spec.hidden;  // its output, and the norms'
  // In fp32, two sums, their statistics and each head's log-sum-exp.
  return 4 * (2 * spec.width + 4 + spec.heads) + element_size * elements;
}

}  // namespace headroom::nn
