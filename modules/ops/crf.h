#pragma once

// A linear-chain conditional random field over spans, in plain ATen. Tag 0 is outside any span, tag 2k + 1
// begins a span of type k, and tag 2k + 2 continues one. A sequence starts as if after tag 0, and none is
// empty.

#include "ops/ops.h"

namespace headroom::ops {

constexpr int32_t begin_tag(int64_t type) { return static_cast<int32_t>(2 * type + 1); }
constexpr int32_t inside_tag(int64_t type) { return static_cast<int32_t>(2 * type + 2); }

struct Crf {
  const Parameter& weight;       // [tags, width]
  const Parameter& bias;         // [tags]
  const Parameter& transitions;  // [from, to]
};

// The summed negative log-likelihood of `tags`, given the scores x weight' + bias. It ends the graph as
// linear_cross_entropy does.
Tensor crf_loss(const Context& context, const Tensor& x, const Crf& crf, const Packing& packing,
                const Tensor& tags);

struct CrfPaths {
  std::vector<int32_t> tags;         // of each sequence's likeliest path
  std::vector<float> probabilities;  // of each token's having that tag, on any path
};

// It waits for the device.
CrfPaths crf_decode(const Tensor& x, const Crf& crf, const Packing& packing);

// The most that either holds at once.
constexpr int64_t crf_bytes_per_token(int64_t tags, int64_t width) { return 48 * tags + 12 * width; }

}  // namespace headroom::ops
