#include "decode/candidates.h"

#include <cmath>

#include "data/vocabulary.h"

namespace headroom::decode {

using ops::Tensor;

std::vector<Continuation> likeliest(const ops::Kernels& kernels, const Tensor& logits, int64_t count,
                                    bool may_end) {
  const ops::Tensors best = kernels.likeliest(logits, std::min(may_end ? count : count + 1, logits.size(1)));
  const Tensor values = best[0].cpu(), tokens = best[1].cpu();
  const float* value = values.data_ptr<float>();
  const int64_t* token = tokens.data_ptr<int64_t>();
  std::vector<Continuation> candidates(values.numel());
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (std::isnan(value[i])) fail_as_not_a_number();
    candidates[i] = {may_end || token[i] != data::end_id ? value[i] : -INFINITY,
                     static_cast<int32_t>(token[i])};
  }
  return candidates;
}

std::vector<Continuation> drawn(const Tensor& logits, const Sampling& sampling,
                                std::span<const double> chances, bool may_end) {
  const Tensor logs = logits.log_softmax(1).cpu();
  if (!may_end) logs.select(1, data::end_id).fill_(-1e30F);
  std::vector<Continuation> candidates(chances.size());
  for (size_t i = 0; i < candidates.size(); ++i) {
    const std::span row(logs.data_ptr<float>() + i * logs.size(1), logs.size(1));
    const int32_t token = sample(row, {}, sampling, chances[i]);
    candidates[i] = {row[token], token};
  }
  return candidates;
}

}  // namespace headroom::decode
