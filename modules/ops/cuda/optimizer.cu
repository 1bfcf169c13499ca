#include <cfloat>
#include <stdexcept>

#include "ops/cuda/kernels.h"
#include "ops/cuda/maths.cuh"
#include "ops/cuda/reductions.cuh"

namespace headroom::ops::cuda {
namespace {

constexpr int threads = 256;
constexpr int n = full_pack<float>;

HEADROOM_DEVICE int64_t own_element() { return (int64_t{blockIdx.x} * threads + threadIdx.x) * n; }

// Reads `x`. Overwrites the block's partial sum.
__global__ void __launch_bounds__(threads) squared_norm_kernel(raw::SquaredNorm call, PartialSums partial) {
  Values<1> sum{};
#pragma unroll 4
  for (int64_t at = own_element(); at < call.count; at += int64_t{gridDim.x} * threads * n) {
    const Values<n> x = load<n>(call.x + at);
    sum[0] += (x[0] * x[0] + x[1] * x[1]) + (x[2] * x[2] + x[3] * x[3]);
  }
  sum = reduce_along_x(sum, Sum{}, shared_memory<float>());
  if (threadIdx.x == 0) partial.data[blockIdx.x] = sum[0];
}

// Updates a thread's weights, and the moments that it is given.
template <class T>
HEADROOM_DEVICE void update_weights(const raw::AdamW& call, int64_t at, float squared_norm,
                                    Values<n>& moment1, Values<n>& moment2) {
  const Values<n> gradient = load<n>(call.gradient + at);
  Values<n> weights = load<n>(call.weights + at);
  const float factor = gradient_factor(call.step, squared_norm);
#pragma unroll
  for (int i = 0; i < n; ++i)
    adamw_update(call.step, gradient[i] * factor, weights[i], moment1[i], moment2[i]);
  store(call.weights + at, weights);
  if (call.copy != nullptr) store(static_cast<T*>(call.copy) + at, weights);
}

// Reads `squared_norm`. Reads and overwrites the weights, the gradient and both moments. Overwrites `copy`.
template <class T>
__global__ void __launch_bounds__(threads) adamw_kernel(raw::AdamW call) {
  const int64_t at = own_element();
  if (at >= call.count) return;
  if (const float squared_norm = *call.squared_norm; squared_norm <= FLT_MAX) {
    Values<n> moment1 = load<n>(call.moment1 + at);
    Values<n> moment2 = load<n>(call.moment2 + at);
    update_weights<T>(call, at, squared_norm, moment1, moment2);
    store(call.moment1 + at, moment1);
    store(call.moment2 + at, moment2);
  }
  store(call.gradient + at, Values<n>{});
}

// The same with 8-bit moments. Half a warp has a block of them, and a thread's codes are one word. Threads
// past the end stay for the shuffles.
template <class T>
__global__ void __launch_bounds__(threads) packed_adamw_kernel(raw::AdamW call) {
  constexpr int block_size = raw::PackedMoments::block;
  const int64_t at = own_element(), block = at / block_size;
  const bool inside = at < call.count;
  if (const float squared_norm = *call.squared_norm; squared_norm <= FLT_MAX) {
    auto* ratios = reinterpret_cast<uint32_t*>(call.packed.ratios);
    auto* levels = reinterpret_cast<uint32_t*>(call.packed.levels);
    Values<n> moment1{}, moment2{};
    if (inside) {
      const uint32_t ratio = ratios[at / n], level = levels[at / n];
      const Values<2> steps = load<2>(call.packed.steps + 2 * block);
#pragma unroll
      for (int i = 0; i < n; ++i) {
        expand({static_cast<float>(ratio >> 8 * i & 0xFFU), static_cast<float>(level >> 8 * i & 0xFFU)},
               steps.values, moment1[i], moment2[i]);
      }
      update_weights<T>(call, at, squared_norm, moment1, moment2);
    }
    RatioAndLevel exact[n], top{};
#pragma unroll
    for (int i = 0; i < n; ++i) {
      exact[i] = compand(moment1[i], moment2[i]);
      top = {fmaxf(top.ratio, absolute(exact[i].ratio)), fmaxf(top.level, exact[i].level)};
    }
    const Values<2> steps{reduce_lanes<block_size / n>(top.ratio, Max{}) * (1 / largest_ratio),
                          reduce_lanes<block_size / n>(top.level, Max{}) * (1 / largest_level)};
    if (!inside) return;
    const auto place = static_cast<int>(at % block_size);
    uint32_t ratio = 0, level = 0;
#pragma unroll
    for (int i = 0; i < n; ++i) {
      const RatioAndLevel codes = to_codes(exact[i], steps.values, call.packed.key, block, place + i);
      ratio |= static_cast<uint32_t>(codes.ratio) << 8 * i;
      level |= static_cast<uint32_t>(codes.level) << 8 * i;
    }
    ratios[at / n] = ratio;
    levels[at / n] = level;
    if (place == 0) store(call.packed.steps + 2 * block, steps);
  }
  if (inside) store(call.gradient + at, Values<n>{});
}

template <class... T>
void require_whole_packs(int64_t count, const T*... buffers) {
  if (count % 64 != 0 || !aligned(buffers...)) {
    throw std::runtime_error(
        "the CUDA optimizer needs buffers that are 16-byte aligned and padded to 64 elements");
  }
}

}  // namespace

void squared_norm(const raw::SquaredNorm& call, void* stream) {
  if (call.count == 0) return;
  require_whole_packs(call.count, call.x);
  constexpr size_t shared_bytes = sizeof(float) * reduction_slots;
  const int64_t blocks = std::min<int64_t>(divide_up(call.count, threads * n),
                                           resident_blocks(squared_norm_kernel, threads, shared_bytes));
  const PartialSums partial = reserve_partial_sums(blocks, 1, stream);
  launch(squared_norm_kernel, partial.count, threads, shared_bytes, stream, call, partial);
  add_partial_sums(partial, call.sum, stream);
}

void adamw(const raw::AdamW& call, void* stream) {
  if (call.count == 0) return;
  require_whole_packs(call.count, call.weights, call.gradient, call.moment1, call.moment2, call.copy,
                      call.packed.ratios, call.packed.levels);
  with_scalar(call.type, [&]<class T>(T) {
    launch(call.moment1 != nullptr ? adamw_kernel<T> : packed_adamw_kernel<T>,
           divide_up(call.count, threads * n), threads, 0, stream, call);
  });
}

}  // namespace headroom::ops::cuda
