#include "decode/candidates.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include <cmath>

#include "data/vocabulary.h"

namespace headroom::decode {
namespace {

using ops::Tensor;

Tensor log_probabilities(const Tensor& logits, bool may_end, float never) {
  const Tensor logs = logits.log_softmax(1);
  if (!may_end) logs.select(1, data::end_id).fill_(never);
  return logs;
}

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

std::vector<Continuation> likeliest(const Tensor& logits, int64_t count, bool may_end) {
  const Tensor logs = log_probabilities(logits, may_end, -INFINITY);
  const Tensor columns = promising_columns(logs, count);
  const auto [best, places] = logs.gather(1, columns).topk(std::min(count, columns.size(1)), 1);
  const Tensor values = best.cpu(), tokens = columns.gather(1, places).cpu();
  const float* value = values.data_ptr<float>();
  const int64_t* token = tokens.data_ptr<int64_t>();
  std::vector<Continuation> candidates(values.numel());
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (std::isnan(value[i])) fail_as_not_a_number();
    candidates[i] = {value[i], static_cast<int32_t>(token[i])};
  }
  return candidates;
}

std::vector<Continuation> drawn(const Tensor& logits, const Sampling& sampling,
                                std::span<const double> chances, bool may_end) {
  const Tensor logs = log_probabilities(logits, may_end, -1e30F).cpu();
  std::vector<Continuation> candidates(chances.size());
  for (size_t i = 0; i < candidates.size(); ++i) {
    const std::span row(logs.data_ptr<float>() + i * logs.size(1), logs.size(1));
    const int32_t token = sample(row, {}, sampling, chances[i]);
    candidates[i] = {row[token], token};
  }
  return candidates;
}

}  // namespace headroom::decode
