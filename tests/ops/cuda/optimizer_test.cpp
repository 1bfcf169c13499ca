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

// One block's codes, and what a unit of each is worth.
struct Block {
  static constexpr int size = raw::PackedMoments::block;
  const uint8_t *ratios, *levels;
  double ratio_step, level_step;

  [[nodiscard]] double ratio(int i) const { return (ratios[i] - 128) * ratio_step; }
  [[nodiscard]] double level(int i) const { return levels[i] * level_step; }
};

void check_packed_adamw(Scalar type, int64_t count, double squared_norm) {
  SCOPED_TRACE(::testing::Message() << name(type) << ' ' << count << ", norm " << squared_norm);
  const raw::AdamWStep step{0.05F, 0.9F, 0.95F, 1e-3F, 0.1F, 3.69F, 7.01F, 1, INFINITY};
  const Array norm(Scalar::f32, {squared_norm});
  const Array weights(Scalar::f32, random_numbers(count)), gradient(Scalar::f32, random_numbers(count));
  const Array steps(Scalar::f32, random_numbers(2 * count / Block::size, 5e-4, 4e-3));
  const Array copy = Array::poisoned(type, count);
  const std::vector<int32_t> drawn = random_integers(2 * count, 256);
  const std::vector<uint8_t> before(drawn.begin(), drawn.end());
  const Buffer codes(before);
  auto* ratios = codes.data<uint8_t>();
  const bool copies = type != Scalar::f32, applied = std::isfinite(squared_norm);
  kernels().adamw({type,
                   count,
                   step,
                   norm.floats(),
                   weights.floats(),
                   gradient.floats(),
                   nullptr,
                   nullptr,
                   copies ? copy.data() : nullptr,
                   {ratios, ratios + count, steps.floats(), 77}},
                  nullptr);
  std::vector<uint8_t> after(before.size());
  download(after.data(), ratios, after.size());

  Numbers w = weights.initial(), expected_steps = steps.initial();
  const Numbers new_steps = steps.read();
  double worst = 0, bias = 0;  // in units of a code
  for (int64_t first = 0; applied && first < count; first += Block::size) {
    const int64_t at = 2 * first / Block::size;
    const Block old{&before[first], &before[count + first], steps[at], steps[at + 1]};
    const Block fresh{&after[first], &after[count + first], new_steps[at], new_steps[at + 1]};
    expected_steps[at] = expected_steps[at + 1] = 0;
    for (int i = 0; i < Block::size; ++i) {
      const double g = gradient[first + i];
      const double m = std::lerp(g, old.ratio(i) * std::pow(old.level(i), 2), step.beta1);
      const double v = std::lerp(g * g, std::pow(old.level(i), 4), step.beta2);
      w[first + i] -= step.rate * (step.weight_decay * w[first + i] +
                                   step.correction1 * m / (std::sqrt(step.correction2 * v) + step.epsilon));
      const double ratio = m / std::sqrt(v), level = std::pow(v, 0.25);
      expected_steps[at] = std::max(expected_steps[at], std::abs(ratio) / 126);
      expected_steps[at + 1] = std::max(expected_steps[at + 1], level / 254);
      for (const double error :
           {(fresh.ratio(i) - ratio) / fresh.ratio_step, (fresh.level(i) - level) / fresh.level_step}) {
        worst = std::max(worst, std::abs(error));
        bias += error / static_cast<double>(2 * count);
      }
    }
  }
  EXPECT_LT(worst, 1.01);
  EXPECT_LT(std::abs(bias), 2 / std::sqrt(count));
  EXPECT_EQ(after == before, !applied);
  EXPECT_TRUE(matches(steps, expected_steps));
  EXPECT_TRUE(matches(weights, w, {.floor = 1e-6}));
  EXPECT_TRUE(matches(gradient, Numbers(count)));
  EXPECT_TRUE(matches(copy, applied && copies ? w : copy.initial()));
}

TEST(AdamW, KeepsMomentsInEightBits) {
  for (const Scalar type : all_types) {
    for (const int64_t count : {64, 1024, 2112}) check_packed_adamw(type, count, 1);
  }
  check_packed_adamw(Scalar::f16, 1088, INFINITY);
}

}  // namespace
}  // namespace headroom::ops::testing
