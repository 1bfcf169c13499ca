#include "ops/cuda/columns.cuh"
#include "ops/cuda/kernels.h"
#include "ops/cuda/maths.cuh"

namespace headroom::ops::cuda {
namespace {

// Reads `ids`, `places` and those rows of the tables. Overwrites `rows`.
template <int N>
__global__ void __launch_bounds__(column_threads) embedding_kernel(raw::Embedding call) {
  const int64_t column = own_column<N>();
  if (column >= call.width) return;
  const auto look_up = [&](int64_t row) {
    Values<N> x = load<N>(call.tokens + call.ids[row] * call.width + column);
    const Values<N> position = call.positions != nullptr
                                   ? load<N>(call.positions + call.places[row] * call.width + column)
                                   : Values<N>{};
#pragma unroll
    for (int i = 0; i < N; ++i) x[i] = call.scale * x[i] + position[i];
    return x;
  };
  walk_rows(call.count, look_up, [&](int64_t row, Values<N> x) {
    apply_dropout(call.dropout, dropout_key(call.dropout, row), column, x);
    store(call.rows + row * call.width + column, x);
  });
}

// Going backward, many rows add into one row of a table. Each element of the table has one thread that owns
// it and adds its rows in order, so the sums do not depend on timing.
constexpr int owners = 256;
constexpr int scatter_threads = 256;
constexpr int scatter_in_flight = 16;
constexpr int scan_rows = 16 * scatter_threads;

// Lists, in order, which of `count` indices this block owns, and returns how many. `counts` has a slot a
// warp.
HEADROOM_DEVICE int list_owned(const int32_t* indices, int count, int* counts, int* list) {
  const int lane = threadIdx.x % warp_size;
  constexpr int rounds = scan_rows / scatter_threads;
  const int first = threadIdx.x / warp_size * rounds * warp_size + lane;
  uint32_t owned[rounds];
#pragma unroll
  for (int i = 0; i < rounds; ++i) {
    const int row = first + i * warp_size;
    owned[i] = row < count && static_cast<uint32_t>(indices[row]) % owners == blockIdx.x ? 1 : 0;
  }
  int found = 0;
#pragma unroll
  for (uint32_t& lanes : owned) {
    lanes = __ballot_sync(whole_warp, lanes);
    found += __popc(lanes);
  }
  if (lane == 0) counts[threadIdx.x / warp_size] = found;
  __syncthreads();
  int place = 0;
  int total = 0;
  for (unsigned warp = 0; warp < scatter_threads / warp_size; ++warp) {
    if (warp == threadIdx.x / warp_size) place = total;
    total += counts[warp];
  }
#pragma unroll
  for (int i = 0; i < rounds; ++i) {
    if ((owned[i] >> lane) & 1) list[place + __popc(owned[i] & ((1U << lane) - 1))] = first + i * warp_size;
    place += __popc(owned[i]);
  }
  __syncthreads();
  return total;
}

// Reads `rows` and `indices`. Accumulates `scale` times each row, after dropout, into table[indices[row]].
__global__ void __launch_bounds__(scatter_threads)
    embedding_backward_kernel(raw::Embedding call, const int32_t* indices, float* table, float scale) {
  const int64_t column = int64_t{blockIdx.y} * scatter_threads + threadIdx.x;
  int* list = shared_memory<int>();
  for (int64_t start = 0; start < call.count; start += scan_rows) {
    const int count = call.count - start < scan_rows ? call.count - start : scan_rows;
    const int owned = list_owned(indices + start, count, list + scan_rows, list);
    if (column >= call.width) continue;
    for (int first = 0; first < owned; first += scatter_in_flight) {
      Values<1> x[scatter_in_flight];
      int32_t index[scatter_in_flight];
      uint32_t key[scatter_in_flight];
#pragma unroll
      for (int i = 0; i < scatter_in_flight; ++i) {
        const int64_t row = start + list[first + i < owned ? first + i : first];
        x[i] = load<1>(call.rows + row * call.width + column);
        index[i] = indices[row];
        key[i] = dropout_key(call.dropout, row);
      }
#pragma unroll
      for (int i = 0; i < scatter_in_flight; ++i) {
        apply_dropout(call.dropout, key[i], column, x[i]);
        // Atomic only so that the thread need not wait for the old value.
        if (first + i < owned) atomicAdd(table + index[i] * call.width + column, scale * x[i][0]);
      }
    }
  }
}

}  // namespace

void embedding(const raw::Embedding& call, void* stream) {
  if (call.count == 0 || call.width == 0) return;
  const bool whole_packs =
      call.width % full_pack<float> == 0 && aligned(call.tokens, call.positions, call.rows);
  with_pack_size<full_pack<float>>(whole_packs, [&]<int N>(std::integral_constant<int, N>) {
    launch(embedding_kernel<N>, column_grid(call.count, call.width / N), column_block, 0, stream, call);
  });
}

void embedding_backward(const raw::Embedding& call, void* stream) {
  if (call.count == 0 || call.width == 0) return;
  const auto scatter = [&](const int32_t* indices, float* table, float scale) {
    if (table == nullptr) return;
    launch(embedding_backward_kernel, dim3(owners, divide_up(call.width, scatter_threads)), scatter_threads,
           sizeof(int) * (scan_rows + scatter_threads / warp_size), stream, call, indices, table, scale);
  };
  scatter(call.ids, call.tokens, call.scale);
  scatter(call.places, call.positions, 1);
}

}  // namespace headroom::ops::cuda
