// Two kernels, one owning queries and one owning keys. Both recompute the weights from the log-sum-exp, which
// costs two more products than one kernel would, but needs no atomics and no fp32 copy of a gradient.
//
// With weights P, and dP = dropout(out_gradient v'), the scores' gradient is P (dP - delta), where a query's
// delta is the dot product of its output and that output's gradient.

#include "ops/cuda/attention.cuh"

namespace headroom::ops::cuda {
namespace {

// Rows of a tile that are used at once, few enough for two sets of products to stay in registers.
constexpr int step_rows = 32;

template <class T, int D>
HEADROOM_DEVICE float dot_own_row(const Stripe<T, D>& a, const Stripe<T, D>& b, int half) {
  float sum = 0;
#pragma unroll
  for (int p = 0; p < Stripe<T, D>::packs; ++p) {
    const Values<8> x = widen(a.halves[half][p]);
    const Values<8> y = widen(b.halves[half][p]);
#pragma unroll
    for (int i = 0; i < 8; ++i) sum += x[i] * y[i];
  }
  return reduce_lanes<quad>(sum, Sum{});
}

// A block owns a tile of queries. Reads the forward call's inputs and outputs, and `out_gradient`. Overwrites
// `q_gradient`, and `scratch` with each query's delta.
template <class T, int D>
__global__ void __launch_bounds__(tile_threads, 2)
    query_gradient_kernel(raw::AttentionBackward backward, unsigned tiles) {
  const raw::Attention& call = backward.forward;
  const HeadShare<T, D> share(call, tiles);
  const int first = (tiles - 1 - share.tile) * tile_rows;
  if (first >= share.queries) return;
  const int stripe = first + stripe_start();
  const int end = share.visible(first + tile_rows - 1);
  TileStream<T, D> stream(share.key_rows(call.k, call.kv_stride), share.key_rows(call.v, call.kv_stride), 0,
                          end);
  const Stripe<T, D> q(share.query_rows(call.q, call.q_stride), stripe);
  const Stripe<T, D> out_gradient(share.query_rows(backward.out_gradient, call.heads * D), stripe);
  const Stripe<T, D> out(share.query_rows(static_cast<const void*>(call.out), call.heads * D), stripe);
  Values<2> log_sum{};
  Values<2> delta{};
  uint32_t hashes[2];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int query = stripe + lane_row(half);
    hashes[half] = dropout_row(share.query_key(call, query), call.dropout.site);
    if (query < share.queries) log_sum[half] = call.log_sum_exp[share.statistic(call, query)] * log2_e;
    delta[half] = dot_own_row(out, out_gradient, half);
    if (query < share.queries && quad_lane() == 0)
      backward.scratch[share.statistic(call, query)] = delta[half];
  }
  const int stripe_end = stripe < share.queries ? share.visible(stripe + stripe_rows - 1) : 0;
  const float kept = kept_scale(call.dropout);

  Sums<D> q_gradient;
  for (int tile = 0; tile < end; tile += tile_rows) {
    const T* k = stream.take(tile);
#pragma unroll 1
    for (int key = tile; key < min(tile + tile_rows, stripe_end);
         key += step_rows, k += step_rows * tile_pitch<D>) {
      Sums<step_rows> scores = dot_rows<step_rows>(q, k);
      Sums<step_rows> gradients = dot_rows<step_rows>(out_gradient, k + tile_elements<D>);
      share.mask(scores, stripe, key);
      drop_keys(call.dropout, hashes, share.head, key, gradients);
      gradients.for_each(scores, [&](int half, int /*column*/, float& gradient, float score) {
        gradient =
            fast_exp2(score * (score_scale<D> * log2_e) - log_sum[half]) * (gradient * kept - delta[half]);
      });
      add_weighted_rows(q_gradient, gradients, k);
    }
  }
  __syncthreads();
  store_stripe(share.query_rows(backward.q_gradient, call.q_stride), stripe, q_gradient,
               {score_scale<D>, score_scale<D>});
}

// What the keys' kernel needs to know about a tile of queries.
struct alignas(16) QueryFacts {
  float log_sum[tile_rows];  // base 2; infinite past the last query, which makes its weights 0
  float delta[tile_rows];
  uint32_t hash[tile_rows];
};

// One query's facts, on their way from global to shared memory while the tile before is used.
struct FetchedFacts {
  float log_sum_exp = INFINITY;
  float delta = 0;
  uint32_t key = 0;

  template <class T, int D>
  HEADROOM_DEVICE FetchedFacts(const raw::AttentionBackward& backward, const HeadShare<T, D>& share,
                               int tile) {
    const int query = tile + threadIdx.x;
    if (threadIdx.x >= tile_rows || query >= share.queries) return;
    log_sum_exp = backward.forward.log_sum_exp[share.statistic(backward.forward, query)];
    delta = backward.scratch[share.statistic(backward.forward, query)];
    key = share.query_key(backward.forward, query);
  }

