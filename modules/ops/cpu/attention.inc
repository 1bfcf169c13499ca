// A task is one head of one sequence. Scores exist for one block of queries at a time, and the keys that a
// causal block cannot see are skipped.

constexpr int64_t query_block = 64;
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
  [[nodiscard]] int64_t padded_size() const { return round_up(size, depth_step); }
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

// Hides the scores after the first `visible`, up to a whole vector, and returns where that is.
HWY_INLINE int64_t mask_scores(float* scores, int64_t visible) {
  const Place<false> last{visible / lanes * lanes, visible % lanes};
  if (last.count > 0) store(last.within(load(scores + last.column), -infinity), scores + last.column);
  return round_up(visible, lanes);
}

// Writes `span` weights, not yet normalised, and the query's log-sum-exp. Returns what normalises them.
template <class T, class Weight>
HWY_INLINE float softmax(const Head<T>& head, int64_t query, float* scores, Weight* weights, int64_t span) {
  const int64_t end = mask_scores(scores, head.visible(query));
  Floats tops = -infinity;
  for (int64_t j = 0; j < end; j += lanes) tops = larger(tops, load(scores + j));
  const float scale = head.scale;
  const float top = lane_max(tops) * scale;
  const RowDropout drop = head.dropout(query, 0);
  Floats sums;
  for (int64_t j = 0; j < end; j += lanes) {
    const Floats weight = fast_exp(load(scores + j) * scale - top);
    sums = sums + weight;
    store(drop(weight, j), weights + j);
  }
  for (int64_t j = end; j < span; j += lanes) store(0.0F, weights + j);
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

template <class T>
void attend_by_block(const Head<T>& head) {
  thread_local Panels<T> keys, values;
  thread_local Scratch wide, narrow;
  const int64_t size = head.padded_size();
  const int64_t stride = round_up(head.keys, key_block) + depth_step;
  auto* scores = wide.get<float>(query_block * (stride + size));
  float* sums = scores + query_block * stride;
  T* weights = narrow.get<T>(query_block * (stride + size));
  T* queries = weights + query_block * stride;

  keys.pack(head.k.t(), head.size, head.keys);
  values.pack(head.v, head.keys, head.size);
  for (int64_t first = 0; first < head.queries; first += query_block) {
    const int64_t rows = std::min(query_block, head.queries - first);
    const int64_t visible = head.visible(first + rows - 1);
    keys.multiply(pack_left(head.q.from(first, 0), rows, head.size, queries, size), rows, size, visible,
                  scores, stride, false);
    float normalisers[query_block];
    for (int64_t i = 0; i < rows; ++i) {
      normalisers[i] =
          softmax(head, first + i, scores + i * stride, weights + i * stride, round_up(visible, depth_step));
    }
    values.multiply({weights, stride}, rows, visible, head.size, sums, size, false);
    for (int64_t i = 0; i < rows; ++i)
      convert_row(sums + i * size, head.out(first + i), head.size, normalisers[i]);
  }
  release_tiles();
}

template <class T>
void attention(const raw::Attention& call) {
  parallel_tasks(call.sequences * call.heads, [&](int64_t task) HWY_ATTR {
    const Head<T> head(call, task);
    if (head.queries <= 2 || head.keys == 0) return attend_by_query(head);
    attend_by_block(head);
  });
}

// Goes through the keys a block at a time. Their gradients are summed transposed, [size, keys], so that only
// the small queries need transposing, and never the scores.
template <class T>
class HeadBackward {
 public:
  HeadBackward(const raw::AttentionBackward& call, int64_t task)
      : call_(call), head_(call.forward, task), size_(head_.padded_size()) {
    thread_local Scratch wide, narrow;
    const int64_t operand = round_up(head_.queries, query_block) * size_;
    scores_ = wide.get<float>((2 * query_block + 3 * size_) * stride + operand);
    slopes_ = scores_ + query_block * stride;
    k_sums_ = slopes_ + query_block * stride;
    v_sums_ = k_sums_ + size_ * stride;
    turned_ = v_sums_ + size_ * stride;
    q_sums_ = turned_ + size_ * stride;
    weights_ = narrow.get<T>(2 * query_block * stride + 4 * operand);
    score_gradients_ = weights_ + query_block * stride;
    q_ = score_gradients_ + query_block * stride;
    q_turned_ = q_ + operand;
    gradient_ = q_turned_ + operand;
    gradient_turned_ = gradient_ + operand;
    deltas_ = call.scratch + head_.index * call.forward.queries.rows + head_.first_query;
  }

  void run() {
    pack_queries();
    std::fill_n(q_sums_, head_.queries * size_, 0.0F);
    for (int64_t key = 0; key < head_.keys; key += key_block)
      run_keys(key, std::min(key_block, head_.keys - key));
    for (int64_t i = 0; i < head_.queries; ++i) {
      T* row = row_of<T>(call_.q_gradient, head_.first_query + i, head_.q.stride) + head_.column;
      convert_row(q_sums_ + i * size_, row, head_.size, head_.scale);
    }
    release_tiles();
  }

 private:
  static constexpr int64_t stride = key_block + depth_step;

  void pack_queries() {
    const Matrix<T> gradient{row_of<T>(call_.out_gradient, head_.first_query, head_.width) + head_.column,
                             head_.width};
    const Matrix<T> q = pack_left(head_.q, head_.queries, head_.size, q_, size_);
    const Matrix<T> packed = pack_left(gradient, head_.queries, head_.size, gradient_, size_);
    for (int64_t first = 0; first < head_.queries; first += query_block) {
      const int64_t rows = std::min(query_block, head_.queries - first);
      pack_left(q.from(first, 0).t(), head_.size, rows, q_turned_ + first * size_, query_block);
      pack_left(packed.from(first, 0).t(), head_.size, rows, gradient_turned_ + first * size_, query_block);
    }
    for (int64_t i = 0; i < head_.queries; ++i)
      deltas_[i] = dot(gradient_ + i * size_, head_.out(i), head_.size);
  }

  void run_keys(int64_t key, int64_t count) {
    thread_local Panels<T> keys_turned, values_turned, keys, block;
    keys_turned.pack(head_.k.from(key, 0).t(), head_.size, count);
    values_turned.pack(head_.v.from(key, 0).t(), head_.size, count);
    keys.pack(head_.k.from(key, 0), count, head_.size);
    for (int64_t i = 0; i < 2 * size_; ++i) std::fill_n(k_sums_ + i * stride, round_up(count, 16), 0.0F);

    for (int64_t first = 0; first < head_.queries; first += query_block) {
      const int64_t rows = std::min(query_block, head_.queries - first);
      const int64_t visible = std::min(count, head_.visible(first + rows - 1) - key);
      if (visible <= 0) continue;
      const int64_t offset = first * size_;
      keys_turned.multiply({q_ + offset, size_}, rows, size_, visible, scores_, stride, false);
      values_turned.multiply({gradient_ + offset, size_}, rows, size_, visible, slopes_, stride, false);
      for (int64_t i = 0; i < rows; ++i) differentiate_row(i, first + i, key, visible);
      keys.multiply({score_gradients_, stride}, rows, visible, head_.size, q_sums_ + offset, size_, true);
      block.pack({score_gradients_, stride}, rows, round_up(visible, depth_step));
      block.multiply({q_turned_ + offset, query_block}, head_.size, rows, visible, k_sums_, stride, true);
      block.pack({weights_, stride}, rows, round_up(visible, depth_step));
      block.multiply({gradient_turned_ + offset, query_block}, head_.size, rows, visible, v_sums_, stride,
                     true);
    }
    write_keys(k_sums_, call_.k_gradient, key, count, head_.scale);
    write_keys(v_sums_, call_.v_gradient, key, count, 1);
  }

  // From a row's scores and its weights' gradients to its weights and its scores' gradients.
  void differentiate_row(int64_t row, int64_t query, int64_t key, int64_t span) {
    float* scores = scores_ + row * stride;
    const float* slopes = slopes_ + row * stride;
    T* weights = weights_ + row * stride;
    T* gradients = score_gradients_ + row * stride;
    const int64_t end = mask_scores(scores, std::clamp<int64_t>(head_.visible(query) - key, 0, span));
    const RowDropout drop = head_.dropout(query, key);
    const float scale = head_.scale, log_sum_exp = head_.log_sum_exp(query), delta = deltas_[query];
    for (int64_t j = 0; j < end; j += lanes) {
      const Floats weight = fast_exp(load(scores + j) * scale - log_sum_exp);
      const Floats kept = drop(weight, j);
      store(kept, weights + j);
      store(kept * load(slopes + j) - weight * delta, gradients + j);
    }
    for (int64_t j = end; j < round_up(span, depth_step); j += lanes) {
      store(0.0F, weights + j);
      store(0.0F, gradients + j);
    }
  }

  void write_keys(const float* sums, void* gradient, int64_t key, int64_t count, float scale) {
    transpose_words(sums, stride, head_.size, round_up(count, 4), turned_, size_);
    for (int64_t j = 0; j < count; ++j) {
      T* row = row_of<T>(gradient, head_.first_key + key + j, head_.k.stride) + head_.column;
      convert_row(turned_ + j * size_, row, head_.size, scale);
    }
  }

  const raw::AttentionBackward& call_;
  Head<T> head_;
  int64_t size_;
  float *scores_, *slopes_, *k_sums_, *v_sums_, *turned_, *q_sums_, *deltas_;
  T *weights_, *score_gradients_, *q_, *q_turned_, *gradient_, *gradient_turned_;
};

template <class T>
void attention_backward(const raw::AttentionBackward& call) {
  parallel_tasks(call.forward.sequences * call.forward.heads,
                 [&](int64_t task) HWY_ATTR { HeadBackward<T>(call, task).run(); });
}
