// Highway compiles this file, and the kernels that it includes, once for each instruction set.

#include "ops/cpu/table.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <stdexcept>
#include <vector>

#include "ops/cpu/amx.h"
#include "ops/cpu/bf16.h"
#include "ops/cpu/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/table.cpp"
#define HWY_BROKEN_EMU128 1  // makes HWY_SCALAR the fallback under every compiler
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_SCALAR))
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headroom::ops::cpu::HWY_NAMESPACE {
namespace {

// Each file builds on those above it.
#include "ops/cpu/vectors.inc"
//
#include "ops/formulas.inc"
//
#include "ops/cpu/number_formats.inc"
#include "ops/cpu/rows.inc"
#include "ops/cpu/transpose.inc"
//
#include "ops/cpu/packing.inc"
#include "ops/cpu/tiles.inc"
//
#include "ops/cpu/adamw.inc"
#include "ops/cpu/add_layer_norm.inc"
#include "ops/cpu/attention.inc"
#include "ops/cpu/bias_activation.inc"
#include "ops/cpu/cross_entropy.inc"
#include "ops/cpu/embedding.inc"
#include "ops/cpu/likeliest.inc"
#include "ops/cpu/matmul.inc"

template <class Arguments, void (*Fp32)(const Arguments&), void (*Half)(const Arguments&)>
void by_type(const Arguments& arguments, void* /*stream*/) {
  Scalar type{};
  if constexpr (requires { arguments.type; }) {
    type = arguments.type;
  } else {
    type = arguments.forward.type;
  }
  if (type == Scalar::f16) throw std::runtime_error("the CPU kernels have no fp16");
  (type == Scalar::f32 ? Fp32 : Half)(arguments);
}

#define HEADROOM_TYPED(Arguments, kernel) .kernel = by_type<raw::Arguments, kernel<float>, kernel<Bf16>>

void matmul_kept(const raw::Matmul& call, KeptOperand& b) {
  (call.type == Scalar::f32 ? matmul_with<float> : matmul_with<Bf16>)(call, &b);
}

const raw::KernelTable* table() {
  static const raw::KernelTable kernels{
      HEADROOM_TYPED(Matmul, matmul),
      HEADROOM_TYPED(ColumnSum, column_sum),
      HEADROOM_TYPED(BiasActivation, bias_activation),
      HEADROOM_TYPED(BiasActivation, bias_activation_backward),
      HEADROOM_TYPED(AddLayerNorm, add_layer_norm),
      HEADROOM_TYPED(AddLayerNormBackward, add_layer_norm_backward),
      .serves_attention = serves_attention,
      HEADROOM_TYPED(Attention, attention),
      HEADROOM_TYPED(AttentionBackward, attention_backward),
      HEADROOM_TYPED(CrossEntropy, cross_entropy),
      .embedding = embedding,
      .embedding_backward = embedding_backward,
      .squared_norm = squared_norm,
      HEADROOM_TYPED(AdamW, adamw),
      .likeliest = likeliest,
  };
  return &kernels;
}

}  // namespace
}  // namespace headroom::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headroom::ops::cpu {

HWY_EXPORT(table);
HWY_EXPORT(matmul_kept);

const raw::KernelTable& kernel_table() {
  if (!cpu_features().avx512) hwy::DisableTargets(HWY_AVX3);
  return *HWY_DYNAMIC_DISPATCH(table)();
}

void matmul_keeping(const raw::Matmul& call, KeptOperand& b) { HWY_DYNAMIC_DISPATCH(matmul_kept)(call, b); }

}  // namespace headroom::ops::cpu
#endif
