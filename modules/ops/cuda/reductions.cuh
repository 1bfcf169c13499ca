#pragma once

// Reductions across threads and blocks. Each has a fixed order, so a repeated call gives the same bits: a
// resumed run repeats itself, and ranks that hold the same gradient clip it alike.

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "ops/cuda/packs.cuh"

namespace headroom::ops::cuda {

struct Sum {
  HEADROOM_DEVICE float operator()(float a, float b) const { return a + b; }
};
struct Max {
  HEADROOM_DEVICE float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Over each group of `Lanes` neighbouring lanes, all of which get the result.
template <int Lanes, class Operation>
HEADROOM_DEVICE float reduce_lanes(float x, Operation operation) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    x = operation(x, __shfl_xor_sync(whole_warp, x, distance));
  }
  return x;
}

// Floats of shared memory for one reduce_along_x of up to two values.
constexpr int reduction_slots = 2 * warp_size;

// Over the threads that share a threadIdx.y, which are whole warps and all get the result. The whole block
// calls it, and must pass another barrier before it uses `slots` again.
template <int N, class Operation>
HEADROOM_DEVICE Values<N> reduce_along_x(Values<N> x, Operation operation, float* slots) {
  const int warps = blockDim.x / warp_size;
  slots += threadIdx.y * warps * N;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    x[i] = reduce_lanes<warp_size>(x[i], operation);
    if (threadIdx.x % warp_size == 0) slots[threadIdx.x / warp_size * N + i] = x[i];
  }
  __syncthreads();
  x = load<N>(slots);
#pragma unroll 1
  for (int warp = 1; warp < warps; ++warp) {
    const Values<N> other = load<N>(slots + warp * N);
#pragma unroll
    for (int i = 0; i < N; ++i) x[i] = operation(x[i], other[i]);
  }
  return x;
}

// Over the threads that share a threadIdx.x; the one whose threadIdx.y is 0 gets the sum. The whole block
// calls it. It takes the first N floats a thread of shared memory.
template <int N>
HEADROOM_DEVICE Values<N> sum_along_y(Values<N> x) {
  float* column = shared_memory<float>() + threadIdx.x * N;
  __syncthreads();
  store(column + threadIdx.y * blockDim.x * N, x);
  __syncthreads();
  if (threadIdx.y != 0) return x;
#pragma unroll 2
  for (unsigned y = 1; y < blockDim.y; ++y) {
    const Values<N> other = load<N>(column + y * blockDim.x * N);
#pragma unroll
    for (int i = 0; i < N; ++i) x[i] += other[i];
  }
  return x;
}

// Sums that blocks leave in the workspace, as [count, width], for add_partial_sums to finish.
struct PartialSums {
  float* data;
  int64_t count, width;
};

// Room for `wanted` rows, or as many as fit, and at least one.
inline PartialSums reserve_partial_sums(int64_t wanted, int64_t width, void* stream) {
  const Workspace space = workspace(stream);
  const int64_t most = static_cast<int64_t>(space.bytes / sizeof(float)) / width;
  if (most == 0) throw std::runtime_error("a row is too wide for the CUDA kernels to sum its columns");
  return {static_cast<float*>(space.data), std::clamp<int64_t>(wanted, 1, most), width};
}

// Adds the first `split` columns' sums into `first`, and the others' into `second`.
void add_partial_sums(const PartialSums& partial, int64_t split, float* first, float* second, void* stream);

inline void add_partial_sums(const PartialSums& partial, float* sums, void* stream) {
  add_partial_sums(partial, partial.width, sums, nullptr, stream);
}

}  // namespace headroom::ops::cuda
