#include "ops/packed_moments.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/logspace.h>
#include <ATen/ops/zeros.h>

#include "ops/cpu/table.h"
#include "tests/support.h"

namespace headroom::ops {
namespace {

// With a beta2 of 0.999 no update moves a moment by a whole code, so rounding to the nearest would never move
// it.
TEST(PackedMoments, FollowASlowAverageOfGradientsOfEverySize) {
  constexpr int64_t count = 1024;
  const Kernels exact = reference_kernels();
  for (const Kernels& kernels : {exact, fused_kernels(cpu::kernel_table())}) {
    const auto zeros = [] { return at::zeros({count}); };
    const auto parameter = [&] {
      const Tensor value = zeros();
      return Parameter{value, value, zeros()};
    };
    const PackedMoments packed{zeros().to(at::kByte), zeros().to(at::kByte), at::zeros({count / 64, 2})};
    AdamWCall narrow{{}, at::zeros({1}), parameter(), packed.ratios, packed.levels, packed.steps};
    AdamWCall wide{{}, at::zeros({1}), parameter(), zeros(), zeros()};
    const Tensor sizes = at::logspace(-5, -3, 64).repeat({count / 64});
    const auto generator = at::detail::createCPUGenerator(1);
    for (int step = 1; step <= 1500; ++step) {
      // Halfway, the small gradients grow and the large ones shrink.
      const Tensor gradient = zeros().normal_(0.3, 1, generator) * (step < 750 ? sizes : sizes.flip(0));
      const auto correction = [&](double beta) { return static_cast<float>(1 / (1 - std::pow(beta, step))); };
      narrow.step =
          wide.step = {1e-3F, 0.9F, 0.999F, 1e-8F, 0, correction(0.9), correction(0.999), 1, INFINITY};
      narrow.key = step;
      narrow.parameter.gradient.copy_(gradient);
      wide.parameter.gradient.copy_(gradient);
      kernels.adamw(narrow);
      exact.adamw(wide);
    }
    EXPECT_NEAR((packed.unpack().second / wide.moment2).mean().item<double>(), 1, 0.05);
    EXPECT_LT((narrow.parameter.value / wide.parameter.value - 1).abs().mean().item<double>(), 0.06);
  }
}

}  // namespace
}  // namespace headroom::ops
