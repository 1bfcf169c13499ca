#pragma once

// Attention's building blocks. A block owns a tile of 64 rows, and each warp keeps a stripe of 16 of them in
// registers. The other side's rows stream past in tiles, through shared memory. `D` is the head size.
//
// The tensor cores fix who holds what: lane 4 g + t has rows g and g + 8 of a stripe, its two "halves".

#include "ops/cuda/reductions.cuh"

namespace headroom::ops::cuda {

constexpr int stripe_rows = 16;
constexpr int tile_rows = 64;
constexpr int tile_threads = tile_rows / stripe_rows * warp_size;
constexpr int quad = 4;  // lanes that share a row

// 16 bytes of padding put the eight rows of one access in different banks.
template <int D>
constexpr int tile_pitch = D + 8;
template <int D>
constexpr int tile_elements = tile_rows * tile_pitch<D>;

HEADROOM_DEVICE int stripe_start() { return threadIdx.x / warp_size * stripe_rows; }
HEADROOM_DEVICE int lane_row(int half) { return threadIdx.x % warp_size / quad + 8 * half; }
HEADROOM_DEVICE int quad_lane() { return threadIdx.x % quad; }

// One head's columns in the rows of one sequence.
template <class T>
struct Rows {
  T* data;
  int64_t stride;
  int count;

  [[nodiscard]] HEADROOM_DEVICE T* operator[](int row) const { return data + row * stride; }
};

// A warp's [16, Columns] matrix of fp32 sums.
template <int Columns>
struct Sums {
  float blocks[Columns / 8][4] = {};

  // Calls function(half, column, value) for this lane's elements.
  template <class Function>
  HEADROOM_DEVICE void for_each(Function function) {
#pragma unroll
    for (int i = 0; i < Columns / 2; ++i) {
      function(i % 4 / 2, i / 4 * 8 + i % 2 + 2 * quad_lane(), blocks[i / 4][i % 4]);
    }
  }

  // Calls function(half, column, value, the same element of `other`).
  template <class Function>
  HEADROOM_DEVICE void for_each(Sums& other, Function function) {
    int i = 0;
    for_each([&](int half, int column, float& value) {
      function(half, column, value, other.blocks[i / 4][i % 4]);
      ++i;
    });
  }
};

// A warp's [16, D] matrix of inputs. A dot product may take its terms in any order, so instead of the pairs
// that the instruction names, a lane holds one contiguous quarter of each row and loads it 16 bytes at a
// time.
template <class T, int D>
struct Stripe {
  static constexpr int packs = D / quad / 8;
  Pack<T, 8> halves[2][packs] = {};

  HEADROOM_DEVICE Stripe(const Rows<const T>& rows, int first) {
#pragma unroll
    for (int i = 0; i < 2 * packs; ++i) {
      const int row = first + lane_row(i / packs);
      if (row < rows.count) halves[i / packs][i % packs] = load_pack<8>(rows[row] + column(i % packs));
    }
  }

