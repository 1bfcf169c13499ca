#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include "ops/reference/reference.h"

namespace headroom::ops::reference {
namespace {

// Columns among which each row's `count` highest are. Taking the maximum of groups is vectorised and topk is
// not, so this leaves topk a small part of the row.
Tensor promising_columns(const Tensor& logs, int64_t count) {
  constexpr int64_t group_size = 32;
  const int64_t groups = logs.size(1) / group_size;
  const int64_t grouped = groups < count ? 0 : groups * group_size;
  const auto indices = logs.options().dtype(at::kLong);
  Tensor rest = at::arange(grouped, logs.size(1), indices).expand({logs.size(0), -1});
  if (grouped == 0) return rest;
  const Tensor tops = logs.narrow(1, 0, grouped).unflatten(1, {group_size, groups}).amax(1);
  const Tensor best = std::get<1>(tops.topk(count, 1));
  return at::cat({best.unsqueeze(2).add(at::arange(0, grouped, groups, indices)).flatten(1), rest}, 1);
}

}  // namespace

Tensors likeliest(const Tensor& logits, int64_t count) {
  const Tensor logs = logits.log_softmax(1);
  const Tensor columns = promising_columns(logs, count);
  const auto [best, places] = logs.gather(1, columns).topk(count, 1);
  return {best, columns.gather(1, places)};
}

}  // namespace headroom::ops::reference
