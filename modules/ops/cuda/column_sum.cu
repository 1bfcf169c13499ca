#include "ops/cuda/columns.cuh"
#include "ops/cuda/kernels.h"

namespace headroom::ops::cuda {
namespace {

// Reads `x`. Overwrites one row of partial sums for each row of blocks.
template <class T, int N>
__global__ void __launch_bounds__(column_threads)
    column_sum_kernel(raw::ColumnSum call, PartialSums partial) {
  const int64_t column = own_column<N>();
  const T* x = static_cast<const T*>(call.x);
  Values<N> sums{};
  walk_rows(
      column < call.width ? call.rows : 0,
      [&](int64_t row) { return load_pack<N>(x + row * call.stride + column); },
      [&](int64_t /*row*/, const Pack<T, N>& pack) {
        const Values<N> values = widen(pack);
#pragma unroll
        for (int i = 0; i < N; ++i) sums[i] += values[i];
      });
  store_partial_sums(partial, sums);
}

// Reads the partial sums. Accumulates into `first` and `second`.
__global__ void add_partial_sums_kernel(PartialSums partial, int64_t split, float* first, float* second) {
  const int64_t column = own_column<1>();
  Values<1> sum{};
  if (column < partial.width) {
#pragma unroll 8
    for (int64_t row = threadIdx.y; row < partial.count; row += warp_size) {
      sum[0] += partial.data[row * partial.width + column];
    }
  }
  sum = sum_along_y(sum);
  if (threadIdx.y != 0 || column >= partial.width) return;
  (column < split ? first[column] : second[column - split]) += sum[0];
}

}  // namespace

void add_partial_sums(const PartialSums& partial, int64_t split, float* first, float* second, void* stream) {
  launch(add_partial_sums_kernel, divide_up(partial.width, warp_size), dim3(warp_size, warp_size),
         sizeof(float) * warp_size * warp_size, stream, partial, split, first, second);
}

void column_sum(const raw::ColumnSum& call, void* stream) {
  if (call.rows == 0 || call.width == 0) return;
  with_scalar(call.type, [&]<class T>(T) {
    const bool whole_packs =
        call.width % full_pack<T> == 0 && call.stride % full_pack<T> == 0 && aligned(call.x);
    with_pack_size<full_pack<T>>(whole_packs, [&]<int N>(std::integral_constant<int, N>) {
      launch_summing_columns<N>(column_sum_kernel<T, N>, call, call.sums, stream);
    });
  });
}

}  // namespace headroom::ops::cuda
