#include "ops/cuda/kernels.h"

const headroom::ops::raw::KernelTable* headroom_cuda_kernels() {
  namespace cuda = headroom::ops::cuda;
  static constexpr headroom::ops::raw::KernelTable table{
      .matmul = cuda::matmul,
      .column_sum = cuda::column_sum,
      .bias_activation = cuda::bias_activation,
      .bias_activation_backward = cuda::bias_activation_backward,
      .add_layer_norm = cuda::add_layer_norm,
      .add_layer_norm_backward = cuda::add_layer_norm_backward,
      .serves_attention = cuda::serves_attention,
      .attention = cuda::attention,
      .attention_backward = cuda::attention_backward,
      .cross_entropy = cuda::cross_entropy,
      .embedding = cuda::embedding,
      .embedding_backward = cuda::embedding_backward,
      .squared_norm = cuda::squared_norm,
      .adamw = cuda::adamw,
  };
  return &table;
}
