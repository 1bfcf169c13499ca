#include <ATen/ops/_scaled_dot_product_cudnn_attention.h>
#include <ATen/ops/_scaled_dot_product_cudnn_attention_backward.h>

#include "ops/kernels.h"

namespace headroom::ops {
namespace {

// cuDNN takes no seed, and spends a second planning each new shape, so it is for training on even batches.
bool suits_cudnn(const AttentionCall& c) {
  const int64_t length = c.queries.longest;
  return c.trains && c.q.element_size() == 2 && !c.dropout.keys.defined() && c.q.size(1) == 64 * c.heads &&
         length >= 256 && length % 64 == 0 && c.queries.rows() == length * c.queries.count() &&
         c.keys.host_offsets == c.queries.host_offsets;
}

// ATen copies strided tensors an element at a time, so this makes the elements 16 bytes wide.
void copy_rows(const Tensor& destination, const Tensor& source) {
  destination.view(at::kComplexDouble).copy_(source.view(at::kComplexDouble));
}

Attended cudnn_attention(const AttentionCall& c) {
  // [sequences, heads, length, head size], as a view.
  const auto batched = [count = c.queries.count(), heads = c.heads](const Tensor& x) {
    return x.unflatten(0, {count, -1}).unflatten(2, {heads, -1}).transpose(1, 2);
  };
  const auto saved = at::_scaled_dot_product_cudnn_attention(batched(c.q), batched(c.k), batched(c.v), {},
                                                             true, 0, c.causal);
  return {std::get<0>(saved).transpose(1, 2).reshape(c.q.sizes()),
          [=](const Tensor& gradient, const std::array<Tensor, 3>& into) {
            const auto& [out, log_sum_exp, q_offsets, k_offsets, q_longest, k_longest, seed, offset, mask] =
                saved;
            const auto [q, k, v] = at::_scaled_dot_product_cudnn_attention_backward_symint(
                batched(gradient), batched(c.q), batched(c.k), batched(c.v), out, log_sum_exp, seed, offset,
                {}, q_offsets, k_offsets, q_longest, k_longest, 0, c.causal);
            copy_rows(batched(into[0]), q);
            copy_rows(batched(into[1]), k);
            copy_rows(batched(into[2]), v);
          }};
}

}  // namespace

decltype(Kernels::attention) with_libtorch_attention(decltype(Kernels::attention) otherwise) {
  return [otherwise = std::move(otherwise)](const AttentionCall& call) {
    return suits_cudnn(call) ? cudnn_attention(call) : otherwise(call);
  };
}

}  // namespace headroom::ops
