#pragma once

#include <string>

#include "ops/ops.h"

namespace headroom::nn {

using ops::Context;
using ops::Packing;
using ops::Parameter;
using ops::Parameters;
using ops::Recompute;
using ops::Tensor;

// An output layer. Declares its parameters as NAME.weight, [outputs, inputs], and NAME.bias.
struct Head {
  Head(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs, double deviation,
       bool linear = false)
      : weight(parameters.add({.name = name + ".weight",
                               .shape = {outputs, inputs},
                               .deviation = deviation,
                               .decays = true,
                               .linear = linear})),
        bias(parameters.add({.name = name + ".bias", .shape = {outputs}})) {}

  const Parameter& weight;
  const Parameter& bias;
};

// The same within a model.
struct Linear : Head {
  Linear(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs, double deviation)
      : Head(parameters, name, inputs, outputs, deviation, /*linear=*/true) {}

  Tensor operator()(const Context& context, const Tensor& x) const {
    return ops::linear(context, x, weight, bias);
  }
};

// The residual stream. A branch is added by the layer norm that reads the stream next, in the same pass.
struct Stream {
  Tensor sum;
  Tensor branch;
  ops::Dropout dropout;

  void add(Tensor new_branch, ops::Dropout branch_dropout) {
    branch = std::move(new_branch);
    dropout = std::move(branch_dropout);
  }
};

struct LayerNorm {
  LayerNorm(Parameters& parameters, const std::string& name, int64_t width, double norm_epsilon)
      : gain(parameters.add({.name = name + ".weight", .shape = {width}, .mean = 1})),
        bias(parameters.add({.name = name + ".bias", .shape = {width}})),
        epsilon(norm_epsilon) {}

  Tensor operator()(const Context& context, Stream& x) const {
    auto [sum, normed] = ops::add_layer_norm(context, x.sum, x.branch, gain, bias, epsilon, x.dropout);
    x = {.sum = sum};
    return normed;
  }

  // Adds dropout(branch(norm(x))) to the stream.
  template <class Branch>
  void add_branch(const Context& context, Stream& x, ops::Dropout dropout, const Branch& branch) const {
    const Tensor normed = (*this)(context, x);
    const auto remake = [this, sum = x.sum](const Context& again) {
      return ops::add_layer_norm(again, sum, {}, gain, bias, epsilon).second;
    };
    x.add(ops::forget(context, Recompute::cheap, normed, branch(normed), remake), std::move(dropout));
  }

  const Parameter& gain;
  const Parameter& bias;
  double epsilon;
};

}  // namespace headroom::nn
