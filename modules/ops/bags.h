#pragma once

#include <span>

#include "ops/ops.h"

namespace headroom::ops {

// Lists bags of a table's rows, each row with a weight: a sparse matrix.
class BagList {
 public:
  // This many tensors describe it.
  static constexpr size_t tensor_count = 7;

  void start_bag() { starts_.push_back(static_cast<int32_t>(rows_.size())); }
  void add(int32_t row, float weight) {
    rows_.push_back(row);
    weights_.push_back(weight);
  }

  // The bags, the rows that any of them has, and for each of those the bags that have it. On the CPU.
  void append_to(Tensors& tensors) const;

 private:
  void append_bags(Tensors& tensors) const;

  std::vector<int32_t> starts_, rows_;
  std::vector<float> weights_;
};

// Each bag's weighted sum, in the context's type. Its backward pass touches only the rows that were read, and
// adds in a fixed order on every device.
Tensor bag_sums(const Context& context, const Parameter& table, std::span<const Tensor> bags);

}  // namespace headroom::ops
