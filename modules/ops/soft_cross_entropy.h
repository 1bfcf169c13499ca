#pragma once

#include "ops/ops.h"

namespace headroom::ops {

// linear_cross_entropy for a few rows whose targets are distributions: [rows, classes], in fp32. It ends the
// graph in the same way.
Tensor soft_cross_entropy(const Context& context, const Tensor& x, const Parameter& weight,
                          const Parameter& bias, const Tensor& targets);

}  // namespace headroom::ops
