#pragma once

// From a step's logits, [hypotheses, vocabulary], to each hypothesis's next tokens. A token keeps the
// log-probability that the model gave it, whatever is done to choose it.

#include "decode/beam.h"
#include "decode/sampling.h"
#include "ops/packing.h"

namespace headroom::decode {

// The `count` likeliest for each, or the whole vocabulary if that is fewer.
std::vector<Continuation> likeliest(const ops::Tensor& logits, int64_t count, bool may_end);

// One drawn for each, by its chance in [0, 1).
std::vector<Continuation> drawn(const ops::Tensor& logits, const Sampling& sampling,
                                std::span<const double> chances, bool may_end);

}  // namespace headroom::decode
