// A row lives in the registers of the threads that share a threadIdx.y, so each input is read once.

#include <stdexcept>
#include <string>

#include "ops/cuda/kernels.h"
#include "ops/cuda/maths.cuh"
#include "ops/cuda/reductions.cuh"

namespace headroom::ops::cuda {
namespace {

constexpr int per_thread = 8;
constexpr int most_threads = 512;
// Packs of four keep both the fp32 and the 16-bit accesses of a warp contiguous.
constexpr int pack_size = 4;

template <int N>
HEADROOM_DEVICE int pack_column(int pack) {
  return (pack * blockDim.x + threadIdx.x) * N;
}

// This thread's share of a row; zeros beyond `width`, which is 0 where there is no row.
template <class T, int N>
struct Share {
  Pack<T, N> packs[per_thread / N];

  HEADROOM_DEVICE Share(const T* matrix, int64_t start, int width) {
#pragma unroll
    for (int p = 0; p < per_thread / N; ++p) {
      packs[p] = {};
      if (pack_column<N>(p) < width) packs[p] = load_pack<N>(matrix + start + pack_column<N>(p));
    }
  }
  HEADROOM_DEVICE Values<N> operator[](int p) const { return widen(packs[p]); }
};

// Reads `residual`, `branch`, `gain` and `bias`. Overwrites `sum`, `out`, `mean` and `inverse_deviation`.
template <class T, int N>
__global__ void __launch_bounds__(most_threads) add_layer_norm_kernel(raw::AddLayerNorm call) {
  constexpr int packs = per_thread / N;
  const int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
  const int64_t start = row * call.width;
  const int width = row < call.rows ? call.width : 0;
  const float per_column = 1.0F / static_cast<float>(call.width);
  const Share<float, N> residual(call.residual, start, width);
  const Share<T, N> branch(static_cast<const T*>(call.branch), start, call.branch != nullptr ? width : 0);
  const uint32_t key = width > 0 ? dropout_key(call.dropout, row) : 0;

  Values<N> x[packs];
  Values<1> total{};
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    x[p] = branch[p];
    apply_dropout(call.dropout, key, pack_column<N>(p), x[p]);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      x[p][i] += residual[p][i];
      total[0] += x[p][i];
    }
    if (call.branch != nullptr && pack_column<N>(p) < width)
      store(call.sum + start + pack_column<N>(p), x[p]);
  }
  const float mean = reduce_along_x(total, Sum{}, shared_memory<float>())[0] * per_column;

  Values<1> squares{};
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    if (pack_column<N>(p) >= width) continue;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      x[p][i] -= mean;
      squares[0] += x[p][i] * x[p][i];
    }
  }
  const float variance =
      reduce_along_x(squares, Sum{}, shared_memory<float>() + reduction_slots)[0] * per_column;
  const float inverse_deviation = rsqrtf(variance + call.epsilon);

#pragma unroll
  for (int p = 0; p < packs; ++p) {
    const int column = pack_column<N>(p);
    if (column >= width) continue;
    const Values<N> gain = load<N>(call.gain + column);
    const Values<N> bias = load<N>(call.bias + column);
#pragma unroll
    for (int i = 0; i < N; ++i) x[p][i] = x[p][i] * inverse_deviation * gain[i] + bias[i];
    store(static_cast<T*>(call.out) + start + column, x[p]);
  }
  if (threadIdx.x == 0 && width > 0) {
    call.mean[row] = mean;
    call.inverse_deviation[row] = inverse_deviation;
  }
}

// One row's input gradients, by the whole block. Adds the row's terms into `gain_sums` and `bias_sums`.
template <class T, int N>
HEADROOM_DEVICE void backward_row(const raw::AddLayerNormBackward& call, int64_t row, float* slots,
                                  Values<N> (&gain_sums)[per_thread / N],
                                  Values<N> (&bias_sums)[per_thread / N]) {
  constexpr int packs = per_thread / N;
  const int64_t start = row * call.width;
  const int width = row < call.rows ? call.width : 0;
  const Share<float, N> sum(call.sum, start, width);
  const Share<T, N> out_gradient(static_cast<const T*>(call.out_gradient), start, width);
  const Share<float, N> sum_gradient(call.sum_gradient, start, call.sum_gradient != nullptr ? width : 0);
  const Share<float, N> gain(call.gain, 0, width);
  const float mean = width > 0 ? call.mean[row] : 0;
  const float inverse_deviation = width > 0 ? call.inverse_deviation[row] : 0;
  const uint32_t key = width > 0 ? dropout_key(call.dropout, row) : 0;

  Values<N> normal[packs];
  Values<N> gradient[packs];  // of `normal`
  Values<2> totals{};
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    const Values<N> incoming = out_gradient[p];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      normal[p][i] = (sum[p][i] - mean) * inverse_deviation;
      gradient[p][i] = incoming[i] * gain[p][i];
      gain_sums[p][i] += incoming[i] * normal[p][i];
      bias_sums[p][i] += incoming[i];
      totals[0] += gradient[p][i];
      totals[1] += gradient[p][i] * normal[p][i];
    }
  }
  totals = reduce_along_x(totals, Sum{}, slots);

  const float per_column = 1.0F / static_cast<float>(call.width);
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    const int column = pack_column<N>(p);
    if (column >= width) continue;
    Values<N> result = sum_gradient[p];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      result[i] += inverse_deviation * (gradient[p][i] - (totals[0] + normal[p][i] * totals[1]) * per_column);
    }
    store(call.residual_gradient + start + column, result);
    if (call.branch_gradient == nullptr) continue;
    apply_dropout(call.dropout, key, column, result);
    store(static_cast<T*>(call.branch_gradient) + start + column, result);
  }
}

