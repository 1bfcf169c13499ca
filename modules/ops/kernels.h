#pragma once

// The implementations behind the ops, on tensors and outside autograd. kernel_table.h says what each
// computes.

#include <array>
#include <functional>

#include "ops/kernel_table.h"
#include "ops/packing.h"
#include "ops/parameters.h"

namespace headroom::ops {

using Tensors = std::vector<Tensor>;

// An op's outputs, and the function from their gradients to its inputs'. The function holds what it needs,
// and adds the parameters' gradients itself. It may overwrite nothing that it is given.
struct Result {
  Tensors outputs;
  std::function<Tensors(const Tensors& gradients)> backward;
};

struct Dropout {
  Tensor keys;  // one a row; undefined: no dropout
  uint32_t site = 0;
  double rate = 0;

  [[nodiscard]] uint32_t threshold() const { return static_cast<uint32_t>(rate * 0x1p32); }
};

// Operands have a stride of 1 on one axis.
struct MatmulCall {
  Tensor a, b, bias, out;
  bool accumulate = false;
  bool coarse = false;  // 8 bits will do
};

struct NormCall {
  Tensor residual, branch;
  Parameter gain, bias;
  double epsilon;
  Dropout dropout;
  at::ScalarType type;
};

// q, k and v may be columns of wider tensors; k and v have the same strides.
struct AttentionCall {
  Tensor q, k, v;
  Packing queries, keys;
  int64_t heads;
  bool causal;
  Dropout dropout;
  bool trains = false;
};

struct Attended {
  Tensor out;
  // Writes the gradients of q, k and v into tensors with their strides.
  std::function<void(const Tensor& gradient, const std::array<Tensor, 3>& into)> backward;
};

struct CrossEntropyCall {
  Tensor logits;  // [rows, padded classes]
  int64_t classes;
  Tensor targets;
  double smoothing, scale;
  Tensor losses, gradient;  // outputs; `gradient` may be undefined, or `logits` itself
};

struct EmbeddingCall {
  Tensor ids, places;
  Parameter tokens, positions;
  double scale;
  Dropout dropout;
};

// The moments are of the parameter's type, or with `steps` they are raw::PackedMoments' ratios and levels.
struct AdamWCall {
  raw::AdamWStep step;
  Tensor squared_norm;
  Parameter parameter;
  Tensor moment1, moment2;
  Tensor steps;
  uint32_t key = 0;
};

struct Kernels {
  std::function<void(const MatmulCall&)> matmul;
  std::function<void(const Tensor& x, const Tensor& sums)> column_sum;
  std::function<Result(const Tensor& x, const Parameter& bias, Activation, const Dropout&)> bias_activation;
  std::function<Result(const NormCall&)> add_layer_norm;  // outputs: sum, normed; inputs: residual, branch
  std::function<Attended(const AttentionCall&)> attention;
  std::function<void(const CrossEntropyCall&)> cross_entropy;
  std::function<Result(const EmbeddingCall&)> embedding;
  std::function<void(const Tensor& x, const Tensor& sum)> squared_norm;
  std::function<void(const AdamWCall&)> adamw;
  std::function<Tensors(const Tensor& logits, int64_t count)> likeliest;  // outputs: logs, columns
};

// Plain ATen: any device and any floating-point type.
Kernels reference_kernels();

// Our own, from cpu/ or cuda/. Attention that the table does not serve goes to the reference.
Kernels fused_kernels(const raw::KernelTable& table, int integer_bits = 0);

// LibTorch's attention on a GPU for long sequences of one length, and `otherwise` for the rest.
decltype(Kernels::attention) with_libtorch_attention(decltype(Kernels::attention) otherwise);

}  // namespace headroom::ops
