#pragma once

#include "ops/kernels.h"

namespace headroom::ops {

// Returns the result's outputs, joined to `inputs` in the autograd graph. It joins them even if no input
// needs a gradient, since the op's parameters may. What `backward` holds is freed as soon as it has run.
Tensors record(const Tensors& inputs, Result result);

// Runs the graph on this thread. With no `gradients`, the one output is a loss.
void backward(const Tensors& outputs, const Tensors& gradients = {});

}  // namespace headroom::ops
