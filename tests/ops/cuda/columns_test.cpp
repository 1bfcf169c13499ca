#include <cmath>
#include <numbers>

#include "tests/ops/cuda/arrays.h"

namespace headroom::ops::testing {
namespace {

TEST(ColumnSum, AddsEachColumn) {
  struct Case {
    int64_t rows, width, stride;
    bool misaligned = false;
  };
  for (const Scalar type : all_types) {
    for (const auto [rows, width, stride, misaligned] : {Case{0, 8, 8},
                                                         {1, 1, 1},
                                                         {37, 13, 13},
                                                         {203, 64, 72},
                                                         {70, 264, 264},
                                                         {9, 16, 19},
                                                         {33, 16, 16, true}}) {
      SCOPED_TRACE(::testing::Message() << name(type) << ' ' << rows << " x " << width);
      const Array x(type, random_numbers(rows * stride), misaligned);
      const Array sums(Scalar::f32, random_numbers(width));
      kernels().column_sum({type, rows, width, x.data(), stride, sums.floats()}, nullptr);
      Numbers expected = sums.initial();
      for (int64_t i = 0; i < rows * width; ++i) expected[i % width] += x[i / width * stride + i % width];
      EXPECT_TRUE(matches(sums, expected));
    }
  }
}

TEST(Matmul, OfNoTermsIsTheBias) {
  constexpr int64_t m = 35;
  constexpr int64_t n = 37;
  constexpr int64_t stride = 40;
  for (const Scalar type : all_types) {
    for (const Scalar out_type : {type, Scalar::f32}) {
      for (const bool has_bias : {false, true}) {
        const Array bias(type, random_numbers(n));
        const Array out = Array::poisoned(out_type, m * stride);
        kernels().matmul(
            {type, out_type, m, n, 0, {}, {}, has_bias ? bias.data() : nullptr, out.data(), stride, false},
            nullptr);
        Numbers expected = out.initial();
        for (int64_t i = 0; i < m * n; ++i) expected[i / n * stride + i % n] = has_bias ? bias[i % n] : 0;
        EXPECT_TRUE(matches(out, expected)) << name(type) << " to " << name(out_type);
      }
    }
  }
}

double activate(Activation kind, double x) {
  if (kind == Activation::relu) return std::max(x, 0.0);
  if (kind == Activation::gelu_erf) return x / 2 * std::erfc(-x / std::numbers::sqrt2);
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

double slope(Activation kind, double x) {
  if (kind == Activation::relu) return x > 0 ? 1 : 0;
  constexpr double step = 1e-5;
  return (activate(kind, x + step) - activate(kind, x - step)) / (2 * step);
}

struct ActivationCase {
  int64_t rows, width;
  double dropout = 0;
  bool bias = true;
  bool misaligned = false;
  double deviation = 2;
};

template <class Check>
void for_each_activation_case(Check check) {
  for (const Scalar type : all_types) {
    for (const Activation kind : {Activation::gelu_tanh, Activation::gelu_erf, Activation::relu}) {
      for (const ActivationCase& shape : {ActivationCase{0, 8},
                                          {9, 1},
                                          {37, 13, 0.3},
                                          {131, 64},
                                          {45, 264, 0.1},
                                          {40, 24, 0.5, false},
                                          {5, 16, 0, true, true},
                                          {9, 32, 0, true, false, 300}}) {
        SCOPED_TRACE(::testing::Message() << name(type) << ", activation " << static_cast<int>(kind) << ", "
                                          << shape.rows << " x " << shape.width);
        const Array x(type, random_numbers(shape.rows * shape.width, shape.deviation), shape.misaligned);
        const Array bias(Scalar::f32, shape.bias ? random_numbers(shape.width) : Numbers(shape.width));
        const DropoutMask mask(shape.rows, shape.dropout);
        Numbers inputs = x.initial();
        for (int64_t i = 0; i < std::ssize(inputs); ++i) inputs[i] += bias[i % shape.width];
        check(raw::BiasActivation{type, kind, shape.rows, shape.width, x.data(),
                                  shape.bias ? bias.floats() : nullptr, mask.arguments()},
              inputs, mask);
      }
    }
  }
}

TEST(BiasActivation, Forward) {
  for_each_activation_case([](raw::BiasActivation call, Numbers x, const DropoutMask& mask) {
    const Array out = Array::poisoned(call.type, std::ssize(x));
    call.out = out.data();
    kernels().bias_activation(call, nullptr);
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      x[i] = activate(call.activation, x[i]) * mask(i / call.width, i % call.width);
    }
    EXPECT_TRUE(matches(out, x));
  });
}

TEST(BiasActivation, Backward) {
  for_each_activation_case([](raw::BiasActivation call, Numbers x, const DropoutMask& mask) {
    const Array gradient(call.type, random_numbers(std::ssize(x)));
    const Array bias_gradient(Scalar::f32, random_numbers(call.width));
    Numbers sums = bias_gradient.initial();
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      x[i] = gradient[i] * slope(call.activation, x[i]) * mask(i / call.width, i % call.width);
      sums[i % call.width] += x[i];
    }
    const Array out = Array::poisoned(call.type, std::ssize(x));
    call.gradient = gradient.data();
    call.out = out.data();
    kernels().bias_activation_backward(call, nullptr);
    EXPECT_TRUE(matches(out, x));

    call.out = gradient.data();
    call.bias_gradient = bias_gradient.floats();
    kernels().bias_activation_backward(call, nullptr);
    EXPECT_TRUE(matches(gradient, x)) << "in place";
    EXPECT_TRUE(matches(bias_gradient, sums));
  });
}

}  // namespace
}  // namespace headroom::ops::testing
