#include "ops/cuda/attention.cuh"

#include <cfloat>

namespace headroom::ops::cuda {
namespace {

// The softmax of a stripe's scores so far, in base 2.
struct OnlineSoftmax {
  Values<2> max{-FLT_MAX, -FLT_MAX};  // of the scaled scores
  Values<2> sum{};                    // of this lane's weights

  // Turns scores into weights, and rescales `out`, which was summed under the old maximum.
  template <int D>
  HEADROOM_DEVICE void update(Sums<tile_rows>& scores, Sums<D>& out) {
    constexpr float scale = score_scale<D> * log2_e;
    Values<2> largest{-FLT_MAX, -FLT_MAX};
    scores.for_each(
        [&](int half, int /*column*/, float score) { largest[half] = fmaxf(largest[half], score); });
    Values<2> shrink;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float new_max = fmaxf(max[half], scale * reduce_lanes<quad>(largest[half], Max{}));
      shrink[half] = fast_exp2(max[half] - new_max);
      max[half] = new_max;
      sum[half] *= shrink[half];
    }
    out.for_each([&](int half, int /*column*/, float& value) { value *= shrink[half]; });
    scores.for_each([&](int half, int /*column*/, float& score) {
      score = fast_exp2(score * scale - max[half]);
      sum[half] += score;
    });
  }
};

// A block owns a tile of queries. Reads `q`, `k` and `v`. Overwrites `out` and `log_sum_exp`.
template <class T, int D>
__global__ void __launch_bounds__(tile_threads, 3) attention_kernel(raw::Attention call, unsigned tiles) {
  const HeadShare<T, D> share(call, tiles);
  const int first =
      (tiles - 1 - share.tile) * tile_rows;  // under a causal mask, the longest work starts first
  if (first >= share.queries) return;
  const int stripe = first + stripe_start();
  const int end = share.visible(first + tile_rows - 1);
  TileStream<T, D> stream(share.key_rows(call.k, call.kv_stride), share.key_rows(call.v, call.kv_stride), 0,
                          end);
  const Stripe<T, D> q(share.query_rows(call.q, call.q_stride), stripe);
  const uint32_t hashes[2] = {dropout_row(share.query_key(call, stripe + lane_row(0)), call.dropout.site),
                              dropout_row(share.query_key(call, stripe + lane_row(1)), call.dropout.site)};
  const int stripe_end = stripe < share.queries ? share.visible(stripe + stripe_rows - 1) : 0;

  OnlineSoftmax softmax;
  Sums<D> out;
  for (int key = 0; key < end; key += tile_rows) {
    const T* k = stream.take(key);
    if (key >= stripe_end) continue;
    Sums<tile_rows> weights = dot_rows<tile_rows>(q, k);
    share.mask(weights, stripe, key);
    softmax.update(weights, out);
    drop_keys(call.dropout, hashes, share.head, key, weights);
    add_weighted_rows(out, weights, k + tile_elements<D>);
  }

  Values<2> factors;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float sum = reduce_lanes<quad>(softmax.sum[half], Sum{});
    factors[half] = share.keys > 0 ? fast_divide(kept_scale(call.dropout), sum) : 0;
    const int query = stripe + lane_row(half);
    if (quad_lane() == 0 && query < share.queries) {
      call.log_sum_exp[share.statistic(call, query)] =
          share.keys > 0 ? softmax.max[half] * (1 / log2_e) + logf(sum) : 0;
    }
  }
  __syncthreads();
  store_stripe(share.query_rows(call.out, call.heads * D), stripe, out, factors);
}

}  // namespace

bool serves_attention(Scalar type, int64_t head_size) {
  return (head_size == 32 || head_size == 64) &&
         (type == Scalar::f16 || (type == Scalar::bf16 && current_device().architecture >= 80));
}

void attention(const raw::Attention& call, void* stream) {
  with_attention_shape(call, [&]<class T, int D>(T, std::integral_constant<int, D>) {
    launch_tiles<T, D>(attention_kernel<T, D>, call, call, call.queries, stream);
  });
}

}  // namespace headroom::ops::cuda
