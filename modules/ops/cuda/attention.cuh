#pragma once

// What attention's forward and backward kernels share: which rows a block owns, and which keys a query sees.

#include <climits>
#include <stdexcept>

#include "ops/cuda/kernels.h"
#include "ops/cuda/maths.cuh"
#include "ops/cuda/tiles.cuh"

namespace headroom::ops::cuda {

constexpr size_t turing_shared_bytes = size_t{64} << 10;

// 1 / sqrt(D)
template <int D>
constexpr float score_scale = D == 64 ? 0.125F : 0.1767766953F;

// The sequence and head of a block, and its tile there. A head's tiles are neighbours in the grid, so that
// they find each other's reads in L2.
template <class T, int D>
struct HeadShare {
  int tile, head;
  int first_query, queries, first_key, keys;
  int lead;  // query i sees no key after i + lead

  HEADROOM_DEVICE HeadShare(const raw::Attention& call, unsigned tiles) {
    const auto heads = static_cast<unsigned>(call.heads);
    const unsigned sequence = blockIdx.x / tiles / heads;
    tile = blockIdx.x % tiles;
    head = blockIdx.x / tiles % heads;
    first_query = call.queries.starts[sequence];
    queries = call.queries.ends[sequence] - first_query;
    first_key = call.keys.starts[sequence];
    keys = call.keys.ends[sequence] - first_key;
    lead = call.causal ? keys - queries : keys;
  }

  // How many keys, from the first, a query sees.
  [[nodiscard]] HEADROOM_DEVICE int visible(int query) const { return min(keys, query + lead + 1); }

  template <class Void>
  HEADROOM_DEVICE auto query_rows(Void* matrix, int64_t stride) const {
    return rows(matrix, stride, first_query, queries);
  }
  template <class Void>
  HEADROOM_DEVICE auto key_rows(Void* matrix, int64_t stride) const {
    return rows(matrix, stride, first_key, keys);
  }

  // A query's place in a [heads, query rows] array.
  [[nodiscard]] HEADROOM_DEVICE int64_t statistic(const raw::Attention& call, int query) const {
    return head * call.queries.rows + first_query + query;
  }

  [[nodiscard]] HEADROOM_DEVICE uint32_t query_key(const raw::Attention& call, int query) const {
    return query < queries ? dropout_key(call.dropout, first_query + query) : 0;
  }

  // Hides the keys that are not visible from the scores of a stripe of queries against the keys from `key`
  // on.
  template <int Count>
  HEADROOM_DEVICE void mask(Sums<Count>& scores, int stripe, int key) const {
    if (key + Count <= visible(stripe)) return;
    const int limits[2] = {visible(stripe + lane_row(0)) - key, visible(stripe + lane_row(1)) - key};
    scores.for_each(
        [&](int half, int column, float& score) { score = column < limits[half] ? score : -INFINITY; });
  }

 private:
  template <class Void>
  HEADROOM_DEVICE auto rows(Void* matrix, int64_t stride, int first, int count) const {
    using Element = std::conditional_t<std::is_const_v<Void>, const T, T>;
    return Rows<Element>{static_cast<Element*>(matrix) + first * stride + head * D, stride, count};
  }
};

// Zeroes what dropout drops from a stripe of queries, whose rows have `hashes`, against the keys from `key`
// on.
template <int Count>
HEADROOM_DEVICE void drop_keys(const raw::Dropout& dropout, const uint32_t (&hashes)[2], int head, int key,
                               Sums<Count>& x) {
  if (dropout.keys == nullptr) return;
  x.for_each([&](int half, int column, float& value) {
    value = is_kept(dropout, hashes[half], attention_column(head, key + column)) ? value : 0;
  });
}

HEADROOM_DEVICE float kept_scale(const raw::Dropout& dropout) {
  return dropout.keys != nullptr ? dropout.scale : 1;
}

// Calls `function` with a value of the element type, and the head size as a constant.
template <class Function>
void with_attention_shape(const raw::Attention& call, Function function) {
  if (!serves_attention(call.type, call.head_size)) {
    throw std::runtime_error("the CUDA attention takes heads of 32 or 64 in fp16, or from sm_80 in bf16");
  }
  if (call.q_stride % 8 != 0 || call.kv_stride % 8 != 0 || !aligned(call.q, call.k, call.v, call.out)) {
    throw std::runtime_error("the CUDA attention needs rows that are 16-byte aligned");
  }
  const auto with_head_size = [&]<class T>(T type) {
    if (call.head_size == 32) return function(type, std::integral_constant<int, 32>{});
    function(type, std::integral_constant<int, 64>{});
  };
  if (call.type == Scalar::f16) return with_head_size(Half{});
  with_head_size(BFloat16{});
}

// Runs kernel(call, tiles) with a block for each tile of `owned` in each head.
template <class T, int D, size_t ExtraBytes = 0, class Call>
void launch_tiles(void (*kernel)(Call, unsigned), const Call& call, const raw::Attention& shape,
                  const raw::Sequences& owned, void* stream) {
  static_assert(2 * TileStream<T, D>::pair_bytes + ExtraBytes <= turing_shared_bytes);
  const int64_t tiles = divide_up(owned.longest, tile_rows);
  const int64_t blocks = tiles * shape.heads * shape.sequences;
  if (blocks > INT_MAX) throw std::runtime_error("the batch has too many sequences for the CUDA attention");
  if (blocks == 0) return;
  launch(kernel, blocks, tile_threads, TileStream<T, D>::shared_bytes() + ExtraBytes, stream, call,
         static_cast<unsigned>(tiles));
}

}  // namespace headroom::ops::cuda
