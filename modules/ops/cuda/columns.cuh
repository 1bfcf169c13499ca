#pragma once

// The layout of kernels in which a thread keeps one pack of columns and walks down the rows, so that what
// belongs to a column (a bias, a running sum) stays in registers.

#include <algorithm>

#include "ops/cuda/reductions.cuh"

namespace headroom::ops::cuda {

constexpr int column_warps = 8;
constexpr int column_threads = warp_size * column_warps;
constexpr dim3 column_block(warp_size, column_warps);
// Rows that a thread loads before it uses the first.
constexpr int rows_in_flight = 4;

template <int N>
HEADROOM_DEVICE int64_t own_column() {
  return (int64_t{blockIdx.x} * warp_size + threadIdx.x) * N;
}

// Calls use(row, fetch(row)) for each of this thread's rows.
template <class Fetch, class Use>
HEADROOM_DEVICE void walk_rows(int64_t rows, Fetch fetch, Use use) {
  constexpr int block_rows = column_warps * rows_in_flight;
  for (int64_t first = int64_t{blockIdx.y} * block_rows + threadIdx.y; first < rows;
       first += int64_t{gridDim.y} * block_rows) {
    decltype(fetch(first)) fetched[rows_in_flight];
#pragma unroll
    for (int i = 0; i < rows_in_flight; ++i) {
      const int64_t row = first + i * column_warps;
      fetched[i] = fetch(row < rows ? row : first);
    }
#pragma unroll
    for (int i = 0; i < rows_in_flight; ++i) {
      const int64_t row = first + i * column_warps;
      if (row < rows) use(row, fetched[i]);
    }
  }
}

// The whole block calls it, with each thread's sums over its own rows.
template <int N>
HEADROOM_DEVICE void store_partial_sums(const PartialSums& partial, Values<N> sums) {
  sums = sum_along_y(sums);
  if (threadIdx.y == 0 && own_column<N>() < partial.width) {
    store(partial.data + blockIdx.y * partial.width + own_column<N>(), sums);
  }
}

inline dim3 column_grid(int64_t rows, int64_t packs) {
  return {static_cast<unsigned>(divide_up(packs, warp_size)),
          static_cast<unsigned>(std::min<int64_t>(divide_up(rows, column_warps * rows_in_flight), 65535))};
}

// Runs kernel(call, partial sums) with as many blocks as are resident at once, then adds into `sums`.
template <int N, class Call>
void launch_summing_columns(void (*kernel)(Call, PartialSums), const Call& call, float* sums, void* stream) {
  constexpr size_t shared_bytes = sizeof(float) * N * column_threads;
  dim3 blocks = column_grid(call.rows, call.width / N);
  const int64_t wanted = std::min(blocks.y, resident_blocks(kernel, column_block, shared_bytes) / blocks.x);
  const PartialSums partial = reserve_partial_sums(wanted, call.width, stream);
  blocks.y = partial.count;
  launch(kernel, blocks, column_block, shared_bytes, stream, call, partial);
  add_partial_sums(partial, sums, stream);
}

}  // namespace headroom::ops::cuda
