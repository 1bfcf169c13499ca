// A block takes a row in two passes: the softmax's statistics, then the gradient. Between them the row waits
// in shared memory. What does not fit there is read again first, while L2 still has it.

#include <algorithm>
#include <cfloat>
#include <stdexcept>

#include "ops/cuda/kernels.h"
#include "ops/cuda/maths.cuh"
#include "ops/cuda/reductions.cuh"

namespace headroom::ops::cuda {
namespace {

constexpr int most_threads = 512;
constexpr int packs_in_flight = 4;
constexpr size_t slot_bytes = sizeof(float) * 2 * reduction_slots;

// Of the logits that one thread has seen.
struct Statistics {
  float max = -FLT_MAX;
  float exponentials = 0;  // the sum of exp(logit - max)
  float logits = 0;        // their sum

  // Only the first `valid` are classes.
  template <int N>
  HEADROOM_DEVICE void add(Values<N> x, int valid) {
    if (valid >= N) {
#pragma unroll
      for (int i = 0; i < N; ++i) logits += x[i];
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        logits += i < valid ? x[i] : 0;
        x[i] = i < valid ? x[i] : -INFINITY;
      }
    }
    const float old_max = max;
#pragma unroll
    for (int i = 0; i < N; ++i) max = fmaxf(max, x[i]);
    exponentials *= fast_exp(old_max - max);
#pragma unroll
    for (int i = 0; i < N; ++i) exponentials += fast_exp(x[i] - max);
  }
};

// Calls use(column, pack) for this thread's packs of `row`, from column `begin` to `end`.
template <class Logit, class Use>
HEADROOM_DEVICE void walk_packs(const Logit* row, int begin, int end, Use use) {
  constexpr int n = full_pack<Logit>;
  const int step = blockDim.x * n;
  for (int first = begin + threadIdx.x * n; first < end; first += step * packs_in_flight) {
    Pack<Logit, n> packs[packs_in_flight];
#pragma unroll
    for (int i = 0; i < packs_in_flight; ++i) {
      if (first + i * step < end) packs[i] = load_pack<n>(row + first + i * step);
    }
#pragma unroll
    for (int i = 0; i < packs_in_flight; ++i) {
      if (first + i * step < end) use(first + i * step, packs[i]);
    }
  }
}

// The first pass. It leaves this thread's packs of the first `held` columns in `kept`.
template <class Logit>
HEADROOM_DEVICE Statistics read_row(const Logit* logits, Logit* kept, int held, int stride, int classes) {
  constexpr int n = full_pack<Logit>;
  Statistics own;
  const auto add = [&](int column, const Pack<Logit, n>& pack) { own.add(widen(pack), classes - column); };
  if (ampere()) {
    for (int column = threadIdx.x * n; column < held; column += blockDim.x * n) {
      start_copy(kept + column, logits + column, true);
    }
    walk_packs(logits, held, stride, add);
    finish_copies();
    walk_packs(kept, 0, held, add);
  } else {
    walk_packs(logits, 0, stride, [&](int column, const Pack<Logit, n>& pack) {
      if (column < held) store_pack(kept + column, pack);
      add(column, pack);
    });
  }
  return own;
}

// Reads `logits` and `targets`. Overwrites `losses` and `gradient`. Shared memory holds `held` columns.
template <class Logit, class T>
__global__ void __launch_bounds__(most_threads, 2) cross_entropy_kernel(raw::CrossEntropy call, int held) {
  constexpr int n = full_pack<Logit>;
  const int64_t row = blockIdx.x;
  const int classes = call.classes;
  const int stride = call.stride;
  const int target = call.targets[row];
  const Logit* logits = static_cast<const Logit*>(call.logits) + row * stride;
  T* gradient = call.gradient != nullptr ? static_cast<T*>(call.gradient) + row * stride : nullptr;
  if (target < 0) {
    if (threadIdx.x == 0) call.losses[row] = 0;
    if (gradient == nullptr) return;
    for (int column = threadIdx.x * n; column < stride; column += blockDim.x * n)
      store(gradient + column, Values<n>{});
    return;
  }

  auto* slots = shared_memory<float>();
  auto* kept = reinterpret_cast<Logit*>(slots + 2 * reduction_slots);
  // Read before the barriers, since the gradient may take its place.
  const float target_logit = threadIdx.x == 0 ? load<1>(logits + target)[0] : 0;
  const Statistics own = read_row(logits, kept, held, stride, classes);
  const float max = reduce_along_x(Values<1>{own.max}, Max{}, slots)[0];
  const Values<2> sums = reduce_along_x(Values<2>{own.exponentials * fast_exp(own.max - max), own.logits},
                                        Sum{}, slots + reduction_slots);

  const float spread = call.smoothing / static_cast<float>(classes);
  if (threadIdx.x == 0) {
    const float smoothed = call.smoothing > 0 ? call.smoothing * max - spread * sums[1] : 0;
    call.losses[row] = logf(sums[0]) + (1 - call.smoothing) * (max - target_logit) + smoothed;
  }
  if (gradient == nullptr) return;

  const float factor = call.scale / sums[0];
  const auto write_gradient = [&](int column, const Pack<Logit, n>& pack) {
    Values<n> x = widen(pack);
#pragma unroll
    for (int i = 0; i < n; ++i) x[i] = fast_exp(x[i] - max) * factor - call.scale * spread;
    if (column + n > classes || (target >= column && target < column + n)) {
#pragma unroll
      for (int i = 0; i < n; ++i) {
        if (column + i == target) x[i] -= call.scale * (1 - call.smoothing);
        if (column + i >= classes) x[i] = 0;
      }
    }
    store(gradient + column, x);
  };
  walk_packs(logits, held, stride, write_gradient);
  walk_packs(kept, 0, held, write_gradient);
}

template <class Logit, class T>
void launch_cross_entropy(const raw::CrossEntropy& call, void* stream) {
  // Two blocks share a multiprocessor, so that one reads while the other writes. The driver takes 1 KiB of
  // each.
  const size_t room = current_device().shared_bytes_per_multiprocessor / 2 - 1024 - slot_bytes;
  const int64_t fitting = static_cast<int64_t>(room / sizeof(Logit)) / 64 * 64;
  const int held = call.gradient != nullptr ? static_cast<int>(std::min(call.stride, fitting)) : 0;
  const int64_t warps = divide_up(call.stride, full_pack<Logit> * packs_in_flight * warp_size);
  launch(cross_entropy_kernel<Logit, T>, call.rows, std::min<int64_t>(warps * warp_size, most_threads),
         slot_bytes + held * sizeof(Logit), stream, call, held);
}

}  // namespace

void cross_entropy(const raw::CrossEntropy& call, void* stream) {
  if (call.rows == 0) return;
  if (call.stride % 64 != 0 || !aligned(call.logits, call.gradient)) {
    throw std::runtime_error(
        "the CUDA cross-entropy needs rows that are 16-byte aligned and padded to 64 columns");
  }
  with_scalar(call.type, [&]<class T>(T) {
    if (call.logits_type == Scalar::f32) return launch_cross_entropy<float, T>(call, stream);
    launch_cross_entropy<T, T>(call, stream);
  });
}

}  // namespace headroom::ops::cuda
