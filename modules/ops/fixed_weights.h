#pragma once

#include "ops/kernels.h"

namespace headroom::ops {

// The CPU's kernels for a model that is only run. A matrix that lies in `weights` is packed for products at
// its first use and kept so, and must not change after that.
Kernels cpu_kernels_keeping(const Tensor& weights, int integer_bits);

}  // namespace headroom::ops
