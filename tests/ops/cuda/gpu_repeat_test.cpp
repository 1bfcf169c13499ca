// Only on a GPU can the order of a sum vary from call to call.

#include "tests/ops/cuda/arrays.h"

namespace headroom::ops::testing {
namespace {

constexpr int64_t rows = 5000;
constexpr int64_t width = 64;

template <class Add>
void expect_same_bits(int64_t count, Add add_into) {
  const auto sum = [&] {
    const Array sums(Scalar::f32, Numbers(count));
    add_into(sums.floats());
    return sums.read();
  };
  const Numbers first = sum();
  EXPECT_NE(first, Numbers(count));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(sum(), first);
}

TEST(Reductions, GiveTheSameBitsEachTime) {
  const Array x(Scalar::f32, random_numbers(rows * width));
  expect_same_bits(1, [&](float* sum) { kernels().squared_norm({rows * width, x.floats(), sum}, nullptr); });
  expect_same_bits(width, [&](float* sums) {
    kernels().column_sum({Scalar::f32, rows, width, x.data(), width, sums}, nullptr);
  });
  constexpr int32_t vocabulary = 5;
  const Buffer ids(random_integers(rows, vocabulary));
  expect_same_bits(vocabulary * width, [&](float* table) {
    kernels().embedding_backward({.count = rows,
                                  .width = width,
                                  .ids = ids.data<int32_t>(),
                                  .tokens = table,
                                  .scale = 1,
                                  .rows = x.floats()},
                                 nullptr);
  });
}

}  // namespace
}  // namespace headroom::ops::testing
