#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros_like.h>

#include "ops/reference/reference.h"

namespace headroom::ops::reference {
namespace {

constexpr int64_t block_rows = 256;

// One sequence, in [heads, rows, head size] tensors. Weights are computed a block of queries at a time, and
// again in backward, so nothing of queries x keys is kept.
class Sequence {
 public:
  Sequence(const AttentionCall& call, int64_t index)
      : call_(call),
        index_(index),
        q_(widen(queries_of(call.q))),
        k_(widen(keys_of(call.k))),
        v_(widen(keys_of(call.v))),
        scale_(1 / std::sqrt(static_cast<double>(q_.size(2)))) {}

  void forward(const Tensor& out) const {
    for (int64_t first = 0; first < q_.size(1); first += block_rows) {
      const Tensor all = weights(first);
      block(queries_of(out), first).copy_(drop(all, first).matmul(v_));
    }
  }

  void backward(const Tensor& gradient, const std::array<Tensor, 3>& into) const {
    const Tensor k_gradient = at::zeros_like(k_), v_gradient = at::zeros_like(v_);
    for (int64_t first = 0; first < q_.size(1); first += block_rows) {
      const Tensor all = weights(first);
      const Tensor kept = drop(all, first);
      const Tensor out_gradient = widen(block(queries_of(gradient), first));
      const Tensor pull = kept * out_gradient.matmul(v_.mT());
      const Tensor score_gradient = (pull - all * pull.sum(2, true)) * scale_;
      block(queries_of(into[0]), first).copy_(score_gradient.matmul(k_));
      k_gradient.add_(score_gradient.mT().matmul(block(q_, first)));
      v_gradient.add_(kept.mT().matmul(out_gradient));
    }
    keys_of(into[1]).copy_(k_gradient);
    keys_of(into[2]).copy_(v_gradient);
  }

 private:
  [[nodiscard]] Tensor rows_of(const Tensor& x, const Packing& packing) const {
    return x.slice(0, packing.host_offsets[index_], packing.end(index_));
  }
  [[nodiscard]] Tensor heads_of(const Tensor& x) const {
    return x.unflatten(1, {call_.heads, x.size(1) / call_.heads}).transpose(0, 1);
  }
  [[nodiscard]] Tensor queries_of(const Tensor& x) const { return heads_of(rows_of(x, call_.queries)); }
  [[nodiscard]] Tensor keys_of(const Tensor& x) const { return heads_of(rows_of(x, call_.keys)); }
  [[nodiscard]] Tensor count(int64_t end) const { return at::arange(end, q_.options().dtype(at::kLong)); }
  static Tensor block(const Tensor& x, int64_t first) { return x.slice(1, first, first + block_rows); }

  [[nodiscard]] Tensor weights(int64_t first) const {
    const Tensor scores = block(q_, first).matmul(k_.mT()).mul_(scale_);
    if (call_.causal) {
      const Tensor last_seen = count(scores.size(1)).unsqueeze(1) + (first + k_.size(1) - q_.size(1));
      scores.masked_fill_(count(k_.size(1)) > last_seen, -INFINITY);
    }
    return scores.softmax(2);
  }

  [[nodiscard]] Tensor drop(const Tensor& weights, int64_t first) const {
    if (!call_.dropout.keys.defined()) return weights;
    const Tensor keys = block(rows_of(call_.dropout.keys, call_.queries).view({1, -1, 1}), first);
    const Tensor columns = count(call_.heads).view({-1, 1, 1}) * (1 << 20) + count(k_.size(1));
    return weights * dropout_factors(call_.dropout, keys, columns, weights.scalar_type());
  }

  const AttentionCall& call_;
  int64_t index_;
  Tensor q_, k_, v_;
  double scale_;
};

}  // namespace

Attended attention(const AttentionCall& call) {
  const Tensor out = at::empty(call.q.sizes(), call.q.options());
  for (int64_t i = 0; i < call.queries.count(); ++i) Sequence(call, i).forward(out);
  return {out, [call](const Tensor& gradient, const std::array<Tensor, 3>& into) {
            for (int64_t i = 0; i < call.queries.count(); ++i) Sequence(call, i).backward(gradient, into);
          }};
}

}  // namespace headroom::ops::reference
