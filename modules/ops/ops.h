#pragma once

// The differentiable ops. Activations are [tokens, width] in the context's type; the residual stream is fp32.

#include <utility>

#include "ops/kernels.h"
#include "ops/recompute.h"

namespace headroom::ops {

// Everything about a pass that is not the model's business.
struct Context {
  const Kernels* kernels;
  at::ScalarType type = at::kFloat;
  bool training = false;      // drops out, and records the graph
  double gradient_scale = 1;  // the loss scale over the update's count
  int64_t loss_rows = 512;    // how many rows of logits exist at once
  Recompute recompute = Recompute::none;
};

// A place where a model drops out while it trains.
struct DropoutSite {
  uint32_t site = 0;
  double rate = 0;

  [[nodiscard]] Dropout in(const Context& context, const Packing& packing) const {
    return context.training && rate > 0 ? Dropout{packing.keys, site, rate} : Dropout{};
  }
};

// Returns `result`, which was computed from `x`. From `level` on it also frees x's memory, until the backward
// pass reaches `result` and `remake` computes x again. Nothing else may read x in between. `remake` is given
// a context that records no graph; of several calls on one result, the last one's runs first.
Tensor forget(const Context& context, Recompute level, const Tensor& x, const Tensor& result,
              std::function<Tensor(const Context&)> remake);

// x weight' + bias, with the weight's adapter if it has one. A `Parameter{}` stands for no bias.
Tensor linear(const Context& context, const Tensor& x, const Parameter& weight, const Parameter& bias);

// Only its outputs `begin` to `end` - 1.
Tensor linear_part(const Context& context, const Tensor& x, const Parameter& weight, const Parameter& bias,
                   int64_t begin, int64_t end);

// shares table: each row is a mixture of the table's rows. `shares` gets no gradient.
Tensor mix_rows(const Context& context, const Tensor& shares, const Parameter& table);

// A linear op in fp32, for decoding. It has no gradient.
Tensor logits(const Context& context, const Tensor& x, const Parameter& weight, const Parameter& bias = {});

Tensor bias_activation(const Context& context, const Tensor& x, const Parameter& bias, Activation activation,
                       const Dropout& dropout = {});

// Returns residual + dropout(branch), and its layer norm. `branch` may be undefined.
std::pair<Tensor, Tensor> add_layer_norm(const Context& context, const Tensor& residual, const Tensor& branch,
                                         const Parameter& gain, const Parameter& bias, double epsilon,
                                         const Dropout& dropout = {});

struct AttentionSpec {
  int64_t heads;
  bool causal;
  Dropout dropout;
};

// `qkv` is [tokens, 3 width]: queries, then keys, then values.
Tensor self_attention(const Context& context, const Tensor& qkv, const Packing& packing,
                      const AttentionSpec& spec);

// `kv` is [key tokens, 2 width]. If causal, the queries are the last of the keys' places.
Tensor cross_attention(const Context& context, const Tensor& q, const Tensor& kv, const Packing& queries,
                       const Packing& keys, const AttentionSpec& spec);

// Starts the residual stream: dropout(scale * tokens[ids] + positions[places]).
Tensor embedding(const Context& context, const EmbeddingCall& call);

// The summed cross-entropy of softmax(x weight' + bias); a negative target is ignored. It ends the graph: its
// gradients are those of context.gradient_scale times the result, whatever is done with that.
Tensor linear_cross_entropy(const Context& context, const Tensor& x, const Parameter& weight,
                            const Parameter& bias, const Tensor& targets, double smoothing = 0);

}  // namespace headroom::ops
