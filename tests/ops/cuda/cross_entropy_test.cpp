#include <algorithm>
#include <cmath>

#include "tests/ops/cuda/arrays.h"

namespace headroom::ops::testing {
namespace {

struct Case {
  int64_t rows, classes, stride;
  float smoothing = 0;
  double deviation = 2;
  double mean = 0;
};

constexpr float scale = 1024;

struct Expected {
  Numbers losses, gradient;

  Expected(const Case& shape, const Numbers& logits, const std::vector<int32_t>& targets)
      : losses(shape.rows), gradient(logits.size()) {
    for (int64_t row = 0; row < shape.rows; ++row) {
      if (targets[row] < 0) continue;
      const double* x = &logits[row * shape.stride];
      const double max = *std::max_element(x, x + shape.classes);
      double sum = 0;
      for (int64_t i = 0; i < shape.classes; ++i) sum += std::exp(x[i] - max);
      for (int64_t i = 0; i < shape.classes; ++i) {
        const double wanted = (i == targets[row] ? 1.0 - shape.smoothing : 0) +
                              shape.smoothing / static_cast<double>(shape.classes);
        const double log_softmax = x[i] - max - std::log(sum);
        losses[row] -= wanted * log_softmax;
        gradient[row * shape.stride + i] = scale * (std::exp(log_softmax) - wanted);
      }
    }
  }
};

void check(Scalar type, Scalar logits_type, const Case& shape) {
  SCOPED_TRACE(::testing::Message() << name(logits_type) << " to " << name(type) << ", " << shape.classes
                                    << " classes");
  Numbers values = random_numbers(shape.rows * shape.stride, shape.deviation, shape.mean);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (i % shape.stride >= shape.classes) values[i] = i % 2 == 0 ? NAN : INFINITY;
  }
  const Array logits(logits_type, values);
  std::vector<int32_t> targets = random_integers(shape.rows, static_cast<int32_t>(shape.classes));
  if (shape.rows >= 3)
    std::ranges::copy(std::vector{static_cast<int32_t>(shape.classes - 1), -1, 0}, targets.begin());
  const Buffer target_buffer(targets);
  const Expected expected(shape, logits.initial(), targets);

  const auto run = [&](void* gradient) {
    const Array losses = Array::poisoned(Scalar::f32, shape.rows);
    kernels().cross_entropy(
        {type, logits_type, shape.rows, shape.classes, shape.stride, logits.data(),
         target_buffer.data<int32_t>(), shape.smoothing, scale, losses.floats(), gradient},
        nullptr);
    EXPECT_TRUE(matches(losses, expected.losses));
  };
  run(nullptr);
  const Array separate = Array::poisoned(type, std::ssize(values));
  const Array& gradient = type == logits_type ? logits : separate;
  run(gradient.data());
  EXPECT_TRUE(matches(gradient, expected.gradient, {.roundings = 1.1, .floor = 5e-6}));
}

TEST(CrossEntropy, GivesLossesAndGradient) {
  for (const Case& shape : {Case{0, 5, 64},
                            {3, 1, 64},
                            {5, 3, 64, 0.1F},
                            {4, 64, 64},
                            {4, 70, 256, 0.2F},
                            {5, 1003, 1024, 0.1F, 10, -200},
                            {3, 50257, 50304, 0.1F},
                            {1, 70001, 70016}}) {
    for (const Scalar type : all_types) {
      check(type, type, shape);
      if (type != Scalar::f32) check(type, Scalar::f32, shape);
    }
  }
}

}  // namespace
}  // namespace headroom::ops::testing
