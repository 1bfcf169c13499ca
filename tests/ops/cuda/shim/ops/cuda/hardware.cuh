#pragma once

// The host's twin of modules/ops/cuda/hardware.cuh, and of the few CUDA built-ins that the kernels use.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "ops/cuda/device.h"
#include "ops/cuda/scalars.h"
#include "tests/ops/cuda/shim/emulator.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are CUDA's.
#define __global__
#define __launch_bounds__(...)
#define HEADROOM_DEVICE inline

namespace headroom::ops::cuda {

using dim3 = emulator::Dimensions;
struct float2 {
  float x, y;
};
inline constexpr const dim3& threadIdx = emulator::place.thread;
inline constexpr const dim3& blockIdx = emulator::place.block;
inline constexpr const dim3& blockDim = emulator::place.threads;
inline constexpr const dim3& gridDim = emulator::place.blocks;

inline int min(int a, int b) { return std::min(a, b); }
inline int max(int a, int b) { return std::max(a, b); }
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
inline int __popc(uint32_t x) { return std::popcount(x); }
inline float __uint_as_float(uint32_t x) { return std::bit_cast<float>(x); }
inline uint32_t __float_as_uint(float x) { return std::bit_cast<uint32_t>(x); }
inline void atomicAdd(float* target, float x) { *target += x; }
inline void __syncthreads() { emulator::block_barrier(); }
void __syncwarp();
float __shfl_xor_sync(uint32_t mask, float x, int distance);
uint32_t __ballot_sync(uint32_t mask, uint32_t predicate);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, size_t shared_bytes, void* /*stream*/,
            const Arguments&... arguments) {
  if (shared_bytes > current_device().shared_bytes_per_block) emulator::fail("too much shared memory");
  emulator::run(blocks, threads, shared_bytes, [&] { kernel(arguments...); });
}

// So few that small inputs send a block round its loop more than once.
template <class Kernel>
int resident_blocks(Kernel /*kernel*/, dim3 /*threads*/, size_t /*shared_bytes*/) {
  return 3;
}

inline bool ampere() { return emulator::architecture() >= 80; }

template <class T>
T* shared_memory() {
  return static_cast<T*>(emulator::place.shared);
}

inline float fast_exp2(float x) { return x < -126 ? 0 : std::exp2(x); }
inline float fast_reciprocal(float x) { return 1 / x; }
inline float square_root(float x) { return std::sqrt(x); }

float2 widen_pair(Half type, uint32_t word);
uint32_t narrow_pair(Half type, float x, float y);
uint32_t narrow_pair_on_ampere(BFloat16 type, float x, float y);

inline void store_words(void* target, const uint32_t (&words)[4]) {
  struct alignas(16) Words {
    uint32_t x, y, z, w;
  };
  *static_cast<Words*>(target) = {words[0], words[1], words[2], words[3]};
}

void start_copy(void* shared, const void* global, bool valid);
void finish_copies();
void load_transposed(uint32_t (&words)[4], const void* shared);
void multiply_k8(Half type, float (&c)[4], uint32_t a0, uint32_t a1, uint32_t b);
void multiply_k16(Half type, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1);
void multiply_k16(BFloat16 type, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1);

}  // namespace headroom::ops::cuda
