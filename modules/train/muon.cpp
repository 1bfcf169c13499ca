#include "train/muon.h"

#include <cmath>

namespace headroom::train {

using ops::Tensor;

Muon::Muon(const ops::Kernels& kernels, const ops::Parameters& parameters) : kernels_(kernels) {
  int64_t largest = 0;
  for (const auto& entry : parameters.entries())
    largest = std::max(largest, entry.spec.linear ? entry.size() : 0);
  scratch_ = parameters.flat().copy.new_empty({4, largest});
}

// Newton-Schulz steps: each takes a singular value s to a s + b s^3 + c s^5.
Tensor Muon::orthogonalised(const Tensor& direction) const {
  constexpr double a = 3.4445, b = -4.775, c = 2.0315;
  const int64_t rows = direction.size(0), columns = direction.size(1), side = std::min(rows, columns);
  const auto room = [&](int64_t index, int64_t height, int64_t width) {
    return scratch_.as_strided({height, width}, {width, 1}, index * scratch_.size(1));
  };
  Tensor x = room(0, rows, columns), next = room(1, rows, columns);
  const Tensor gram = room(2, side, side), factor = room(3, side, side);
  const bool wide = rows == side;
  x.copy_(direction.div_(direction.norm().add_(1e-20)));
  for (int i = 0; i < 5; ++i) {
    kernels_.matmul({.a = wide ? x : x.t(), .b = wide ? x.t() : x, .out = gram});
    kernels_.matmul({.a = gram, .b = gram, .out = factor});
    factor.mul_(c).add_(gram, b).diagonal().add_(a);
    kernels_.matmul({.a = wide ? factor : x, .b = wide ? x : factor, .out = next});
    std::swap(x, next);
  }
  return x;
}

void Muon::apply(const Step& step, const ops::Parameter& matrix, const Tensor& momentum) const {
  constexpr double beta = 0.95;
  constexpr double size = 0.2;  // the root mean square of a step, over the rate
  const Tensor& work = matrix.gradient;
  momentum.lerp_(work.mul_(step.gradient_factor), 1 - beta);
  work.copy_(orthogonalised(work.lerp_(momentum, beta)));
  const double longer = static_cast<double>(std::max(work.size(0), work.size(1)));
  matrix.value.mul_(1 - step.rate * step.weight_decay).add_(work, -step.rate * size * std::sqrt(longer));
  if (matrix.copy.numel() > 0 && matrix.copy.scalar_type() != work.scalar_type())
    matrix.copy.copy_(matrix.value);
  work.zero_();
}

}  // namespace headroom::train
