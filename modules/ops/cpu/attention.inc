// One head of one sequence is done at a time. Scores exist for one block of queries at a time, and the keys
// that a causal block cannot see are skipped.

constexpr int64_t query_block = 96;
constexpr int64_t key_block = 256;

bool serves_attention(Scalar type, int64_t /*head_size*/) { return type != Scalar::f16; }

template <class T>
struct Head {
  const raw::Attention& call;
  int64_t index, first_query, queries, first_key, keys, size, column, width;
  Matrix<T> q, k, v;
  float scale;

  Head(const raw::Attention& a, int64_t task)
      : call(a),
        index(task % a.heads),
        first_query(a.queries.starts[task / a.heads]),
        queries(a.queries.ends[task / a.heads] - first_query),
        first_key(a.keys.starts[task / a.heads]),
        keys(a.keys.ends[task / a.heads] - first_key),
        size(a.head_size),
        column(index * size),
        width(a.heads * size),
        q{row_of<T>(a.q, first_query, a.q_stride) + column, a.q_stride},
        k{row_of<T>(a.k, first_key, a.kv_stride) + column, a.kv_stride},
        v{row_of<T>(a.v, first_key, a.kv_stride) + column, a.kv_stride},
        scale(1 / std::sqrt(static_cast<float>(size))) {}

  [[nodiscard]] int64_t visible(int64_t query) const {
    return call.causal ? query + 1 + keys - queries : keys;
  }
  [[nodiscard]] T* out(int64_t query) const {
    return row_of<T>(call.out, first_query + query, width) + column;
  }
  [[nodiscard]] float& log_sum_exp(int64_t query) const {
    return call.log_sum_exp[index * call.queries.rows + first_query + query];
  }
  [[nodiscard]] RowDropout dropout(int64_t query, int64_t key) const {
    return {call.dropout, first_query + query, attention_column(index, key)};
  }
};

// Neighbouring heads share cache lines, and a short one costs less than handing it out, so a thread takes a
// run.
template <class Visit>
void for_each_head(const raw::Attention& call, Visit visit) {
  const int64_t heads = call.sequences * call.heads, runs = std::min(heads, 8 * thread_count());
  parallel_tasks(runs, [&](int64_t run) HWY_ATTR {
    for (int64_t task = heads * run / runs; task < heads * (run + 1) / runs; ++task) visit(task);
    amx_release();
  });
}

// Writes `span` weights, not yet normalised, and the query's log-sum-exp. Returns what normalises them. It
// reads and writes whole vectors.
template <class T, class Weight>
HWY_INLINE float softmax(const Head<T>& head, int64_t query, const float* scores, Weight* weights,
                         int64_t span) {
  const int64_t visible = head.visible(query);
  Floats tops = -infinity;
  along(visible, [&](auto at) HEADROOM_INLINED {
    tops = larger(tops, at.within(load(scores + at.column), -infinity));
  });
  const float scale = head.scale;
  const float top = lane_max(tops) * scale;
  const RowDropout drop = head.dropout(query, 0);
  Floats sums;
  along(visible, [&](auto at) HEADROOM_INLINED {
    const Floats weight = at.within(fast_exp(load(scores + at.column) * scale - top), 0);
    sums = sums + weight;
    store(drop(weight, at.column), weights + at.column);
  });
  for (int64_t j = round_up(visible, lanes); j < span; j += lanes) store(0.0F, weights + j);
  const float sum = lane_sum(sums);
  head.log_sum_exp(query) = top + std::log(sum);
  return 1 / sum;
}

// For decoding, where packing the keys would cost more than using them.
template <class T>
void attend_by_query(const Head<T>& head) {
  thread_local Scratch scratch;
  auto* scores = scratch.get<float>(round_up(head.keys, lanes) + head.size);
  float* sums = scores + round_up(head.keys, lanes);
  for (int64_t query = 0; query < head.queries; ++query) {
    const int64_t visible = head.visible(query);
    for (int64_t j = 0; j < visible; ++j)
      scores[j] = dot(head.q.from(query, 0).data, head.k.from(j, 0).data, head.size);
    const float normaliser = softmax(head, query, scores, scores, 0);
    std::fill_n(sums, head.size, 0.0F);
    for (int64_t j = 0; j < visible; ++j) {
      const float weight = scores[j] * normaliser;
      along(head.size,
            [&](auto at) HEADROOM_INLINED { at.add(sums, weight * at.get(head.v.from(j, 0).data)); });
    }
    convert_row(sums, head.out(query), head.size);
  }
}

