#pragma once

// Launches and single instructions: all that only nvcc can compile. The tests have a twin of this header for
// the host, so it holds no logic.

#include <cuda_runtime.h>

#include <cstdint>
#include <stdexcept>
#include <string>

#include "ops/cuda/device.h"
#include "ops/cuda/scalars.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define HEADROOM_AMPERE 1
#define HEADROOM_AMPERE_ASM(...) asm volatile(__VA_ARGS__)
#else
#define HEADROOM_AMPERE 0
#define HEADROOM_AMPERE_ASM(...) __trap()
#endif

#define HEADROOM_DEVICE __device__ __forceinline__

namespace headroom::ops::cuda {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw std::runtime_error(std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status));
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, size_t shared_bytes, void* stream,
            const Arguments&... arguments) {
  if (shared_bytes > 48 << 10) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(current_device().shared_bytes_per_block)),
          "reserving shared memory");
  }
  kernel<<<blocks, threads, shared_bytes, static_cast<cudaStream_t>(stream)>>>(arguments...);
  check(cudaGetLastError(), "launching a kernel");
}

// How many blocks of `kernel` the whole GPU runs at once.
template <class Kernel>
int resident_blocks(Kernel kernel, dim3 threads, size_t shared_bytes) {
  int blocks = 0;
  int multiprocessors = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads.x * threads.y, shared_bytes),
        "sizing a launch");
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, current_device().ordinal),
        "sizing a launch");
  return blocks * multiprocessors;
}

// Whether this is code for sm_80 or later.
HEADROOM_DEVICE bool ampere() { return HEADROOM_AMPERE; }

template <class T>
HEADROOM_DEVICE T* shared_memory() {
  extern __shared__ uint4 block_memory[];
  return reinterpret_cast<T*>(block_memory);
}

HEADROOM_DEVICE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
HEADROOM_DEVICE float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
HEADROOM_DEVICE float square_root(float x) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

// Two 16-bit values share a word, the first in its low half.
HEADROOM_DEVICE float2 widen_pair(Half, uint32_t word) {
  float2 pair;
  asm("{.reg .b16 x, y; mov.b32 {x, y}, %2; cvt.f32.f16 %0, x; cvt.f32.f16 %1, y;}"
      : "=f"(pair.x), "=f"(pair.y)
      : "r"(word));
  return pair;
}
HEADROOM_DEVICE uint32_t narrow_pair(Half, float x, float y) {
  uint32_t word;
#if HEADROOM_AMPERE
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(x), "f"(y));
#else
  asm("{.reg .b16 x, y; cvt.rn.f16.f32 x, %1; cvt.rn.f16.f32 y, %2; mov.b32 %0, {x, y};}"
      : "=r"(word)
      : "f"(x), "f"(y));
#endif
  return word;
}
HEADROOM_DEVICE uint32_t narrow_pair_on_ampere(BFloat16, float x, float y) {
  uint32_t word = 0;
  HEADROOM_AMPERE_ASM("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(x), "f"(y));
  return word;
}

// One 16-byte store. In some loops nvcc turns a plain assignment to global memory into four stores.
HEADROOM_DEVICE void store_words(void* target, const uint32_t (&words)[4]) {
  if (__isShared(target)) {
    *static_cast<uint4*>(target) = {words[0], words[1], words[2], words[3]};
  } else {
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(__cvta_generic_to_global(target)), "r"(words[0]), "r"(words[1]), "r"(words[2]),
                   "r"(words[3])
                 : "memory");
  }
}

// Starts copying 16 bytes to shared memory; if not `valid`, it reads nothing and writes zeros. Needs sm_80.
HEADROOM_DEVICE void start_copy(void* shared, const void* global, bool valid) {
  HEADROOM_AMPERE_ASM("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(
                          static_cast<uint32_t>(__cvta_generic_to_shared(shared))),
                      "l"(global), "r"(valid ? 16 : 0) : "memory");
}
HEADROOM_DEVICE void finish_copies() { HEADROOM_AMPERE_ASM("cp.async.wait_all;" : : : "memory"); }

// Four 8 x 8 matrices of 16-bit values. Lane 8 i + r gives the address of row r of matrix i, and lane 4 c + t
// receives rows 2 t and 2 t + 1 of its column c in `words[i]`.
HEADROOM_DEVICE void load_transposed(uint32_t (&words)[4], const void* shared) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(shared)))
               : "memory");
}

// c[16, 8] += a[16, K] b[K, 8], across a warp. Lane 4 g + t holds pairs that start at 2 t: of rows g and g +
// 8 of c, of the same rows of each 8 columns of a, and of each 8 rows of column g of b.
HEADROOM_DEVICE void multiply_k8(Half, float (&c)[4], uint32_t a0, uint32_t a1, uint32_t b) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a0), "r"(a1), "r"(b));
}

#define HEADROOM_MULTIPLY_K16(Type, name)                                                                    \
  HEADROOM_DEVICE void multiply_k16(Type, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) { \
    HEADROOM_AMPERE_ASM("mma.sync.aligned.m16n8k16.row.col.f32." name "." name                               \
                        ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" : "+f"(c[0]), \
                        "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]),     \
                        "r"(b0), "r"(b1));                                                                   \
  }
HEADROOM_MULTIPLY_K16(Half, "f16")
HEADROOM_MULTIPLY_K16(BFloat16, "bf16")

}  // namespace headroom::ops::cuda
