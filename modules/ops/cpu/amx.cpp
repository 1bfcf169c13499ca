#include "ops/cpu/amx.h"

#include <ATen/native/CPUBlas.h>

#include "runtime/cpu_features.h"

namespace headroom::ops::cpu {

void amx_multiply(const AmxProduct& p) {
  at::native::cpublas::brgemm(p.m, p.n, p.k, p.a_stride, p.b_stride, p.c_stride, p.add,
                              static_cast<const at::BFloat16*>(p.a), static_cast<const at::BFloat16*>(p.b),
                              p.c, true);
}

void amx_release() {
  if (cpu_features().amx) at::native::cpublas::brgemm_release(true);
}

}  // namespace headroom::ops::cpu