// An odd number of cache lines, of bf16 too.
constexpr int64_t score_stride(int64_t keys) { return round_up(keys, 64) + 32; }

template <class T>
void attend_by_block(const Head<T>& head) {
  using Format = PlainFormat<T>;
  thread_local Packer<Format> query_packer, key_packer, value_packer;
  thread_local Scratch scratch;
  const int64_t stride = score_stride(head.keys);
  auto* scores = scratch.get<float>(2 * query_block * stride);
  T* weights = reinterpret_cast<T*>(scores + query_block * stride);

  const Packed keys = key_packer.right(head.k.t(), head.size, head.keys);
  const Packed values = value_packer.right(head.v, head.keys, head.size);
  for (int64_t first = 0; first < head.queries; first += query_block) {
    const int64_t rows = std::min(query_block, head.queries - first);
    const int64_t visible = head.visible(first + rows - 1), span = round_up(visible, lanes);
    multiply<Format>({query_packer.left(head.q.from(first, 0), rows, head.size), keys, rows, head.size, span,
                      Output::of(scores, stride)});
    float normalisers[query_block];
    for (int64_t i = 0; i < rows; ++i)
      normalisers[i] = softmax(head, first + i, scores + i * stride, weights + i * stride, visible + 1);
    Output out = Output::of(head.out(first), head.width);
    out.row_scales = normalisers;
    multiply<Format>({Packer<Format>::in_place({weights, stride}), values, rows, visible, head.size, out});
  }
}

template <class T>
void attention(const raw::Attention& call) {
  for_each_head(call, [&](int64_t task) HWY_ATTR {
    const Head<T> head(call, task);
    if (head.queries <= 2 || head.keys == 0) return attend_by_query(head);
    attend_by_block(head);
  });
}

// A gradient that several products add up to. The sums are fp32, and the last product writes the result.
struct Gathered {
  Output result;
  float* sums;
  int64_t size;

  [[nodiscard]] Output part(int64_t row, bool first, bool last) const {
    const Output out = (last ? result : Output::of(sums, size)).from(row, 0);
    return first ? out : out.plus(sums + row * size, size);
  }
};

// Goes through the keys a block at a time, and for each through the blocks of queries that see it.
template <class T>
class HeadBackward {
 public:
  HeadBackward(const raw::AttentionBackward& call, int64_t task)
      : call_(call),
        head_(call.forward, task),
        gradient_{row_of<T>(call.out_gradient, head_.first_query, head_.width) + head_.column, head_.width},
        stride_(score_stride(std::min(head_.keys, key_block))),
        deltas_(call.scratch + head_.index * call.forward.queries.rows + head_.first_query) {
    thread_local Scratch scratch;
    const int64_t block = std::min(head_.queries, query_block) * stride_;
    scores_ = scratch.get<float>(4 * block + (2 * key_block + head_.queries) * head_.size);
    slopes_ = scores_ + block;
    weights_ = reinterpret_cast<T*>(slopes_ + block);
    score_gradients_ = weights_ + block;
    sums_ = scores_ + 4 * block;
  }

  void run() {
    if (head_.keys == 0) clear(result(call_.q_gradient, head_.first_query, head_.q), head_.queries);
    for (int64_t i = 0; i < head_.queries; ++i)
      deltas_[i] = dot(gradient_.from(i, 0).data, head_.out(i), head_.size);
    for (int64_t key = 0; key < head_.keys; key += key_block)
      run_keys(key, std::min(key_block, head_.keys - key));
  }

 private:
  using Format = PlainFormat<T>;

  [[nodiscard]] Output result(void* gradient, int64_t row, Matrix<T> like) const {
    return Output::of(row_of<T>(gradient, row, like.stride) + head_.column, like.stride);
  }

  void clear(const Output& out, int64_t rows) const {
    for (int64_t i = 0; i < rows; ++i) std::fill_n(static_cast<T*>(out.from(i, 0).data), head_.size, T{});
  }

