#pragma once

// The fused kernels' contract, on raw pointers and free of LibTorch. `cpu/` and `cuda/` each fill one table.
//
// Matrices are row-major, and dense unless they have a stride, which counts elements. A `void*` holds the
// call's `type`. Arithmetic is fp32. Outputs are overwritten, except where the comment says "adds". Any count
// of rows may be 0, and any width is allowed unless the kernel says otherwise.

#include <cstdint>

namespace headroom::ops {

enum class Scalar : uint8_t { f32, bf16, f16 };
enum class Activation : uint8_t { gelu_tanh, gelu_erf, relu };

namespace raw {

// Element (row, column) is kept, and scaled by 1 / (1 - rate), if
// dropout_bits(dropout_row(keys[row], site), column) >= threshold. See formulas.inc.
struct Dropout {
  const uint32_t* keys = nullptr;  // one a row; null: no dropout
  uint32_t site = 0;
  uint32_t threshold = 0;  // rate * 2^32
  float scale = 1;
};

struct Operand {
  const void* data;
  int64_t stride;
  bool transposed;  // stored as its transpose
};

// out[m, n] = a[m, k] b[k, n] + bias[n]
struct Matmul {
  Scalar type;
  Scalar out_type;  // `type` or f32
  int64_t m, n, k;
  Operand a, b;
  const void* bias;  // may be null
  void* out;
  int64_t out_stride;
  bool accumulate;       // adds into `out`, which is then f32, with no bias
  int integer_bits = 0;  // the CPU multiplies f32 as scaled integers if this is 16, and bf16 if it is 8
};

// Adds each column's sum into `sums`.
struct ColumnSum {
  Scalar type;
  int64_t rows, width;
  const void* x;
  int64_t stride;
  float* sums;
};

// Forward: out = dropout(activation(x + bias)).
// Backward: out = the gradient of x, from `gradient`, which it may alias; adds into `bias_gradient`.
struct BiasActivation {
  Scalar type;
  Activation activation;
  int64_t rows, width;
  const void* x;
  const float* bias;  // may be null
  Dropout dropout;
  void* out;
  const void* gradient;
  float* bias_gradient;  // may be null
};

// sum = residual + dropout(branch); out = layer_norm(sum) * gain + bias.
struct AddLayerNorm {
  Scalar type;
  int64_t rows, width;
  const float* residual;
  const void* branch;  // null: the sum is `residual`, and `sum` is not written
  Dropout dropout;
  const float *gain, *bias;
  float epsilon;
  float* sum;
  void* out;
  float *mean, *inverse_deviation;  // [rows]
};

// residual_gradient = sum_gradient + the layer norm's; branch_gradient = dropout(residual_gradient).
struct AddLayerNormBackward {
  Scalar type;
  int64_t rows, width;
  const float *sum, *mean, *inverse_deviation, *gain;
  Dropout dropout;
  const void* out_gradient;
  const float* sum_gradient;  // may be null
  float* residual_gradient;
  void* branch_gradient;                 // may be null
  float *gain_gradient, *bias_gradient;  // adds; both null if frozen
};

// Sequence s is rows starts[s] to ends[s] - 1. Sequences do not overlap, and may be empty.
struct Sequences {
  const int32_t *starts, *ends;
  int64_t rows;     // of the whole matrix
  int64_t longest;  // of any sequence
};

// out = dropout(softmax(q k' / sqrt(head_size))) v, for each sequence and head. A head is `head_size`
// neighbouring columns. If causal, query i of Q sees keys 0 to i + K - Q, and K >= Q. A query with no key
// gives zeros. Dropout's row is the query's, and its column is attention_column(head, the key's place in its
// sequence).
struct Attention {
  Scalar type;
  int64_t sequences, heads, head_size;
  bool causal;
  Sequences queries, keys;
  const void *q, *k, *v;
  int64_t q_stride, kv_stride;
  Dropout dropout;
  void* out;           // [query rows, heads * head_size]
  float* log_sum_exp;  // [heads, query rows], of the scaled scores, base e
};

// Reads `forward.out` and `forward.log_sum_exp`. Writes the rows that belong to a sequence.
struct AttentionBackward {
  Attention forward;
  const void* out_gradient;
  void *q_gradient, *k_gradient, *v_gradient;  // with the strides of q, k and v
  float* scratch;                              // [heads, query rows]
};

// With t = (1 - smoothing) one_hot(target) + smoothing / classes:
// losses[row] = -sum(t log_softmax(logits)); gradient = scale (softmax(logits) - t).
// A row whose target is negative gets zeros. Columns `classes` to `stride` - 1 are padding: whatever they
// hold is ignored, and their gradient is written as 0. `stride` is a multiple of 64.
struct CrossEntropy {
  Scalar type;         // of the gradient
  Scalar logits_type;  // `type` or f32
  int64_t rows, classes, stride;
  const void* logits;
  const int32_t* targets;
  float smoothing, scale;
  float* losses;
  void* gradient;  // may be null; may alias `logits` if the types are the same
};

// Each row's `count` highest values of log_softmax(logits), in falling order, and their columns.
struct Likeliest {
  int64_t rows, classes, stride, count;
  const float* logits;
  float* logs;
  int64_t* columns;
};

// Forward: rows[i] = dropout(scale * tokens[ids[i]] + positions[places[i]]).
// Backward: reads `rows` as that gradient, and adds into `tokens` and `positions`, either of which may be
// null.
struct Embedding {
  int64_t count, width;
  const int32_t *ids, *places;
  float *tokens, *positions;
  float scale;
  Dropout dropout;
  float* rows;
};

// Adds the sum of squares into `*sum`. `count` is a multiple of 64.
struct SquaredNorm {
  int64_t count;
  const float* x;
  float* sum;
};

struct AdamWStep {
  float rate, beta1, beta2, epsilon, weight_decay;
  float correction1, correction2;  // 1 / (1 - beta^step)
  float unscale;                   // 1 / the loss scale
  float max_norm;                  // of the unscaled gradient; infinity: no clipping
};

// Both moments in a byte each, by blocks of 64 weights. formulas.inc has the code.
struct PackedMoments {
  static constexpr int64_t block = 64;
  uint8_t *ratios, *levels;
  float* steps;  // [blocks, 2]: what one unit of a ratio and of a level is worth
  uint32_t key;  // seeds the rounding
};

// One optimizer group, which is one run of the flat buffers; `count` is a multiple of 64. Updates the
// weights, both moments and the copy, and zeroes the gradient. If `*squared_norm` is not finite it only
// zeroes.
struct AdamW {
  Scalar type;
  int64_t count;
  AdamWStep step;
  const float* squared_norm;  // of the whole scaled gradient
  float *weights, *gradient, *moment1, *moment2;
  void* copy;              // null if there is none
  PackedMoments packed{};  // serves if the moments are null
};

// `stream` is a cudaStream_t, or null on the CPU. A kernel throws std::runtime_error if it cannot run.
template <class Arguments>
using Kernel = void (*)(const Arguments&, void* stream);

struct KernelTable {
  Kernel<Matmul> matmul;
  Kernel<ColumnSum> column_sum;
  Kernel<BiasActivation> bias_activation, bias_activation_backward;
  Kernel<AddLayerNorm> add_layer_norm;
  Kernel<AddLayerNormBackward> add_layer_norm_backward;
  bool (*serves_attention)(Scalar type, int64_t head_size);
  Kernel<Attention> attention;
  Kernel<AttentionBackward> attention_backward;
  Kernel<CrossEntropy> cross_entropy;
  Kernel<Embedding> embedding, embedding_backward;
  Kernel<SquaredNorm> squared_norm;
  Kernel<AdamW> adamw;
  Kernel<Likeliest> likeliest = nullptr;  // null: the reference serves
};

}  // namespace raw
}  // namespace headroom::ops