  static HEADROOM_DEVICE int column(int pack) { return quad_lane() * (D / quad) + 8 * pack; }
};

// c[16, 8] += a[16, 16] b[16, 8]
template <class T>
HEADROOM_DEVICE void multiply(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  if constexpr (std::is_same_v<T, Half>) {
    if (!ampere()) {
      multiply_k8(T{}, c, a[0], a[1], b0);
      multiply_k8(T{}, c, a[2], a[3], b1);
      return;
    }
  }
  multiply_k16(T{}, c, a, b0, b1);
}

// The dot products of a stripe's rows with `Count` rows of a tile.
template <int Count, class T, int D>
HEADROOM_DEVICE Sums<Count> dot_rows(const Stripe<T, D>& stripe, const T* tile) {
  Sums<Count> products;
#pragma unroll
  for (int p = 0; p < Stripe<T, D>::packs; ++p) {
    const auto& upper = stripe.halves[0][p].words;
    const auto& lower = stripe.halves[1][p].words;
#pragma unroll
    for (int block = 0; block < Count / 8; ++block) {
      const Pack<T, 8> b =
          load_pack<8>(tile + (8 * block + lane_row(0)) * tile_pitch<D> + Stripe<T, D>::column(p));
      multiply<T>(products.blocks[block], {upper[0], lower[0], upper[1], lower[1]}, b.words[0], b.words[1]);
      multiply<T>(products.blocks[block], {upper[2], lower[2], upper[3], lower[3]}, b.words[2], b.words[3]);
    }
  }
  return products;
}

// sums += weights, rounded to T, times `Count` rows of a tile.
template <class T, int D, int Count>
HEADROOM_DEVICE void add_weighted_rows(Sums<D>& sums, const Sums<Count>& weights, const T* tile) {
  const int lane = threadIdx.x % warp_size;
  const T* corner = tile + lane % 16 * tile_pitch<D> + lane / 16 * 8;
#pragma unroll
  for (int step = 0; step < Count / 16; ++step) {
    const auto& left = weights.blocks[2 * step];
    const auto& right = weights.blocks[2 * step + 1];
    const uint32_t a[4] = {narrow_pair(T{}, left[0], left[1]), narrow_pair(T{}, left[2], left[3]),
                           narrow_pair(T{}, right[0], right[1]), narrow_pair(T{}, right[2], right[3])};
#pragma unroll
    for (int block = 0; block < D / 8; block += 2) {
      uint32_t b[4];
      load_transposed(b, corner + 16 * step * tile_pitch<D> + 8 * block);
      multiply<T>(sums.blocks[block], a, b[0], b[1]);
      multiply<T>(sums.blocks[block + 1], a, b[2], b[3]);
    }
  }
}

// Writes a warp's sums, each half times its factor, to the rows from `first` on. They pass through the first
// tile in shared memory, which must be free, to leave as whole rows.
template <class T, int D>
HEADROOM_DEVICE void store_stripe(const Rows<T>& rows, int first, const Sums<D>& sums, Values<2> factors) {
  T* staging = shared_memory<T>() + stripe_start() * tile_pitch<D>;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < D / 4; ++i) {
    const int half = i % 2;
    const auto& block = sums.blocks[i / 2];
    store(staging + lane_row(half) * tile_pitch<D> + i / 2 * 8 + 2 * quad_lane(),
          Values<2>{block[2 * half] * factors[half], block[2 * half + 1] * factors[half]});
  }
  __syncwarp();
#pragma unroll
  for (int i = 0; i < stripe_rows * D / 8 / warp_size; ++i) {
    const int at = (i * warp_size + threadIdx.x % warp_size) * 8;
    const int row = at / D;
    if (first + row < rows.count) {
      store_pack(rows[first + row] + at % D, load_pack<8>(staging + row * tile_pitch<D> + at % D));
    }
  }
}

// Brings two matrices through shared memory, a tile of each at a time, with zeros past their last row. From
// sm_80 the next pair arrives while this one is used. Turing has no such copy, so it keeps one pair and
// leaves the room to more blocks, which cover each other's waits. The whole block calls every method.
template <class T, int D>
class TileStream {
 public:
  static constexpr size_t pair_bytes = sizeof(T) * 2 * tile_elements<D>;
  static size_t shared_bytes() { return (current_device().architecture >= 80 ? 2 : 1) * pair_bytes; }

  // The tiles start at row `begin`, and the last one starts before `end`.
  HEADROOM_DEVICE TileStream(const Rows<const T>& first, const Rows<const T>& second, int begin, int end)
      : first_(first), second_(second), end_(end) {
    if (ampere() && begin < end) fill(begin);
  }

  // The next pair, which starts at `row`. Its second tile follows the first. Includes a barrier.
  HEADROOM_DEVICE const T* take(int row) {
    if (ampere()) {
      finish_copies();
      __syncthreads();
      if (row + tile_rows < end_) fill(row + tile_rows);
    } else {
      __syncthreads();
      fill(row);
      __syncthreads();
    }
    return pair(row);
  }

  // The shared memory after the tiles.
  static HEADROOM_DEVICE void* beyond() { return shared_memory<char>() + (ampere() ? 2 : 1) * pair_bytes; }

 private:
  static HEADROOM_DEVICE T* pair(int row) {
    return shared_memory<T>() + (ampere() && (row & tile_rows) != 0 ? 2 * tile_elements<D> : 0);
  }

  static HEADROOM_DEVICE void copy(T* tile, const Rows<const T>& rows, int start) {
    constexpr int rows_at_once = tile_threads * 8 / D;
    constexpr int rounds = tile_rows / rows_at_once;
    const int row = threadIdx.x * 8 / D;
    const int column = threadIdx.x * 8 % D;
    T* target = tile + row * tile_pitch<D> + column;
    const T* source = rows[start + row] + column;
    Pack<T, 8> packs[rounds] = {};
#pragma unroll
    for (int i = 0; i < rounds; ++i, source += rows_at_once * rows.stride) {
      const bool valid = start + row + i * rows_at_once < rows.count;
      if (ampere()) {
        start_copy(target + i * rows_at_once * tile_pitch<D>, source, valid);
      } else if (valid) {
        packs[i] = load_pack<8>(source);
      }
    }
    if (ampere()) return;
#pragma unroll
    for (int i = 0; i < rounds; ++i) store_pack(target + i * rows_at_once * tile_pitch<D>, packs[i]);
  }

  HEADROOM_DEVICE void fill(int row) {
    copy(pair(row), first_, row);
    copy(pair(row) + tile_elements<D>, second_, row);
  }

  Rows<const T> first_, second_;
  int end_;
};

}  // namespace headroom::ops::cuda
