#include "ops/soft_cross_entropy.h"

#include "ops/graph.h"

namespace headroom::ops {

Tensor soft_cross_entropy(const Context& context, const Tensor& x, const Parameter& weight,
                          const Parameter& bias, const Tensor& targets) {
  const Tensor rows = x.detach().to(weight.value.scalar_type());
  const Tensor logs = bias.value.addmm(rows, weight.value.t()).log_softmax(1);
  Tensor loss = logs.mul(targets).sum().neg_();
  if (!context.training) return loss;

  const Tensor gradient = logs.exp().sub_(targets).mul_(context.gradient_scale);
  if (bias.gradient.defined()) bias.gradient.add_(gradient.sum(0));
  if (weight.gradient.defined()) weight.gradient.addmm_(gradient.t(), rows);
  const Tensor x_gradient = gradient.mm(weight.value).to(x.scalar_type());
  return record({x}, {{loss}, [x_gradient](const Tensors& /*gradients*/) { return Tensors{x_gradient}; }})[0];
}

}  // namespace headroom::ops
