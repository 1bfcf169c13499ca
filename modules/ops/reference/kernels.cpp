// Plain ATen, sharing no arithmetic with the fused kernels, so that it can be their oracle.

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/gelu_backward.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/native_layer_norm.h>
#include <ATen/ops/native_layer_norm_backward.h>

#include "ops/packed_moments.h"
#include "ops/reference/reference.h"

namespace headroom::ops {
namespace reference {
namespace {

constexpr int64_t low_word = 0xFFFFFFFF;

// x * factor modulo 2^32. A factor below 2^31 in size keeps the product inside int64.
Tensor times(const Tensor& x, uint32_t factor) {
  return (x * static_cast<int32_t>(factor)).bitwise_and(low_word);
}

Tensor mix(Tensor x) {
  x = x.bitwise_and(low_word);
  x = times(x.bitwise_xor(x.bitwise_right_shift(16)), 0x85EBCA6B);
  x = times(x.bitwise_xor(x.bitwise_right_shift(13)), 0xC2B2AE35);
  return x.bitwise_xor(x.bitwise_right_shift(16));
}

Tensor drop(const Tensor& x, const Dropout& dropout) {
  if (!dropout.keys.defined()) return x;
  return x * dropout_factors(dropout, dropout.keys.unsqueeze(1),
                             at::arange(x.size(1), x.options().dtype(at::kLong)), x.scalar_type());
}

void add_gradient(const Parameter& parameter, const Tensor& gradient) {
  if (parameter.gradient.defined()) parameter.gradient.add_(gradient);
}

void matmul(const MatmulCall& c) {
  // Only CUDA multiplies 16-bit operands into fp32 sums.
  const bool mixed = c.a.is_cuda() && c.a.element_size() == 2;
  Tensor sums = mixed ? at::mm(c.a, c.b, at::kFloat) : at::mm(widen(c.a), widen(c.b));
  if (c.bias.defined()) sums += c.bias;
  if (c.accumulate) {
    c.out.add_(sums);
  } else {
    c.out.copy_(sums);
  }
}

void column_sum(const Tensor& x, const Tensor& sums) { sums.add_(x.sum(0, false, sums.scalar_type())); }

Result bias_activation(const Tensor& x, const Parameter& bias, Activation activation,
                       const Dropout& dropout) {
  const auto biased = [=] { return bias.value.defined() ? widen(x) + bias.value : widen(x); };
  const char* form = activation == Activation::gelu_tanh ? "tanh" : "none";
  const bool relu = activation == Activation::relu;
  return {{drop(relu ? biased().relu() : at::gelu(biased(), form), dropout).to(x.scalar_type())},
          [=](const Tensors& gradients) {
            const Tensor kept = drop(widen(gradients[0]), dropout);
            const Tensor gradient = relu ? kept * (biased() > 0) : at::gelu_backward(kept, biased(), form);
            add_gradient(bias, gradient.sum(0));
            return Tensors{gradient.to(x.scalar_type())};
          }};
}

Result add_layer_norm(const NormCall& c) {
  const bool adds = c.branch.defined();
  const Tensor sum = adds ? c.residual + drop(widen(c.branch), c.dropout) : c.residual;
  Tensor out, mean, inverse;
  std::tie(out, mean, inverse) =
      at::native_layer_norm(sum, {sum.size(1)}, c.gain.value, c.bias.value, c.epsilon);
  return {{sum, out.to(c.type)},
          [=, gain = c.gain, bias = c.bias, dropout = c.dropout](const Tensors& gradients) {
            auto [gradient, gain_gradient, bias_gradient] =
                at::native_layer_norm_backward(widen(gradients[1]), sum, {sum.size(1)}, mean, inverse,
                                               gain.value, bias.value, {true, true, true});
            add_gradient(gain, gain_gradient);
            add_gradient(bias, bias_gradient);
            if (gradients[0].defined()) gradient += gradients[0];
            return Tensors{gradient,
                           adds ? drop(gradient, dropout).to(gradients[1].scalar_type()) : Tensor()};
          }};
}

void cross_entropy(const CrossEntropyCall& c) {
  const Tensor counted = c.targets >= 0;
  const Tensor targets = c.targets.clamp_min(0).to(at::kLong).unsqueeze(1);
  const Tensor logs = widen(c.logits.narrow(1, 0, c.classes)).log_softmax(1);
  c.losses.copy_(-((1 - c.smoothing) * logs.gather(1, targets).squeeze(1) + c.smoothing * logs.mean(1)) *
                 counted);
  if (!c.gradient.defined()) return;
  const Tensor gradient = logs.exp_().sub_(c.smoothing / static_cast<double>(c.classes));
  gradient.scatter_(1, targets, gradient.gather(1, targets) - (1 - c.smoothing));
  c.gradient.narrow(1, 0, c.classes).copy_(gradient.mul_(counted.unsqueeze(1)).mul_(c.scale));
  c.gradient.slice(1, c.classes).zero_();
}

Result embedding(const EmbeddingCall& c) {
  const Tensor rows =
      c.scale * c.tokens.value.index_select(0, c.ids) + c.positions.value.index_select(0, c.places);
  return {{drop(rows, c.dropout)}, [c](const Tensors& gradients) {
            const Tensor gradient = drop(gradients[0], c.dropout);
            if (c.tokens.gradient.defined()) c.tokens.gradient.index_add_(0, c.ids, gradient, c.scale);
            if (c.positions.gradient.defined()) c.positions.gradient.index_add_(0, c.places, gradient);
            return Tensors{};
          }};
}

constexpr int64_t flat_piece = 1 << 20;  // bounds the temporaries of a pass over a flat buffer

void squared_norm(const Tensor& x, const Tensor& sum) {
  for (const Tensor& piece : x.split(flat_piece)) sum.add_(piece.square().sum());
}

void adamw(const AdamWCall& c) {
  const raw::AdamWStep& step = c.step;
  const auto norm = std::sqrt(c.squared_norm.item<double>()) * step.unscale;
  const double factor = step.unscale * std::min(1.0, step.max_norm / (norm + 1e-6));
  for (int64_t first = 0; first < c.moment1.numel() && std::isfinite(norm); first += flat_piece) {
    const auto piece = [&](const Tensor& buffer) { return buffer.slice(0, first, first + flat_piece); };
    const Tensor gradient = piece(c.parameter.gradient).mul_(factor);
    const auto packed = [&] {
      return PackedMoments{c.moment1, c.moment2, c.steps}.slice(first, first + flat_piece);
    };
    const auto [moment1, moment2] =
        c.steps.defined() ? packed().unpack() : std::pair(piece(c.moment1), piece(c.moment2));
    moment1.lerp_(gradient, 1 - step.beta1);
    moment2.mul_(step.beta2).addcmul_(gradient, gradient, 1 - step.beta2);
    const Tensor value = piece(c.parameter.value).mul_(1 - double{step.rate} * step.weight_decay);
    value.addcdiv_(moment1, (moment2 * step.correction2).sqrt_().add_(step.epsilon),
                   -step.rate * step.correction1);
    if (c.parameter.copy.numel() > 0) piece(c.parameter.copy).copy_(value);
    if (c.steps.defined()) packed().pack(moment1, moment2, c.key);
  }
  c.parameter.gradient.zero_();
}

}  // namespace

Tensor dropout_factors(const Dropout& dropout, const Tensor& keys, const Tensor& columns,
                       at::ScalarType type) {
  const Tensor rows = mix(keys.to(at::kLong) + int64_t{dropout.site * 0x632BE5ABU});
  return (mix(rows + times(columns, 0x9E3779B9)) >= int64_t{dropout.threshold()}).to(type) /
         (1 - dropout.rate);
}

}  // namespace reference

Kernels reference_kernels() {
  using namespace reference;
  return {matmul,        column_sum, bias_activation, add_layer_norm, attention,
          cross_entropy, embedding,  squared_norm,    adamw,          likeliest};
}

}  // namespace headroom::ops
