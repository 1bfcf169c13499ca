#include "ops/ops.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/GradMode.h>

#include "ops/graph.h"

namespace headroom::ops {
namespace {

// Runs a kernel outside autograd, and records its result if the pass trains and a gradient depends on it.
template <class Run>
Tensors apply(const Context& context, const Tensors& inputs, bool learns, Run run) {
  Result result;
  {
    const c10::AutoGradMode no_graph(false);
    result = run(*context.kernels);
  }
  const bool wanted = learns || std::ranges::any_of(inputs, [](const Tensor& input) {
                        return input.defined() && input.requires_grad();
                      });
  return context.training && wanted ? record(inputs, std::move(result)) : result.outputs;
}

bool any_learns(const auto&... parameters) { return (parameters.gradient.defined() || ...); }

Tensor product(const Kernels& kernels, const Tensor& a, const Tensor& b, at::ScalarType type,
               const Tensor& bias = {}) {
  Tensor out = at::empty({a.size(0), b.size(1)}, a.options().dtype(type));
  kernels.matmul({.a = a, .b = b, .bias = bias, .out = out, .coarse = type == a.scalar_type()});
  return out;
}

Tensor with_padding(const Tensor& parameter) {
  if (!parameter.defined()) return {};
  std::vector<int64_t> sizes = parameter.sizes().vec();
  sizes[0] = padded_rows(sizes[0]);
  return parameter.as_strided(sizes, parameter.strides());
}

Tensor padded_operand(const Parameter& parameter) {
  const bool kept = !parameter.copy.defined() || parameter.copy.numel() > 0;
  return kept ? with_padding(parameter.copy) : with_padding(parameter.value).to(parameter.copy.scalar_type());
}

// q, k and v as columns of the op's one or two inputs.
std::array<Tensor, 3> split_heads(const Tensors& inputs) {
  if (inputs.size() == 1) {
    const Tensors parts = inputs[0].chunk(3, 1);
    return {parts[0], parts[1], parts[2]};
  }
  const Tensors parts = inputs[1].chunk(2, 1);
  return {inputs[0], parts[0], parts[1]};
}

Tensor attention(const Context& context, const Tensors& inputs, const Packing& queries, const Packing& keys,
                 const AttentionSpec& spec) {
  return apply(context, inputs, false, [&](const Kernels& kernels) -> Result {
    const auto [q, k, v] = split_heads(inputs);
    Attended attended =
        kernels.attention({q, k, v, queries, keys, spec.heads, spec.causal, spec.dropout, context.training});
    return {{attended.out}, [inputs, backward = std::move(attended.backward)](const Tensors& gradients) {
              Tensors input_gradients;
              for (const Tensor& input : inputs) input_gradients.push_back(at::empty_like(input));
              backward(gradients[0], split_heads(input_gradients));
              return input_gradients;
            }};
  })[0];
}

Tensor plain_linear(const Context& context, const Tensor& x, const Parameter& weight, const Parameter& bias) {
  return apply(context, {x}, any_learns(weight, bias), [&](const Kernels& kernels) -> Result {
    return {{product(kernels, x, weight.operand().t(), context.type, bias.operand())},
            [&kernels, x, weight, bias](const Tensors& gradients) -> Tensors {
              const Tensor& gradient = gradients[0];
              if (bias.gradient.defined()) kernels.column_sum(gradient, bias.gradient);
              if (weight.gradient.defined()) {
                kernels.matmul({.a = gradient.t(), .b = x, .out = weight.gradient, .accumulate = true});
              }
              return {x.requires_grad() ? product(kernels, gradient, weight.operand(), x.scalar_type())
                                        : Tensor()};
            }};
  })[0];
}

}  // namespace

// Kernels read a tensor's address when they run, so what holds x need not know that its memory was replaced.
Tensor forget(const Context& context, Recompute level, const Tensor& x, const Tensor& result,
              std::function<Tensor(const Context&)> remake) {
  if (context.recompute < level || !result.requires_grad()) return result;
  Context again = context;
  again.training = false;
  x.storage().set_data_ptr_noswap({nullptr, x.device()});
  const auto refill = [again, storage = x.storage(), remake = std::move(remake)](const Tensors& gradients) {
    const Tensor fresh = remake(again);
    TORCH_INTERNAL_ASSERT(fresh.storage().nbytes() == storage.nbytes());
    storage.set_data_ptr_noswap(fresh.storage().set_data_ptr({nullptr, fresh.device()}));
    return gradients;
  };
  return record({result}, {{result.detach()}, refill})[0];
}

Tensor linear(const Context& context, const Tensor& x, const Parameter& weight, const Parameter& bias) {
  Tensor out = plain_linear(context, x, weight, bias);
  if (weight.adapter == nullptr) return out;
  const Tensor narrow = plain_linear(context, x, weight.adapter->down, {}).mul(weight.adapter->scale);
  return out.add_(plain_linear(context, narrow, weight.adapter->up, {}));
}

Tensor linear_part(const Context& context, const Tensor& x, const Parameter& weight, const Parameter& bias,
                   int64_t begin, int64_t end) {
  const auto part = [&](Parameter whole) {
    for (Tensor* view : {&whole.value, &whole.copy, &whole.gradient}) {
      if (view->defined()) *view = view->slice(0, begin, end);
    }
    return whole;
  };
  Parameter rows = part(weight);
  if (weight.adapter == nullptr) return linear(context, x, rows, part(bias));
  const Parameter up = part(weight.adapter->up);
  const Adapter adapter{weight.adapter->down, up, weight.adapter->scale};
  rows.adapter = &adapter;
  return linear(context, x, rows, part(bias));
}

Tensor mix_rows(const Context& context, const Tensor& shares, const Parameter& table) {
  return apply(context, {}, any_learns(table), [&](const Kernels& kernels) -> Result {
    return {{product(kernels, shares, table.operand(), context.type)},
            [&kernels, shares, table](const Tensors& gradients) {
              kernels.matmul({.a = shares.t(), .b = gradients[0], .out = table.gradient, .accumulate = true});
              return Tensors{};
            }};
  })[0];
}

Tensor logits(const Context& context, const Tensor& x, const Parameter& weight, const Parameter& bias) {
  return product(*context.kernels, x, padded_operand(weight).t(), master_type(context.type),
                 padded_operand(bias))
      .narrow(1, 0, weight.value.size(0));
}

Tensor bias_activation(const Context& context, const Tensor& x, const Parameter& bias, Activation activation,
                       const Dropout& dropout) {
  return apply(context, {x}, any_learns(bias), [&](const Kernels& kernels) {
    return kernels.bias_activation(x, bias, activation, dropout);
  })[0];
}

std::pair<Tensor, Tensor> add_layer_norm(const Context& context, const Tensor& residual, const Tensor& branch,
                                         const Parameter& gain, const Parameter& bias, double epsilon,
                                         const Dropout& dropout) {
  const Tensors outputs =
      apply(context, {residual, branch}, any_learns(gain, bias), [&](const Kernels& kernels) {
        return kernels.add_layer_norm({residual, branch, gain, bias, epsilon, dropout, context.type});
      });
  return {outputs[0], outputs[1]};
}

Tensor self_attention(const Context& context, const Tensor& qkv, const Packing& packing,
                      const AttentionSpec& spec) {
  return attention(context, {qkv}, packing, packing, spec);
}

Tensor cross_attention(const Context& context, const Tensor& q, const Tensor& kv, const Packing& queries,
                       const Packing& keys, const AttentionSpec& spec) {
  return attention(context, {q, kv}, queries, keys, spec);
}

Tensor embedding(const Context& context, const EmbeddingCall& call) {
  return apply(context, {}, any_learns(call.tokens, call.positions),
               [&](const Kernels& kernels) { return kernels.embedding(call); })[0];
}

Tensor linear_cross_entropy(const Context& context, const Tensor& x, const Parameter& weight,
                            const Parameter& bias, const Tensor& targets, double smoothing) {
  return apply(context, {x}, true, [&](const Kernels& kernels) -> Result {
    const Tensor matrix = padded_operand(weight), shifts = padded_operand(bias);
    const int64_t rows = x.size(0);
    const int64_t chunks = std::max<int64_t>(1, (rows + context.loss_rows - 1) / context.loss_rows);
    const int64_t step = std::min(context.loss_rows, padded_rows((rows + chunks - 1) / chunks));
    // Pretrained logits lie near -100, where bf16 has steps of 0.5, so they are fp32 in every precision.
    const auto master = x.options().dtype(master_type(context.type));
    const Tensor all_logits = at::empty({std::min(step, rows), matrix.size(0)}, master);
    const bool in_place = !context.training || context.type == all_logits.scalar_type();
    const Tensor all_gradients = in_place ? all_logits : at::empty_like(all_logits, x.options());
    const Tensor losses = at::empty({rows}, master);
    const Tensor x_gradient = context.training ? at::empty_like(x) : Tensor();

    for (int64_t first = 0; first < rows; first += step) {
      const auto chunk = [&](const Tensor& tensor) { return tensor.slice(0, first, first + step); };
      const Tensor logits = all_logits.slice(0, 0, rows - first);
      const Tensor gradient = context.training ? all_gradients.slice(0, 0, rows - first) : Tensor();
      kernels.matmul({.a = chunk(x), .b = matrix.t(), .bias = shifts, .out = logits});
      kernels.cross_entropy({logits, weight.value.size(0), chunk(targets), smoothing, context.gradient_scale,
                             chunk(losses), gradient});
      if (!context.training) continue;
      if (bias.gradient.defined()) kernels.column_sum(gradient, with_padding(bias.gradient));
      kernels.matmul({.a = gradient, .b = matrix, .out = chunk(x_gradient)});
      if (weight.gradient.defined()) {
        kernels.matmul(
            {.a = gradient.t(), .b = chunk(x), .out = with_padding(weight.gradient), .accumulate = true});
      }
    }
    return {{losses.sum()}, [x_gradient](const Tensors& /*gradients*/) { return Tensors{x_gradient}; }};
  })[0];
}

}  // namespace headroom::ops
