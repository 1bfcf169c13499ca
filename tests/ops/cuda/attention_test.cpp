#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "tests/ops/cuda/arrays.h"

namespace headroom::ops::testing {
namespace {

struct Case {
  const char* name;
  std::vector<int32_t> queries, keys;  // each sequence's length
  bool causal;
  double dropout = 0;
  int64_t heads = 2;
  double deviation = 1;  // of q
};

// Sequences with a row between them that belongs to none.
struct Packing {
  std::vector<int32_t> starts, ends;
  int32_t rows = 0;
  int32_t longest = 0;

  explicit Packing(const std::vector<int32_t>& lengths) {
    for (const int32_t length : lengths) {
      starts.push_back(ends.empty() ? 0 : rows + 1);
      rows = ends.emplace_back(starts.back() + length);
      longest = std::max(longest, length);
    }
  }

  // `values` in the first `width` columns of the sequences' rows, and NaN elsewhere.
  [[nodiscard]] Numbers place(Numbers values, int64_t width, int64_t stride) const {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const bool between = std::ranges::contains(ends, i / stride);
      if (between || i % stride >= width) values[i] = NAN;
    }
    return values;
  }
  [[nodiscard]] Numbers zeros(int64_t width, int64_t stride) const {
    return place(Numbers(rows * stride), width, stride);
  }
  [[nodiscard]] Numbers random(int64_t width, int64_t stride, double deviation = 1) const {
    return place(random_numbers(rows * stride, deviation), width, stride);
  }
};

// The inputs, and the results in float64. k and v are two halves of one matrix, as a projection leaves them.
struct Problem {
  Scalar type;
  int64_t size;  // of a head
  Case shape;
  Packing queries{shape.queries};
  Packing keys{shape.keys};
  int64_t width = shape.heads * size;
  int64_t q_stride = width + 8;
  int64_t kv_stride = 2 * width;
  Array q{type, queries.random(width, q_stride, shape.deviation)};
  Array kv{type, keys.random(kv_stride, kv_stride)};
  Array out_gradient{type, queries.random(width, width)};
  DropoutMask mask{queries.rows, shape.dropout};
  Buffer query_starts{queries.starts}, query_ends{queries.ends}, key_starts{keys.starts}, key_ends{keys.ends};

  Numbers out = queries.zeros(width, width);
  Numbers log_sum_exp = Numbers(shape.heads * queries.rows, NAN);
  Numbers q_gradient = queries.zeros(width, q_stride);
  Numbers kv_gradient = keys.zeros(kv_stride, kv_stride);

  void solve() {
    for (size_t s = 0; s < shape.queries.size(); ++s) {
      for (int64_t head = 0; head < shape.heads; ++head) {
        for (int64_t i = 0; i < shape.queries[s]; ++i) {
          const int64_t visible = shape.causal ? i + shape.keys[s] - shape.queries[s] + 1 : shape.keys[s];
          solve_query(queries.starts[s] + i, head, keys.starts[s], visible);
        }
      }
    }
  }

  void solve_query(int64_t row, int64_t head, int64_t first_key, int64_t visible) {
    const double scale = 1 / std::sqrt(size);
    const int64_t q_at = row * q_stride + head * size;
    const int64_t out_at = row * width + head * size;
    const auto k_at = [&](int64_t j) { return (first_key + j) * kv_stride + head * size; };
    Numbers weights(visible);
    Numbers weight_gradients(visible);
    double total = 0;
    for (int64_t j = 0; j < visible; ++j) {
      for (int64_t d = 0; d < size; ++d) {
        weights[j] += q[q_at + d] * kv[k_at(j) + d] * scale;
        weight_gradients[j] += out_gradient[out_at + d] * kv[k_at(j) + width + d];
      }
      weight_gradients[j] *= mask(row, head, j);
      total += weights[j] = std::exp(weights[j]);
    }
    log_sum_exp[head * queries.rows + row] = visible > 0 ? std::log(total) : 0;
    for (int64_t j = 0; j < visible; ++j) {
      weights[j] /= total;
      const double kept = weights[j] * mask(row, head, j);
      for (int64_t d = 0; d < size; ++d) out[out_at + d] += kept * kv[k_at(j) + width + d];
    }
    // The weights' mean gradient, from the output as backward is given it.
    double mean_gradient = 0;
    for (int64_t d = 0; d < size; ++d)
      mean_gradient += rounded(type, out[out_at + d]) * out_gradient[out_at + d];
    for (int64_t j = 0; j < visible; ++j) {
      const double kept = weights[j] * mask(row, head, j);
      const double score_gradient = weights[j] * (weight_gradients[j] - mean_gradient) * scale;
      for (int64_t d = 0; d < size; ++d) {
        q_gradient[q_at + d] += score_gradient * kv[k_at(j) + d];
        kv_gradient[k_at(j) + d] += score_gradient * q[q_at + d];
        kv_gradient[k_at(j) + width + d] += kept * out_gradient[out_at + d];
      }
    }
  }

