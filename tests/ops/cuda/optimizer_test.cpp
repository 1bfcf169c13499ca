#include <cmath>

#include "tests/ops/cuda/arrays.h"

namespace headroom::ops::testing {
namespace {

TEST(SquaredNorm, AddsTheSquares) {
  for (const int64_t count : {0, 64, 1088, 64 * 301}) {
    const Array x(Scalar::f32, random_numbers(count));
    const Array sum(Scalar::f32, {3});
    kernels().squared_norm({count, x.floats(), sum.floats()}, nullptr);
    double expected = sum[0];
    for (const double value : x.initial()) expected += value * value;
    EXPECT_TRUE(matches(sum, {expected}, {.floor = 0})) << count;
  }
}

void check_adamw(Scalar type, int64_t count, double squared_norm, float max_norm) {
  SCOPED_TRACE(::testing::Message() << name(type) << ' ' << count << ", norm " << squared_norm << ", max "
                                    << max_norm);
  const raw::AdamWStep step{0.05F, 0.9F, 0.95F, 1e-3F, 0.1F, 3.69F, 7.01F, 1.0F / 128, max_norm};
  const Array norm(Scalar::f32, {squared_norm});
  const Array weights(Scalar::f32, random_numbers(count));
  const Array gradient(Scalar::f32, random_numbers(count, 128));
  const Array moment1(Scalar::f32, random_numbers(count));
  const Array moment2(Scalar::f32, random_numbers(count, 0.1, 1));
  const Array copy = Array::poisoned(type, count);
  const bool copies = type != Scalar::f32;
  kernels().adamw({type, count, step, norm.floats(), weights.floats(), gradient.floats(), moment1.floats(),
                   moment2.floats(), copies ? copy.data() : nullptr},
                  nullptr);

  const bool applied = std::isfinite(squared_norm);
  Numbers w = weights.initial();
  Numbers m = moment1.initial();
  Numbers v = moment2.initial();
  const double clip = std::min(1.0, max_norm / (std::sqrt(squared_norm) * step.unscale + 1e-6));
  for (int64_t i = 0; applied && i < count; ++i) {
    const double g = gradient[i] * step.unscale * clip;
    m[i] = std::lerp(g, m[i], step.beta1);
    v[i] = std::lerp(g * g, v[i], step.beta2);
    w[i] -= step.rate * (step.weight_decay * w[i] +
                         step.correction1 * m[i] / (std::sqrt(step.correction2 * v[i]) + step.epsilon));
  }
  EXPECT_TRUE(matches(weights, w, {.floor = 1e-6}));
  EXPECT_TRUE(matches(moment1, m));
  EXPECT_TRUE(matches(moment2, v));
  EXPECT_TRUE(matches(gradient, Numbers(count)));
  EXPECT_TRUE(matches(copy, applied && copies ? w : copy.initial()));
}

TEST(AdamW, UpdatesAndClips) {
  for (const Scalar type : all_types) {
    check_adamw(type, 0, 1, 1);
    check_adamw(type, 64, 100, 1);
    check_adamw(type, 2112, 1e6, 1);
    check_adamw(type, 1088, 1e6, INFINITY);
  }
}

TEST(AdamW, OnlyZeroesAfterAnOverflow) {
  check_adamw(Scalar::f16, 1088, INFINITY, 1);
  check_adamw(Scalar::f16, 1088, NAN, INFINITY);
}

}  // namespace
}  // namespace headroom::ops::testing
