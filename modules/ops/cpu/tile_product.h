#pragma once

// oneDNN's single-threaded product kernels, which it generates for AVX2, AVX-512 or AMX.

#include <cstdint>

namespace headroom::ops::cpu {

struct Bf16 {
  uint16_t bits;
};

// c[m, n] (+)= a[m, k] b[k, n]. In bf16, rows 2i and 2i + 1 of b are interleaved.
struct Tile {
  int64_t m, n, k;
  int64_t a_stride, b_stride, c_stride;
  bool add;
};

void tile_product(const Tile& tile, const float* a, const float* b, float* c);
void tile_product(const Tile& tile, const Bf16* a, const Bf16* b, float* c);

// Call after a thread's last product of a task: LibTorch's own kernels configure the same AMX registers.
void release_tiles();

// Whether oneDNN has bf16 kernels for this CPU. Where it has none, bf16 is multiplied as fp32.
bool has_bf16_tiles();

}  // namespace headroom::ops::cpu
