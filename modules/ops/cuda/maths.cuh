#pragma once

// The shared formulas for one thread, and dropout on top of them.

#include <cmath>

#include "ops/cuda/packs.cuh"

namespace headroom::ops::cuda {

constexpr float log2_e = 1.4426950409F;

using Floats = float;
using Words = uint32_t;
HEADROOM_DEVICE float fast_exp(float x) { return fast_exp2(x * log2_e); }
HEADROOM_DEVICE float fast_divide(float a, float b) { return a * fast_reciprocal(b); }
HEADROOM_DEVICE float absolute(float x) { return fabsf(x); }
HEADROOM_DEVICE float if_positive(float x, float yes, float no) { return x > 0 ? yes : no; }

#define HEADROOM_FORMULA HEADROOM_DEVICE
#include "ops/formulas.inc"

// Separate from its use, so that the load can be in flight together with the row's data.
HEADROOM_DEVICE uint32_t dropout_key(const raw::Dropout& dropout, int64_t row) {
  return dropout.keys != nullptr ? dropout.keys[row] : 0;
}

HEADROOM_DEVICE bool is_kept(const raw::Dropout& dropout, uint32_t row_hash, uint32_t column) {
  return dropout_bits(row_hash, column) >= dropout.threshold;
}

// `x` holds the columns from `column` on.
template <int N>
HEADROOM_DEVICE void apply_dropout(const raw::Dropout& dropout, uint32_t key, uint32_t column, Values<N>& x) {
  if (dropout.keys == nullptr) return;
  const uint32_t row_hash = dropout_row(key, dropout.site);
#pragma unroll
  for (int i = 0; i < N; ++i) x[i] = is_kept(dropout, row_hash, column + i) ? x[i] * dropout.scale : 0;
}

}  // namespace headroom::ops::cuda
