#pragma once

// Neighbouring elements that a thread moves in one access, and their conversion to and from fp32.

#include <cstdint>
#include <type_traits>

#include "ops/cuda/hardware.cuh"

namespace headroom::ops::cuda {

constexpr int warp_size = 32;
constexpr uint32_t whole_warp = 0xFFFFFFFFU;

// Elements in the widest access, 16 bytes.
template <class T>
constexpr int full_pack = 16 / sizeof(T);

template <int N>
struct Values {
  float values[N];
  HEADROOM_DEVICE float& operator[](int i) { return values[i]; }
  HEADROOM_DEVICE float operator[](int i) const { return values[i]; }
};

// N elements as stored. Whole words keep two 16-bit elements in one register.
template <class T, int N>
struct alignas(N < full_pack<T> ? N * sizeof(T) : 16) Pack {
  using Word = std::conditional_t<N * sizeof(T) == 2, uint16_t, uint32_t>;
  Word words[N * sizeof(T) / sizeof(Word)];
};

HEADROOM_DEVICE float2 widen_pair(BFloat16 /*type*/, uint32_t word) {
  return {__uint_as_float(word << 16), __uint_as_float(word & 0xFFFF0000U)};
}

HEADROOM_DEVICE uint32_t narrow_pair(BFloat16 type, float x, float y) {
  if (ampere()) return narrow_pair_on_ampere(type, x, y);
  const auto nearest_even = [](float value) {
    const uint32_t bits = __float_as_uint(value);
    const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
    return is_nan ? 0x7FFFU : (bits + 0x7FFFU + ((bits >> 16) & 1)) >> 16;
  };
  return nearest_even(x) | (nearest_even(y) << 16);
}

template <class T, int N>
HEADROOM_DEVICE Values<N> widen(const Pack<T, N>& pack) {
  Values<N> x;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if constexpr (std::is_same_v<T, float>) {
      x[i] = __uint_as_float(pack.words[i]);
    } else {
      const float2 pair = widen_pair(T{}, pack.words[i / 2]);
      x[i] = i % 2 == 0 ? pair.x : pair.y;
    }
  }
  return x;
}

template <int N, class T>
HEADROOM_DEVICE Pack<T, N> load_pack(const T* source) {
  return *reinterpret_cast<const Pack<T, N>*>(source);
}

template <class T, int N>
HEADROOM_DEVICE void store_pack(T* target, const Pack<T, N>& pack) {
  if constexpr (N == full_pack<T>) {
    store_words(target, pack.words);
  } else {
    *reinterpret_cast<Pack<T, N>*>(target) = pack;
  }
}

template <int N, class T>
HEADROOM_DEVICE Values<N> load(const T* source) {
  return widen(load_pack<N>(source));
}

template <class T, int N>
HEADROOM_DEVICE void store(T* target, const Values<N>& x) {
  Pack<T, N> pack;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if constexpr (std::is_same_v<T, float>) {
      pack.words[i] = __float_as_uint(x[i]);
    } else if (i % 2 == 0) {
      pack.words[i / 2] = narrow_pair(T{}, x[i], x[(i + 1) % N]);
    }
  }
  store_pack(target, pack);
}

constexpr int64_t divide_up(int64_t x, int64_t divisor) { return (x + divisor - 1) / divisor; }

// Whether every pointer starts on a 16-byte boundary. Null does.
template <class... T>
bool aligned(const T*... pointers) {
  return ((reinterpret_cast<uintptr_t>(pointers) % 16 == 0) && ...);
}

// Calls `function` with the pack size as a constant: N if the data allows whole packs, else 1.
template <int N, class Function>
void with_pack_size(bool whole_packs, Function function) {
  if (whole_packs) return function(std::integral_constant<int, N>{});
  function(std::integral_constant<int, 1>{});
}

}  // namespace headroom::ops::cuda