  [[nodiscard]] raw::Attention call(const Array& out_array, const Array& log_sum_exp_array) const {
    return {
        .type = type,
        .sequences = std::ssize(shape.queries),
        .heads = shape.heads,
        .head_size = size,
        .causal = shape.causal,
        .queries = {query_starts.data<int32_t>(), query_ends.data<int32_t>(), queries.rows, queries.longest},
        .keys = {key_starts.data<int32_t>(), key_ends.data<int32_t>(), keys.rows, keys.longest},
        .q = q.data(),
        .k = kv.data(),
        .v = kv.data(width),
        .q_stride = q_stride,
        .kv_stride = kv_stride,
        .dropout = mask.arguments(),
        .out = out_array.data(),
        .log_sum_exp = log_sum_exp_array.floats()};
  }
};

template <class Check>
void for_each_problem(Check check) {
  const std::vector<Case> cases{
      {"no sequences", {}, {}, false},
      {"sentences", {1, 17, 0, 40, 16}, {1, 17, 0, 40, 16}, false, 0, 3},
      {"causal", {64, 65, 1, 33}, {64, 65, 1, 33}, true, 0.2},
      {"long causal", {260}, {260}, true, 0, 1},
      {"an image", {197}, {197}, false, 0.1, 1},
      {"cross", {5, 70, 9, 0}, {130, 3, 0, 12}, false, 0.3},
      {"causal after a prefix", {1, 70, 20}, {77, 135, 150}, true},
      {"sharp scores", {30}, {140}, false, 0, 1, 8},
  };
  for (const Scalar type : {Scalar::f16, Scalar::bf16}) {
    for (const int64_t size : {32, 64}) {
      if (type == Scalar::bf16 && !kernels().serves_attention(type, size)) continue;
      for (const Case& shape : cases) {
        SCOPED_TRACE(::testing::Message() << shape.name << ", " << name(type) << ", heads of " << size);
        Problem problem{type, size, shape};
        problem.solve();
        check(problem);
      }
    }
  }
}

// The weights, and the scores' gradient, are rounded to 16 bits before they are summed.
Tolerance tolerance(Scalar type, double floor) { return {.roundings = 2, .floor = floor * rounding(type)}; }

TEST(Attention, Forward) {
  for_each_problem([](const Problem& problem) {
    const Array out = Array::poisoned(problem.type, std::ssize(problem.out));
    const Array log_sum_exp = Array::poisoned(Scalar::f32, std::ssize(problem.log_sum_exp));
    kernels().attention(problem.call(out, log_sum_exp), nullptr);
    EXPECT_TRUE(matches(out, problem.out, tolerance(problem.type, 6)));
    EXPECT_TRUE(matches(log_sum_exp, problem.log_sum_exp));
  });
}

TEST(Attention, Backward) {
  for_each_problem([](const Problem& problem) {
    const Array out(problem.type, problem.out);
    const Array log_sum_exp(Scalar::f32, problem.log_sum_exp);
    const Array q_gradient = Array::poisoned(problem.type, std::ssize(problem.q_gradient));
    const Array kv_gradient = Array::poisoned(problem.type, std::ssize(problem.kv_gradient));
    const Array scratch = Array::poisoned(Scalar::f32, std::ssize(problem.log_sum_exp));
    kernels().attention_backward(
        {problem.call(out, log_sum_exp), problem.out_gradient.data(), q_gradient.data(), kv_gradient.data(),
         kv_gradient.data(problem.width), scratch.floats()},
        nullptr);
    // A sharp softmax puts the error into few elements.
    const Tolerance allowed = tolerance(problem.type, 24 * std::sqrt(problem.shape.deviation));
    EXPECT_TRUE(matches(q_gradient, problem.q_gradient, allowed));
    EXPECT_TRUE(matches(kv_gradient, problem.kv_gradient, allowed));
  });
}

TEST(Attention, RefusesWhatItDoesNotServe) {
  EXPECT_FALSE(kernels().serves_attention(Scalar::f32, 64));
  EXPECT_FALSE(kernels().serves_attention(Scalar::f16, 48));
  EXPECT_THROW(kernels().attention({.type = Scalar::f16, .head_size = 48}, nullptr), std::runtime_error);
  EXPECT_THROW(kernels().attention({.type = Scalar::f16, .head_size = 64, .q_stride = 68}, nullptr),
               std::runtime_error);
}

}  // namespace
}  // namespace headroom::ops::testing
