#pragma once

// From a step's logits, [hypotheses, vocabulary], to each hypothesis's next tokens. A token keeps the
// log-probability that the model gave it, whatever is done to choose it.

#include "decode/beam.h"
#include "decode/sampling.h"
#include "ops/kernels.h"

namespace headroom::decode {

// As many for each, among them its `count` likeliest. A token that may not come has minus infinity.
std::vector<Continuation> likeliest(const ops::Kernels& kernels, const ops::Tensor& logits, int64_t count,
                                    bool may_end);

// One drawn for each, by its chance in [0, 1).
std::vector<Continuation> drawn(const ops::Tensor& logits, const Sampling& sampling,
                                std::span<const double> chances, bool may_end);

}  // namespace headroom::decode
