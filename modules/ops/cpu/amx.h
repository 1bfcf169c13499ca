#pragma once

// bf16 products on Intel's matrix registers, through the kernels that oneDNN generates.

#include <cstdint>

namespace headroom::ops::cpu {

// c[m, n] += a[m, k] b[k, n], where rows 2i and 2i + 1 of b are interleaved.
struct AmxProduct {
  int64_t m, n, k;
  const void *a, *b;
  float* c;
  int64_t a_stride, b_stride, c_stride;
  bool add;  // false: overwrites c
};

void amx_multiply(const AmxProduct& product);

// Call after a thread's last product of a task: LibTorch's own kernels configure the same registers.
void amx_release();

}  // namespace headroom::ops::cpu
