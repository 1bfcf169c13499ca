#pragma once

// The entries of the CUDA kernel table. ops/kernel_table.h says what each computes.

#include "ops/kernel_table.h"

namespace headroom::ops::cuda {

void matmul(const raw::Matmul& call, void* stream);
void column_sum(const raw::ColumnSum& call, void* stream);
void bias_activation(const raw::BiasActivation& call, void* stream);
void bias_activation_backward(const raw::BiasActivation& call, void* stream);
void add_layer_norm(const raw::AddLayerNorm& call, void* stream);
void add_layer_norm_backward(const raw::AddLayerNormBackward& call, void* stream);
bool serves_attention(Scalar type, int64_t head_size);
void attention(const raw::Attention& call, void* stream);
void attention_backward(const raw::AttentionBackward& call, void* stream);
void cross_entropy(const raw::CrossEntropy& call, void* stream);
void embedding(const raw::Embedding& call, void* stream);
void embedding_backward(const raw::Embedding& call, void* stream);
void squared_norm(const raw::SquaredNorm& call, void* stream);
void adamw(const raw::AdamW& call, void* stream);

// For `matmul`, where cuBLASLt cannot add the bias: writes it, or zeros, into every row of `out`.
void fill_with_bias(const raw::Matmul& call, void* stream);

}  // namespace headroom::ops::cuda

extern "C" [[gnu::visibility("default")]] const headroom::ops::raw::KernelTable* headroom_cuda_kernels();