// Reads `sum`, its statistics, `gain` and both incoming gradients. Overwrites `residual_gradient`,
// `branch_gradient` and the block's row of partial sums: the gain's, then the bias's.
template <class T, int N>
__global__ void __launch_bounds__(most_threads)
    add_layer_norm_backward_kernel(raw::AddLayerNormBackward call, PartialSums partial) {
  constexpr int packs = per_thread / N;
  Values<N> gain_sums[packs] = {};
  Values<N> bias_sums[packs] = {};
  int slots = 0;  // two sets take turns, which saves a barrier a row
  for (int64_t first = int64_t{blockIdx.x} * blockDim.y; first < call.rows;
       first += int64_t{gridDim.x} * blockDim.y) {
    backward_row<T, N>(call, first + threadIdx.y, shared_memory<float>() + slots, gain_sums, bias_sums);
    slots = reduction_slots - slots;
  }
  if (call.gain_gradient == nullptr) return;
  float* sums = partial.data + blockIdx.x * partial.width;
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    const Values<N> gain_sum = sum_along_y(gain_sums[p]);
    const Values<N> bias_sum = sum_along_y(bias_sums[p]);
    if (threadIdx.y != 0 || pack_column<N>(p) >= call.width) continue;
    store(sums + pack_column<N>(p), gain_sum);
    store(sums + call.width + pack_column<N>(p), bias_sum);
  }
}

// As many rows as fit in `threads`, and at least one.
dim3 block_of_rows(int64_t width, unsigned threads) {
  if (constexpr int widest = per_thread * most_threads; width < 1 || width > widest) {
    throw std::runtime_error("the CUDA layer norm takes widths from 1 to " + std::to_string(widest) +
                             ", not " + std::to_string(width));
  }
  const auto across = static_cast<unsigned>(divide_up(width, per_thread * warp_size) * warp_size);
  return {across, std::max(1U, threads / across)};
}

}  // namespace

void add_layer_norm(const raw::AddLayerNorm& call, void* stream) {
  if (call.rows == 0) return;
  const dim3 threads = block_of_rows(call.width, 128);
  const bool whole_packs = call.width % pack_size == 0 &&
                           aligned(call.residual, call.branch, call.gain, call.bias, call.sum, call.out);
  with_scalar(call.type, [&]<class T>(T) {
    launch(whole_packs ? add_layer_norm_kernel<T, pack_size> : add_layer_norm_kernel<T, 1>,
           divide_up(call.rows, threads.y), threads, sizeof(float) * 2 * reduction_slots, stream, call);
  });
}

void add_layer_norm_backward(const raw::AddLayerNormBackward& call, void* stream) {
  if (call.rows == 0) return;
  const dim3 threads = block_of_rows(call.width, 256);
  const size_t shared_bytes = sizeof(float) * pack_size * threads.x * threads.y;
  const bool whole_packs =
      call.width % pack_size == 0 && aligned(call.sum, call.gain, call.out_gradient, call.sum_gradient,
                                             call.residual_gradient, call.branch_gradient);
  with_scalar(call.type, [&]<class T>(T) {
    auto* kernel =
        whole_packs ? add_layer_norm_backward_kernel<T, pack_size> : add_layer_norm_backward_kernel<T, 1>;
    const int64_t blocks =
        std::min<int64_t>(divide_up(call.rows, threads.y), resident_blocks(kernel, threads, shared_bytes));
    const PartialSums partial = reserve_partial_sums(blocks, 2 * call.width, stream);
    launch(kernel, partial.count, threads, shared_bytes, stream, call, partial);
    if (call.gain_gradient != nullptr) {
      add_partial_sums(partial, call.width, call.gain_gradient, call.bias_gradient, stream);
    }
  });
}

}  // namespace headroom::ops::cuda