  void run_keys(int64_t key, int64_t count) {
    thread_local std::array<Packer<Format>, 5> packers;
    auto& [left, right, first_packer, second_packer, third_packer] = packers;
    const int64_t size = head_.size;
    const Gathered k_gradient{result(call_.k_gradient, head_.first_key + key, head_.k), sums_, size};
    const Gathered v_gradient{result(call_.v_gradient, head_.first_key + key, head_.v),
                              sums_ + key_block * size, size};
    const Gathered q_gradient{result(call_.q_gradient, head_.first_query, head_.q),
                              sums_ + 2 * key_block * size, size};
    if (head_.queries == 0) clear(k_gradient.result, count), clear(v_gradient.result, count);
    const bool one_block = head_.queries <= query_block;
    if (!one_block) std::fill_n(sums_, 2 * key_block * size, 0.0F);

    const Packed keys_turned = first_packer.right(head_.k.from(key, 0).t(), size, count);
    const Packed values_turned = second_packer.right(head_.v.from(key, 0).t(), size, count);
    const Packed keys = third_packer.right(head_.k.from(key, 0), count, size);
    for (int64_t first = 0; first < head_.queries; first += query_block) {
      const int64_t rows = std::min(query_block, head_.queries - first);
      const int64_t seen = head_.visible(first + rows - 1) - key, visible = std::min(count, seen);
      if (visible <= 0) continue;
      const int64_t span = round_up(visible, lanes);
      const Matrix<T> q = head_.q.from(first, 0), gradient = gradient_.from(first, 0);
      const Matrix<T> weights{weights_, stride_}, score_gradients{score_gradients_, stride_};
      multiply<Format>(
          {left.left(q, rows, size), keys_turned, rows, size, span, Output::of(scores_, stride_)});
      multiply<Format>(
          {left.left(gradient, rows, size), values_turned, rows, size, span, Output::of(slopes_, stride_)});
      for (int64_t i = 0; i < rows; ++i) differentiate_row(i, first + i, key, visible);

      multiply<Format>({Packer<Format>::in_place(score_gradients), keys, rows, visible, size,
                        q_gradient.part(first, key == 0, seen <= count)});
      // The last block of queries sees every key.
      const bool last = first + rows == head_.queries;
      multiply<Format>({left.left(score_gradients.t(), span, rows), right.right(q, rows, size), visible, rows,
                        size, k_gradient.part(0, one_block, last)});
      multiply<Format>({left.left(weights.t(), span, rows), right.right(gradient, rows, size), visible, rows,
                        size, v_gradient.part(0, one_block, last)});
    }
  }

  // From a row's scores and its weights' gradients to its weights and its unscaled scores' gradients.
  HWY_INLINE void differentiate_row(int64_t row, int64_t query, int64_t key, int64_t span) {
    const float *scores = scores_ + row * stride_, *slopes = slopes_ + row * stride_;
    T *weights = weights_ + row * stride_, *gradients = score_gradients_ + row * stride_;
    const int64_t visible = std::clamp<int64_t>(head_.visible(query) - key, 0, span);
    const RowDropout drop = head_.dropout(query, key);
    const float scale = head_.scale, log_sum_exp = head_.log_sum_exp(query), delta = deltas_[query];
    along(visible, [&](auto at) HEADROOM_INLINED {
      const Floats weight = fast_exp(load(scores + at.column) * scale - log_sum_exp);
      const Floats kept = drop(weight, at.column);
      store(at.within(kept, 0), weights + at.column);
      store(at.within((kept * load(slopes + at.column) - weight * delta) * scale, 0), gradients + at.column);
    });
    for (int64_t j = round_up(visible, lanes); j <= span; j += lanes) {
      store(0.0F, weights + j);
      store(0.0F, gradients + j);
    }
  }

  const raw::AttentionBackward& call_;
  Head<T> head_;
  Matrix<T> gradient_;
  int64_t stride_;
  float *deltas_, *scores_, *slopes_, *sums_;
  T *weights_, *score_gradients_;
};

template <class T>
void attention_backward(const raw::AttentionBackward& call) {
  for_each_head(call.forward, [&](int64_t task) HWY_ATTR { HeadBackward<T>(call, task).run(); });
}
