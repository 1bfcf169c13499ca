#include "ops/trials.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>

#include "ops/graph.h"
#include "ops/ops.h"
#include "ops/packed_moments.h"

namespace headroom::ops {

// Makes the same inputs for both sides, already rounded to the precision on trial, and collects the results.
class Trial {
 public:
  Trial(const Kernels& kernels, at::Device device, at::ScalarType type, at::ScalarType rounding,
        const TrialShape& trial_shape)
      : context{.kernels = &kernels, .type = type, .training = true, .gradient_scale = 3, .loss_rows = 64},
        shape(trial_shape),
        width(shape.heads * shape.head_size),
        queries(pack(shape.lengths).to(device)),
        keys(pack(shape.key_lengths).to(device)),
        rows(queries.rows()),
        device_(device),
        rounding_(rounding) {}

  Tensor random(at::IntArrayRef sizes, at::ScalarType type, double deviation = 1) {
    return at::empty(sizes, at::kFloat).normal_(0, deviation, generator_).to(rounding_).to(device_, type);
  }
  Tensor integers(int64_t count, int64_t low, int64_t end) {
    return at::empty({count}, at::kInt).random_(low, end, generator_).to(device_);
  }
  Tensor input(at::IntArrayRef sizes, at::ScalarType type) {
    return inputs_.emplace_back(random(sizes, type).set_requires_grad(true));
  }

  // Its gradient does not start at zero, so that overwriting is told from adding.
  Parameter parameter(std::vector<int64_t> sizes, double deviation = 1) {
    Parameters& own = parameters_.emplace_back();
    const Parameter& parameter = own.add({.shape = std::move(sizes)});
    own.allocate(device_, context.type, true);
    parameter.value.copy_(random(parameter.value.sizes(), master(), deviation));
    parameter.gradient.copy_(random(parameter.value.sizes(), master(), 0.01));
    own.refresh_copies();
    results.push_back(own.flat().gradient);
    return parameter;
  }

  void differentiate(const Tensors& outputs, Tensors gradients = {}) {
    for (size_t i = gradients.size(); i < outputs.size(); ++i)
      gradients.push_back(random(outputs[i].sizes(), outputs[i].scalar_type()));
    backward(outputs, gradients);
    for (const Tensor& output : outputs) results.push_back(output.detach());
    for (const Tensor& input : std::exchange(inputs_, {})) results.push_back(input.grad());
  }

  [[nodiscard]] at::ScalarType master() const { return master_type(context.type); }
  [[nodiscard]] Dropout dropout() const { return DropoutSite{7, shape.dropout}.in(context, queries); }

  const Context context;
  const TrialShape shape;
  const int64_t width;
  const Packing queries, keys;
  const int64_t rows;
  Tensors results;

 private:
  static Packing pack(const std::vector<int64_t>& lengths) {
    std::vector<Packing::Sequence> sequences;
    sequences.reserve(lengths.size());
    for (const int64_t length : lengths) sequences.push_back({.length = length, .key = sequences.size()});
    return Packing::of(sequences);
  }

