#include "decode/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "runtime/error.h"

namespace headroom::decode {
namespace {

struct Candidate {
  float weight;
  int32_t token;
};

bool likelier(const Candidate& a, const Candidate& b) {
  return a.weight > b.weight || (a.weight == b.weight && a.token < b.token);
}

double total_weight(const std::vector<Candidate>& candidates) {
  return std::accumulate(candidates.begin(), candidates.end(), 0.0,
                         [](double sum, Candidate c) { return sum + c.weight; });
}

void penalise(std::span<float> logits, std::span<const int32_t> earlier, float penalty) {
  std::vector<bool> seen(logits.size());
  for (const int32_t token : earlier) {
    if (!seen[token]) logits[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
    seen[token] = true;
  }
}

void keep_nucleus(std::vector<Candidate>& candidates, double top_p) {
  double wanted = top_p * total_weight(candidates);
  // Tokens this light weigh less than 1 - top_p together, so they need no sorting.
  const double light = (wanted / top_p - wanted) / static_cast<double>(candidates.size());
  std::erase_if(candidates, [&](Candidate c) { return c.weight < light; });
  std::ranges::sort(candidates, likelier);
  size_t kept = 0;
  while (kept < candidates.size() && wanted > 0) wanted -= candidates[kept++].weight;
  candidates.resize(kept);
}

}  // namespace

void fail_as_not_a_number() {
  throw Failure("the model's output is not a number: its weights are damaged, or need --precision fp32");
}

int32_t sample(std::span<float> logits, std::span<const int32_t> earlier, const Sampling& sampling,
               double chance) {
  if (sampling.repetition_penalty != 1)
    penalise(logits, earlier, static_cast<float>(sampling.repetition_penalty));
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) fail_as_not_a_number();
  const auto best = std::ranges::max_element(logits);
  if (sampling.temperature == 0) return static_cast<int32_t>(best - logits.begin());

  std::vector<Candidate> candidates;
  candidates.reserve(logits.size());
  for (int32_t token = 0; token < std::ssize(logits); ++token) {
    const double exponent = (logits[token] - *best) / sampling.temperature;
    if (exponent > -40) candidates.push_back({std::exp(static_cast<float>(exponent)), token});
  }
  if (sampling.top_k > 0 && sampling.top_k < std::ssize(candidates)) {
    std::ranges::partial_sort(candidates, candidates.begin() + sampling.top_k, likelier);
    candidates.resize(sampling.top_k);
  }
  if (sampling.top_p > 0 && sampling.top_p < 1) keep_nucleus(candidates, sampling.top_p);

  double left = chance * total_weight(candidates);
  for (const Candidate& candidate : candidates) {
    left -= candidate.weight;
    if (left < 0) return candidate.token;
  }
  return candidates.back().token;
}

}  // namespace headroom::decode
