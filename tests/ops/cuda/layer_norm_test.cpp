#include <cmath>
#include <stdexcept>

#include "tests/ops/cuda/arrays.h"

namespace headroom::ops::testing {
namespace {

constexpr float epsilon = 1e-5F;

struct Case {
  int64_t rows, width;
  double dropout = 0;
  bool whole = true;  // false: every optional argument is null
  bool misaligned = false;
  double mean = 0.5;
};

template <class Check>
void for_each_case(Check check) {
  for (const Scalar type : all_types) {
    for (const Case& shape : {Case{0, 8},
                              {2, 1},
                              {61, 13, 0.3},
                              {53, 128, 0.1},
                              {15, 768},
                              {7, 260, 0, false},
                              {5, 1023, 0.2},
                              {5, 4096},
                              {3, 64, 0, true, true},
                              {3, 512, 0, true, false, 30}}) {
      SCOPED_TRACE(::testing::Message() << name(type) << ' ' << shape.rows << " x " << shape.width);
      check(type, shape);
    }
  }
}

struct Statistics {
  Numbers mean, inverse_deviation;

  Statistics(const Numbers& x, int64_t width) : mean(x.size() / width), inverse_deviation(mean.size()) {
    const auto columns = static_cast<double>(width);
    for (size_t i = 0; i < x.size(); ++i) mean[i / width] += x[i] / columns;
    for (size_t i = 0; i < x.size(); ++i)
      inverse_deviation[i / width] += std::pow(x[i] - mean[i / width], 2) / columns;
    for (double& variance : inverse_deviation) variance = 1 / std::sqrt(variance + epsilon);
  }
};

TEST(AddLayerNorm, Forward) {
  for_each_case([](Scalar type, const Case& shape) {
    const int64_t width = shape.width;
    const int64_t size = shape.rows * width;
    const Array residual(Scalar::f32, random_numbers(size, 2, shape.mean));
    const Array branch(type, random_numbers(size), shape.misaligned);
    const Array gain(Scalar::f32, random_numbers(width));
    const Array bias(Scalar::f32, random_numbers(width));
    const DropoutMask mask(shape.rows, shape.dropout);
    const Array sum = Array::poisoned(Scalar::f32, size);
    const Array out = Array::poisoned(type, size);
    const Array mean = Array::poisoned(Scalar::f32, shape.rows);
    const Array inverse_deviation = Array::poisoned(Scalar::f32, shape.rows);
    kernels().add_layer_norm(
        {type, shape.rows, width, residual.floats(), shape.whole ? branch.data() : nullptr, mask.arguments(),
         gain.floats(), bias.floats(), epsilon, sum.floats(), out.data(), mean.floats(),
         inverse_deviation.floats()},
        nullptr);

    Numbers x = residual.initial();
    for (int64_t i = 0; shape.whole && i < size; ++i) x[i] += branch[i] * mask(i / width, i % width);
    EXPECT_TRUE(matches(sum, shape.whole ? x : sum.initial()));
    const Statistics statistics(x, width);
    EXPECT_TRUE(matches(mean, statistics.mean));
    EXPECT_TRUE(matches(inverse_deviation, statistics.inverse_deviation));
    for (int64_t i = 0; i < size; ++i) {
      const double normal = (x[i] - statistics.mean[i / width]) * statistics.inverse_deviation[i / width];
      x[i] = normal * gain[i % width] + bias[i % width];
    }
    EXPECT_TRUE(matches(out, x));
  });
}

TEST(AddLayerNorm, Backward) {
  for_each_case([](Scalar type, const Case& shape) {
    const int64_t width = shape.width;
    const int64_t size = shape.rows * width;
    const Array sum(Scalar::f32, random_numbers(size, 2, shape.mean));
    const Statistics statistics(sum.initial(), width);
    const Array mean(Scalar::f32, statistics.mean);
    const Array inverse_deviation(Scalar::f32, statistics.inverse_deviation);
    const Array gain(Scalar::f32, random_numbers(width));
    const DropoutMask mask(shape.rows, shape.dropout);
    const Array out_gradient(type, random_numbers(size), shape.misaligned);
    const Array sum_gradient(Scalar::f32, shape.whole ? random_numbers(size) : Numbers(size));
    const Array residual_gradient = Array::poisoned(Scalar::f32, size);
    const Array branch_gradient = Array::poisoned(type, size);
    const Array gain_gradient(Scalar::f32, random_numbers(width));
    const Array bias_gradient(Scalar::f32, random_numbers(width));
    const auto optional = [&](auto* pointer) { return shape.whole ? pointer : nullptr; };
    kernels().add_layer_norm_backward(
        {type, shape.rows, width, sum.floats(), mean.floats(), inverse_deviation.floats(), gain.floats(),
         mask.arguments(), out_gradient.data(), optional(sum_gradient.floats()), residual_gradient.floats(),
         optional(branch_gradient.data()), optional(gain_gradient.floats()),
         optional(bias_gradient.floats())},
        nullptr);

    const auto normal = [&](int64_t i) { return (sum[i] - mean[i / width]) * inverse_deviation[i / width]; };
    const auto normal_gradient = [&](int64_t i) { return out_gradient[i] * gain[i % width]; };
    Numbers gains = gain_gradient.initial();
    Numbers biases = bias_gradient.initial();
    Numbers along_ones(shape.rows);
    Numbers along_normal(shape.rows);
    for (int64_t i = 0; i < size; ++i) {
      gains[i % width] += out_gradient[i] * normal(i);
      biases[i % width] += out_gradient[i];
      along_ones[i / width] += normal_gradient(i) / static_cast<double>(width);
      along_normal[i / width] += normal_gradient(i) * normal(i) / static_cast<double>(width);
    }
    Numbers x = sum_gradient.initial();
    for (int64_t i = 0; i < size; ++i) {
      const int64_t row = i / width;
      x[i] += inverse_deviation[row] * (normal_gradient(i) - along_ones[row] - normal(i) * along_normal[row]);
    }
    EXPECT_TRUE(matches(residual_gradient, x));
    if (!shape.whole) return;
    for (int64_t i = 0; i < size; ++i) x[i] *= mask(i / width, i % width);
    EXPECT_TRUE(matches(branch_gradient, x));
    EXPECT_TRUE(matches(gain_gradient, gains));
    EXPECT_TRUE(matches(bias_gradient, biases));
  });
}

TEST(AddLayerNorm, RefusesARowTooWideForItsRegisters) {
  EXPECT_THROW(kernels().add_layer_norm({.type = Scalar::f32, .rows = 1, .width = 4097}, nullptr),
               std::runtime_error);
}

}  // namespace
}  // namespace headroom::ops::testing
