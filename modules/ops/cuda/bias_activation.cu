#include "ops/cuda/columns.cuh"
#include "ops/cuda/kernels.h"
#include "ops/cuda/maths.cuh"

namespace headroom::ops::cuda {
namespace {

template <class T, int N>
struct Fetched {
  Pack<T, N> x, gradient;
  uint32_t key;
};

// Reads `x`, `bias` and, going backward, `gradient`. Overwrites `out`, and any partial sums of its columns.
template <class T, int N, Activation Kind, bool Backward>
__global__ void __launch_bounds__(column_threads)
    bias_activation_kernel(raw::BiasActivation call, PartialSums partial) {
  const int64_t column = own_column<N>();
  const bool inside = column < call.width;
  const Values<N> bias = inside && call.bias != nullptr ? load<N>(call.bias + column) : Values<N>{};
  Values<N> sums{};
  const auto fetch = [&](int64_t row) {
    const int64_t at = row * call.width + column;
    Fetched<T, N> fetched{
        load_pack<N>(static_cast<const T*>(call.x) + at), {}, dropout_key(call.dropout, row)};
    if constexpr (Backward) fetched.gradient = load_pack<N>(static_cast<const T*>(call.gradient) + at);
    return fetched;
  };
  walk_rows(inside ? call.rows : 0, fetch, [&](int64_t row, const Fetched<T, N>& fetched) {
    const Values<N> gradient = widen(fetched.gradient);
    Values<N> x = widen(fetched.x);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const ValueAndSlope result = activate<Kind>(x[i] + bias[i]);
      x[i] = Backward ? result.slope * gradient[i] : result.value;
    }
    apply_dropout(call.dropout, fetched.key, column, x);
    store(static_cast<T*>(call.out) + row * call.width + column, x);
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] += x[i];
  });
  if (Backward && partial.data != nullptr) store_partial_sums(partial, sums);
}

template <class T, int N, bool Backward>
void launch_bias_activation(const raw::BiasActivation& call, void* stream) {
  auto* kernel = bias_activation_kernel<T, N, Activation::relu, Backward>;
  if (call.activation == Activation::gelu_tanh)
    kernel = bias_activation_kernel<T, N, Activation::gelu_tanh, Backward>;
  if (call.activation == Activation::gelu_erf)
    kernel = bias_activation_kernel<T, N, Activation::gelu_erf, Backward>;
  if (Backward && call.bias_gradient != nullptr) {
    launch_summing_columns<N>(kernel, call, call.bias_gradient, stream);
  } else {
    launch(kernel, column_grid(call.rows, call.width / N), column_block, 0, stream, call, PartialSums{});
  }
}

template <bool Backward>
void dispatch(const raw::BiasActivation& call, void* stream) {
  if (call.rows == 0 || call.width == 0) return;
  with_scalar(call.type, [&]<class T>(T) {
    const bool whole_packs =
        call.width % full_pack<T> == 0 && aligned(call.x, call.bias, call.out, call.gradient);
    with_pack_size<full_pack<T>>(whole_packs, [&]<int N>(std::integral_constant<int, N>) {
      launch_bias_activation<T, N, Backward>(call, stream);
    });
  });
}

}  // namespace

void bias_activation(const raw::BiasActivation& call, void* stream) { dispatch<false>(call, stream); }
void bias_activation_backward(const raw::BiasActivation& call, void* stream) { dispatch<true>(call, stream); }

}  // namespace headroom::ops::cuda
