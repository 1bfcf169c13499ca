// cuBLASLt is not emulated, so these run only on a GPU.

#include <cmath>

#include "tests/ops/cuda/arrays.h"

namespace headroom::ops::testing {
namespace {

struct Shape {
  int64_t m, n, k;
  int64_t padding = 0;  // of each stride
  bool misaligned = false;
};

struct Matrix {
  int64_t stride;
  bool transposed;
  Array values;

  Matrix(Scalar type, int64_t rows, int64_t columns, bool stored_transposed, const Shape& shape)
      : stride((stored_transposed ? rows : columns) + shape.padding),
        transposed(stored_transposed),
        values(type, random_numbers(stride * (transposed ? columns : rows)), shape.misaligned) {}

  [[nodiscard]] raw::Operand operand() const { return {values.data(), stride, transposed}; }
  double operator()(int64_t row, int64_t column) const {
    return values[transposed ? column * stride + row : row * stride + column];
  }
};

enum class Extra { none, bias, accumulate };

void check(const Shape& shape, const Matrix& a, const Matrix& b, Scalar out_type, Extra extra) {
  const Scalar type = a.values.type();
  const int64_t stride = shape.n + shape.padding;
  const Array bias(type, random_numbers(shape.n), shape.misaligned);
  const Array out(
      out_type,
      extra == Extra::accumulate ? random_numbers(shape.m * stride) : Numbers(shape.m * stride, NAN),
      shape.misaligned);
  kernels().matmul(
      {type, out_type, shape.m, shape.n, shape.k, a.operand(), b.operand(),
       extra == Extra::bias ? bias.data() : nullptr, out.data(), stride, extra == Extra::accumulate},
      nullptr);
  Numbers expected = out.initial();
  for (int64_t i = 0; i < shape.m; ++i) {
    for (int64_t j = 0; j < shape.n; ++j) {
      double& sum = expected[i * stride + j];
      if (extra != Extra::accumulate) sum = extra == Extra::bias ? bias[j] : 0;
      for (int64_t k = 0; k < shape.k; ++k) sum += a(i, k) * b(k, j);
    }
  }
  // Some of cuBLASLt's kernels round to 16 bits before they add the bias. TF32 would miss the fp32 floor.
  const double floor = extra == Extra::bias && out_type != Scalar::f32 ? 2 * rounding(type) : 1e-4;
  EXPECT_TRUE(matches(out, expected, {.floor = floor}))
      << "to " << name(out_type) << ", extra " << static_cast<int>(extra);
}

TEST(Matmul, MultipliesInEveryLayout) {
  for (const Scalar type : all_types) {
    if (type == Scalar::bf16 && !kernels().serves_attention(type, 64)) continue;  // Turing
    for (const Shape& shape : {Shape{0, 8, 8},
                               {1, 1, 1},
                               {1, 64, 32},
                               {37, 13, 29},
                               {72, 136, 64, 8},
                               {16, 24, 32, 0, true},
                               {32, 40, 4104}}) {
      for (const int layout : {0, 1, 2, 3}) {
        SCOPED_TRACE(::testing::Message() << name(type) << ' ' << shape.m << " x " << shape.k << " x "
                                          << shape.n << ", layout " << layout);
        const Matrix a(type, shape.m, shape.k, layout % 2 == 1, shape);
        const Matrix b(type, shape.k, shape.n, layout / 2 == 1, shape);
        for (const Extra extra : {Extra::none, Extra::bias, Extra::accumulate}) {
          check(shape, a, b, Scalar::f32, extra);
          if (type != Scalar::f32 && extra != Extra::accumulate) check(shape, a, b, type, extra);
        }
      }
    }
  }
}

}  // namespace
}  // namespace headroom::ops::testing
