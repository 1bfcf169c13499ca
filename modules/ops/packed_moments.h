#pragma once

// AdamW's moments to and from raw::PackedMoments' form, in plain ATen.

#include <utility>

#include "ops/kernels.h"

namespace headroom::ops {

// Flat, and of whole blocks.
struct PackedMoments {
  static constexpr int64_t block = raw::PackedMoments::block;

  Tensor ratios, levels;
  Tensor steps;  // [blocks, 2]

  [[nodiscard]] PackedMoments slice(int64_t begin, int64_t end) const {
    return {ratios.slice(0, begin, end), levels.slice(0, begin, end),
            steps.slice(0, begin / block, end / block)};
  }

  // In the type of `steps`.
  [[nodiscard]] std::pair<Tensor, Tensor> unpack() const;
  // Rounds at random, as `key` decides.
  void pack(const Tensor& moment1, const Tensor& moment2, uint32_t key) const;
};

}  // namespace headroom::ops