  HEADROOM_DEVICE void publish(QueryFacts& facts, uint32_t site) const {
    if (threadIdx.x >= tile_rows) return;
    facts.log_sum[threadIdx.x] = log_sum_exp * log2_e;
    facts.delta[threadIdx.x] = delta;
    facts.hash[threadIdx.x] = dropout_row(key, site);
  }
};

// A block owns a tile of keys, so its matrices are transposed: a row is a key and a column is a query. Reads
// `q`, `k`, `v`, `log_sum_exp`, `out_gradient` and `scratch`. Overwrites `k_gradient` and `v_gradient`.
template <class T, int D>
__global__ void __launch_bounds__(tile_threads, 2)
    key_gradient_kernel(raw::AttentionBackward backward, unsigned tiles) {
  const raw::Attention& call = backward.forward;
  const HeadShare<T, D> share(call, tiles);
  const int first = share.tile * tile_rows;
  if (first >= share.keys) return;
  const int stripe = first + stripe_start();
  const int begin = max(0, first - share.lead) / tile_rows * tile_rows;
  TileStream<T, D> stream(share.query_rows(call.q, call.q_stride),
                          share.query_rows(backward.out_gradient, call.heads * D), begin, share.queries);
  const Stripe<T, D> k(share.key_rows(call.k, call.kv_stride), stripe);
  const Stripe<T, D> v(share.key_rows(call.v, call.kv_stride), stripe);
  FetchedFacts next(backward, share, begin);
  const float kept = kept_scale(call.dropout);

  Sums<D> k_gradient;
  Sums<D> v_gradient;
  for (int tile = begin; tile < share.queries; tile += tile_rows) {
    QueryFacts& facts = static_cast<QueryFacts*>(stream.beyond())[(tile & tile_rows) != 0 ? 1 : 0];
    next.publish(facts, call.dropout.site);
    const T* q_tile = stream.take(tile);
    next = FetchedFacts(backward, share, tile + tile_rows);
#pragma unroll 1
    for (int step = 0; step < tile_rows; step += step_rows) {
      const int query = tile + step;
      if (query >= share.queries || stripe >= share.visible(query + step_rows - 1)) continue;
      const T* q = q_tile + step * tile_pitch<D>;
      const T* out_gradient = q + tile_elements<D>;
      Sums<step_rows> weights = dot_rows<step_rows>(k, q);
      Sums<step_rows> gradients = dot_rows<step_rows>(v, out_gradient);
      if (const int hidden = stripe - share.lead - query; hidden + stripe_rows > 1) {
        weights.for_each([&](int half, int column, float& score) {
          score = column < hidden + lane_row(half) ? -INFINITY : score;
        });
      }
      weights.for_each([&](int /*half*/, int column, float& weight) {
        weight = fast_exp2(weight * (score_scale<D> * log2_e) - facts.log_sum[step + column]);
      });
      if (call.dropout.keys == nullptr) {
        gradients.for_each(weights, [&](int /*half*/, int column, float& gradient, float weight) {
          gradient = weight * (gradient - facts.delta[step + column]);
        });
      } else {
        gradients.for_each(weights, [&](int half, int column, float& gradient, float& weight) {
          const bool keep = is_kept(call.dropout, facts.hash[step + column],
                                    attention_column(share.head, stripe + lane_row(half)));
          gradient = weight * ((keep ? gradient : 0) * kept - facts.delta[step + column]);
          weight = keep ? weight : 0;
        });
      }
      add_weighted_rows(v_gradient, weights, out_gradient);
      add_weighted_rows(k_gradient, gradients, q);
    }
  }
  __syncthreads();
  store_stripe(share.key_rows(backward.k_gradient, call.kv_stride), stripe, k_gradient,
               {score_scale<D>, score_scale<D>});
  store_stripe(share.key_rows(backward.v_gradient, call.kv_stride), stripe, v_gradient, {kept, kept});
}

}  // namespace

void attention_backward(const raw::AttentionBackward& call, void* stream) {
  if (!aligned(call.out_gradient, call.q_gradient, call.k_gradient, call.v_gradient)) {
    throw std::runtime_error("the CUDA attention needs gradients that are 16-byte aligned");
  }
  const raw::Attention& forward = call.forward;
  with_attention_shape(forward, [&]<class T, int D>(T, std::integral_constant<int, D>) {
    launch_tiles<T, D>(query_gradient_kernel<T, D>, call, forward, forward.queries, stream);
    launch_tiles<T, D, 2 * sizeof(QueryFacts)>(key_gradient_kernel<T, D>, call, forward, forward.keys,
                                               stream);
  });
}

}  // namespace headroom::ops::cuda