  at::Device device_;
  at::ScalarType rounding_;
  at::Generator generator_ = at::detail::createCPUGenerator(1);
  std::deque<Parameters> parameters_;
  Tensors inputs_;
};

namespace {

void try_linear(Trial& t) {
  const Parameter weight = t.parameter({t.shape.outputs, t.width}, 0.1);
  const Parameter bias = t.parameter({t.shape.outputs});
  const Tensor x = t.input({t.rows, t.width}, t.context.type);
  t.results.push_back(logits(t.context, x.detach(), weight, bias));
  t.differentiate({linear(t.context, x, weight, bias)});
}

void try_bias_activation(Trial& t) {
  for (const Activation activation : {Activation::gelu_tanh, Activation::gelu_erf, Activation::relu}) {
    const Parameter bias = t.parameter({t.width}, 2);
    t.differentiate({bias_activation(t.context, t.input({t.rows, t.width}, t.context.type), bias, activation,
                                     t.dropout())});
  }
}

void try_add_layer_norm(Trial& t) {
  for (const bool adds : {true, false}) {
    const Parameter gain = t.parameter({t.width}), bias = t.parameter({t.width});
    const Tensor residual = t.input({t.rows, t.width}, t.master());
    const Tensor branch = adds ? t.input({t.rows, t.width}, t.context.type) : Tensor();
    const auto [sum, normed] = add_layer_norm(t.context, residual, branch, gain, bias, 1e-5, t.dropout());
    t.differentiate(adds ? Tensors{sum, normed} : Tensors{normed});
  }
}

void try_attention(Trial& t) {
  for (const bool causal : {true, false}) {
    const AttentionSpec spec{t.shape.heads, causal, t.dropout()};
    t.differentiate(
        {self_attention(t.context, t.input({t.rows, 3 * t.width}, t.context.type), t.queries, spec)});
    const Tensor q = t.input({t.rows, t.width}, t.context.type);
    const Tensor kv = t.input({t.keys.rows(), 2 * t.width}, t.context.type);
    t.differentiate({cross_attention(t.context, q, kv, t.queries, t.keys, spec)});
  }
}

void try_cross_entropy(Trial& t) {
  for (const double smoothing : {0.0, 0.1}) {
    const Parameter weight = t.parameter({t.shape.outputs, t.width}, 0.1);
    const Parameter bias = smoothing > 0 ? t.parameter({t.shape.outputs}) : Parameter{};
    const Tensor targets = t.integers(t.rows, -1, t.shape.outputs);
    const Tensor loss = linear_cross_entropy(t.context, t.input({t.rows, t.width}, t.context.type), weight,
                                             bias, targets, smoothing);
    t.differentiate({loss}, {loss.new_ones({})});
  }
}

void try_embedding(Trial& t) {
  const Parameter tokens = t.parameter({t.shape.outputs, t.width});
  const Parameter positions = t.parameter({t.queries.longest, t.width});
  const Tensor ids = t.integers(t.rows, 0, t.shape.outputs);
  t.differentiate({embedding(t.context, {ids, t.queries.places, tokens, positions, 1.5, t.dropout()})});
}

raw::AdamWStep adamw_step(float max_norm) {
  return {.rate = 0.05F,
          .beta1 = 0.9F,
          .beta2 = 0.95F,
          .epsilon = 1e-4F,
          .weight_decay = 0.5F,
          .correction1 = 2,
          .correction2 = 3,
          .unscale = 0.25F,
          .max_norm = max_norm};
}

// Codes are rounded at random, so the result for them is whether each is within one of its exact value.
void try_packed_adamw(Trial& t, int64_t count) {
  const Parameter parameter = t.parameter({count}, 0.1);
  const auto codes = [&] { return t.integers(count, 1, 256).to(at::kByte); };
  const PackedMoments packed{codes(), codes(),
                             t.random({count / PackedMoments::block, 2}, t.master(), 0.004).abs()};
  const Tensor gradient = parameter.gradient.copy_(t.random({count}, t.master())).mul(0.25);
  const auto [moment1, moment2] = packed.unpack();
  const Tensor root = moment2.lerp(gradient.square(), 0.05).sqrt();
  t.context.kernels->adamw(
      {adamw_step(INFINITY), root.new_ones({1}), parameter, packed.ratios, packed.levels, packed.steps, 5});
  const auto near = [&](const Tensor& exact, const Tensor& code, int64_t column) {
    const Tensor units = exact.view({-1, PackedMoments::block}).div(packed.steps.narrow(1, column, 1));
    return units.flatten().sub(code).abs().lt(1.01).all().to(t.master());
  };
  t.results.insert(t.results.end(),
                   {parameter.value, parameter.copy, packed.steps, near(root.sqrt(), packed.levels, 1),
                    near(moment1.lerp(gradient, 0.1).div(root), packed.ratios.to(t.master()).sub(128), 0)});
}

void try_adamw(Trial& t) {
  const int64_t count = padded_rows(t.shape.outputs * t.width);
  const Parameter parameter = t.parameter({count}, 0.1);
  const Tensor moment1 = t.random({count}, t.master(), 0.01),
               moment2 = t.random({count}, t.master(), 0.01).square();
  // Clipped, not clipped, and skipped.
  for (const float max_norm : {0.01F, 1e9F, NAN}) {
    parameter.gradient.copy_(t.random({count}, t.master()));
    if (std::isnan(max_norm)) parameter.gradient[count / 2].fill_(INFINITY);
    const Tensor squared_norm = moment1.new_ones({1});
    t.context.kernels->squared_norm(parameter.gradient, squared_norm);
    t.context.kernels->adamw({adamw_step(max_norm), squared_norm, parameter, moment1, moment2});
  }
  t.results.insert(t.results.end(), {parameter.value, parameter.copy, moment1, moment2});
  try_packed_adamw(t, count);
}

template <auto... Members>
void adopt(Kernels& into, const Kernels& from) {
  ((into.*Members = from.*Members), ...);
}

Tensors results_of(const TriedOp& op, const Kernels& kernels, at::Device device, at::ScalarType type,
                   at::ScalarType rounding, const TrialShape& shape) {
  Trial trial(kernels, device, type, rounding, shape);
  op.run(trial);
  return trial.results;
}

}  // namespace

std::span<const TriedOp> tried_ops() {
  static constexpr std::array ops{
      TriedOp{"linear", try_linear, adopt<&Kernels::matmul, &Kernels::column_sum>},
      TriedOp{"bias_activation", try_bias_activation, adopt<&Kernels::bias_activation>},
      TriedOp{"add_layer_norm", try_add_layer_norm, adopt<&Kernels::add_layer_norm>},
      TriedOp{"attention", try_attention, adopt<&Kernels::attention>},
      TriedOp{"linear_cross_entropy", try_cross_entropy, adopt<&Kernels::cross_entropy>},
      TriedOp{"embedding", try_embedding, adopt<&Kernels::embedding>},
      TriedOp{"adamw", try_adamw, adopt<&Kernels::squared_norm, &Kernels::adamw>}};
  return ops;
}

double trial_error(const TriedOp& op, const Kernels& kernels, at::Device device, at::ScalarType type,
                   const TrialShape& shape) {
  const Tensors expected = results_of(op, reference_kernels(), at::kCPU, at::kDouble, type, shape);
  const Tensors actual = results_of(op, kernels, device, type, type, shape);
  double worst = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto distance = actual[i].to(at::kCPU, at::kDouble).sub(expected[i]).norm().item<double>();
    const double error = distance / std::max(expected[i].norm().item<double>(), 1e-30);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

double trial_tolerance(at::ScalarType type, int integer_bits) {
  if (integer_bits > 0) return integer_bits == 16 ? 1e-3 : 5e-2;
  if (type == at::kFloat) return 1e-5;
  return type == at::kHalf ? 2e-3 : 1e-2;
}

}  // namespace headroom::ops
