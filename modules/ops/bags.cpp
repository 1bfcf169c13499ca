#include "ops/bags.h"

#include <ATen/ops/embedding_bag.h>
#include <ATen/ops/tensor.h>

#include <algorithm>

#include "ops/graph.h"

namespace headroom::ops {
namespace {

// `bags` starts with what append_bags gives.
Tensor sums(const Tensor& table, std::span<const Tensor> bags) {
  return std::get<0>(at::embedding_bag(table, bags[1], bags[0], /*scale_grad_by_freq=*/false, /*mode=*/0,
                                       /*sparse=*/false, bags[2].to(table.scalar_type())));
}

}  // namespace

void BagList::append_bags(Tensors& tensors) const {
  tensors.insert(tensors.end(), {int_tensor(starts_), int_tensor(rows_), at::tensor(weights_)});
}

void BagList::append_to(Tensors& tensors) const {
  std::vector<int32_t> bag_of(rows_.size());
  std::vector<uint64_t> by_row(rows_.size());  // the row above the entry's place
  for (size_t i = 0, bag = 0; i < rows_.size(); ++i) {
    while (bag + 1 < starts_.size() && static_cast<size_t>(starts_[bag + 1]) <= i) ++bag;
    bag_of[i] = static_cast<int32_t>(bag);
    by_row[i] = static_cast<uint64_t>(rows_[i]) << 32 | i;
  }
  std::ranges::sort(by_row);

  BagList transposed;
  std::vector<int64_t> used;
  for (const uint64_t key : by_row) {
    const auto i = static_cast<uint32_t>(key);
    if (used.empty() || used.back() != rows_[i]) {
      used.push_back(rows_[i]);
      transposed.start_bag();
    }
    transposed.add(bag_of[i], weights_[i]);
  }
  append_bags(tensors);
  tensors.push_back(at::tensor(used));
  transposed.append_bags(tensors);
}

Tensor bag_sums(const Context& context, const Parameter& table, std::span<const Tensor> bags) {
  Tensor out = sums(table.value, bags).to(context.type);
  if (!context.training || !table.gradient.defined()) return out;
  const auto backward = [table, used = bags[3],
                         transposed = Tensors{bags[4], bags[5], bags[6]}](const Tensors& gradients) {
    table.gradient.index_add_(0, used, sums(gradients[0].to(table.gradient.scalar_type()), transposed));
    return Tensors{};
  };
  return record({}, {{out}, backward})[0];
}

}  // namespace headroom::ops
