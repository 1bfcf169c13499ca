#include "nn/sinusoid_embedding.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/logspace.h>

#include <cmath>

namespace headroom::nn {

Stream SinusoidEmbedding::operator()(const Context& context, const Tensor& ids,
                                     const Packing& packing) const {
  const int64_t width = tokens_.value.size(1);
  std::call_once(made_, [&] {
    const Tensor frequencies = at::logspace(0, -4, width / 2, 10, at::kDouble);
    const Tensor angles = at::arange(1, places + 1, at::kDouble).outer(frequencies);
    sinusoids_ = at::cat({angles.sin(), angles.cos()}, 1).to(tokens_.value.options());
  });
  return {ops::embedding(context, {ids, packing.places, tokens_, Parameter{sinusoids_}, std::sqrt(width),
                                   dropout_.in(context, packing)})};
}

}  // namespace headroom::nn
