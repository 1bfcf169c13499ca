#pragma once

#include <vector>

#include "nn/layers.h"

namespace headroom::nn {

// The keys and values of the tokens that a decoder has read.
struct KvCache {
  std::vector<Tensor> layers;  // each [capacity, 2 width]
  int64_t length = 0;

  [[nodiscard]] int64_t capacity() const { return layers.front().size(0); }
};

}  // namespace headroom::nn
