#include "ops/packed_moments.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>

#include "runtime/random.h"

namespace headroom::ops {
namespace {

constexpr double zero_ratio = 128, largest_ratio = 126, largest_level = 254;

}  // namespace

std::pair<Tensor, Tensor> PackedMoments::unpack() const {
  const auto values = [&](const Tensor& codes, double zero, int64_t column) {
    return codes.view({-1, block})
        .to(steps.scalar_type())
        .sub_(zero)
        .mul_(steps.narrow(1, column, 1))
        .flatten();
  };
  const Tensor root = values(levels, 0, 1).square_();
  return {values(ratios, zero_ratio, 0).mul_(root), root.square()};
}

void PackedMoments::pack(const Tensor& moment1, const Tensor& moment2, uint32_t key) const {
  const Tensor spread = at::arange(block, steps.options()) / block;
  const auto write = [&](const Tensor& values, const Tensor& codes, double zero, double largest,
                         int64_t column) {
    const Tensor blocks = values.view({-1, block});
    const Tensor step = steps.narrow(1, column, 1).copy_(blocks.abs().amax(1, true) / largest);
    const Tensor chance = (spread + to_unit(random_bits(key, column))).frac_();
    codes.copy_(blocks.div(step + 1e-30).add_(zero).add_(chance).flatten());
  };
  const Tensor root = moment2.sqrt();
  write(moment1 / (root + 1e-18), ratios, zero_ratio, largest_ratio, 0);
  write(root.sqrt(), levels, 0, largest_level, 1);
}

}  // namespace headroom::ops
