#include "ops/cpu/tile_product.h"

#include <ATen/native/CPUBlas.h>

#include <bit>

#include "ops/cpu/threads.h"

namespace headroom::ops::cpu {
namespace {

void bf16_kernel(const Tile& t, const Bf16* a, const Bf16* b, float* c) {
  at::native::cpublas::brgemm(t.m, t.n, t.k, t.a_stride, t.b_stride, t.c_stride, t.add,
                              reinterpret_cast<const at::BFloat16*>(a),
                              reinterpret_cast<const at::BFloat16*>(b), c, true);
}

float widen(Bf16 x) { return std::bit_cast<float>(uint32_t{x.bits} << 16); }

}  // namespace

bool has_bf16_tiles() {
  // LibTorch has no query for this, but refuses the interleaved layout exactly where it has no kernel.
  static const bool has = [] {
    const Bf16 zeros[2] = {};
    float sum = 0;
    try {
      bf16_kernel({.m = 1, .n = 1, .k = 2, .a_stride = 2, .b_stride = 1, .c_stride = 1}, zeros, zeros, &sum);
    } catch (const std::exception&) {
      return false;
    }
    release_tiles();
    return true;
  }();
  return has;
}

void tile_product(const Tile& t, const float* a, const float* b, float* c) {
  at::native::cpublas::brgemm(t.m, t.n, t.k, t.a_stride, t.b_stride, t.c_stride, t.add, a, b, c, false);
}

void tile_product(const Tile& t, const Bf16* a, const Bf16* b, float* c) {
  if (has_bf16_tiles()) return bf16_kernel(t, a, b, c);
  thread_local Scratch scratch;
  auto* wide_a = scratch.get<float>((t.m + t.n) * t.k);
  float* wide_b = wide_a + t.m * t.k;
  for (int64_t i = 0; i < t.m; ++i) {
    for (int64_t p = 0; p < t.k; ++p) wide_a[i * t.k + p] = widen(a[i * t.a_stride + p]);
  }
  for (int64_t p = 0; p < t.k; ++p) {
    for (int64_t j = 0; j < t.n; ++j) wide_b[p * t.n + j] = widen(b[(p / 2 * t.b_stride + j) * 2 + p % 2]);
  }
  tile_product({t.m, t.n, t.k, t.k, t.n, t.c_stride, t.add}, wide_a, wide_b, c);
}

void release_tiles() { at::native::cpublas::brgemm_release(true); }

}  // namespace headroom::ops::cpu
