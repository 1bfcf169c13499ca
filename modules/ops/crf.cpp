#include "ops/crf.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/sum.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/graph.h"

namespace headroom::ops {
namespace {

// In float64, with -infinity where a span would continue without having begun.
Tensor allowed_transitions(const Tensor& transitions) {
  const Tensor to = at::arange(transitions.size(0), transitions.options().dtype(at::kInt));
  const Tensor span = to.add(1).floor_divide_(2);
  const Tensor continues = to.remainder(2).eq(0).logical_and_(to.gt(0));
  return transitions.to(at::kDouble)
      .masked_fill(span.unsqueeze(1).ne(span).logical_and_(continues), -INFINITY);
}

// All sequences' first tokens, longest sequence first, then all second tokens, and so on. The sequences that
// reach a step are then the first rows of the step before.
struct Steps {
  explicit Steps(const Packing& packing) {
    const auto length = [&](int64_t i) { return packing.end(i) - packing.host_offsets[i]; };
    std::vector<int64_t> sequences(packing.count());
    std::iota(sequences.begin(), sequences.end(), 0);
    std::ranges::stable_sort(sequences, std::greater(), length);
    for (int32_t place = 0; place < packing.longest; ++place) {
      while (length(sequences.back()) <= place) sequences.pop_back();
      for (const int64_t i : sequences) tokens.push_back(packing.host_offsets[i] + place);
      starts.push_back(std::ssize(tokens));
    }
  }

  [[nodiscard]] Tensor at(const Tensor& rows, int64_t step) const {
    return rows.slice(0, starts[step], starts[step + 1]);
  }
  [[nodiscard]] Tensor before(const Tensor& rows, int64_t step) const {
    return rows.narrow(0, starts[step - 1], starts[step + 1] - starts[step]);
  }

  std::vector<int32_t> tokens;
  std::vector<int64_t> starts{0};
};

struct Posterior {
  Tensor log_partition;  // summed over the sequences
  Tensor tags;           // [tokens, tags]: probabilities
  Tensor transitions;    // [from, to]: expected counts
};

// Forward-backward on probabilities that are rescaled at each step, so a step is one matrix product. Float64
// holds scores that are 700 apart.
Posterior posterior(const Tensor& scores, const Tensor& transitions, const Packing& packing) {
  const Steps steps(packing);
  const Tensor order = send(int_tensor(steps.tokens), scores.device()).to(at::kLong);
  const Tensor moves = transitions.exp(), moves_back = moves.t(), highest = scores.amax(1, /*keepdim=*/true);
  const Tensor factors = scores.sub(highest).index_select(0, order).to(at::kDouble).exp_();

  const Tensor forward = factors.new_empty(factors.sizes()), sums = factors.new_empty({factors.size(0), 1});
  steps.at(forward, 0).copy_(moves[0]);
  for (int64_t step = 0; step < packing.longest; ++step) {
    Tensor now = steps.at(forward, step), sum = steps.at(sums, step);
    if (step > 0) at::mm_out(now, steps.before(forward, step), moves);
    now.div_(at::sum_out(sum, now.mul_(steps.at(factors, step)), 1, /*keepdim=*/true));
  }

  factors.div_(sums);
  const Tensor backward = factors.new_ones(factors.sizes()), counts = moves.new_zeros(moves.sizes());
  for (int64_t step = packing.longest - 1; step > 0; --step) {
    const Tensor onward = steps.at(factors, step).mul_(steps.at(backward, step));
    Tensor earlier = steps.before(backward, step);
    at::mm_out(earlier, onward, moves_back);
    counts.addmm_(steps.before(forward, step).t(), onward);
  }
  forward.mul_(backward);
  counts.mul_(moves)[0].add_(steps.at(forward, 0).sum(0));
  return {sums.log().sum().add_(highest.sum(at::kDouble)),
          scores.new_empty(scores.sizes()).index_copy_(0, order, forward.to(scores.scalar_type())), counts};
}

// Viterbi. `scores` is [length, tags], and becomes the score of the best path to each place.
void best_path(float* scores, int64_t length, const float* transitions, int64_t tags, int32_t* path) {
  std::transform(scores, scores + tags, transitions, scores, std::plus());
  std::vector<float> best(tags);
  for (float* now = scores + tags; now < scores + length * tags; now += tags) {
    std::ranges::fill(best, -INFINITY);
    for (int64_t from = 0; from < tags; ++from) {
      const float reached = now[from - tags];
#pragma omp simd
      for (int64_t to = 0; to < tags; ++to)
        best[to] = std::max(best[to], reached + transitions[from * tags + to]);
    }
    std::transform(now, now + tags, best.begin(), now, std::plus());
  }
  for (int64_t place = length - 1; place >= 0; --place) {
    float* now = scores + place * tags;
    for (int64_t from = 0; from < tags && place + 1 < length; ++from)
      now[from] += transitions[from * tags + path[place + 1]];
    path[place] = static_cast<int32_t>(std::max_element(now, now + tags) - now);
  }
}

}  // namespace

Tensor crf_loss(const Context& context, const Tensor& x, const Crf& crf, const Packing& packing,
                const Tensor& tags) {
  const Tensor rows = x.detach().to(crf.weight.value.scalar_type());
  const Tensor scores = crf.bias.value.addmm(rows, crf.weight.value.t());
  const Tensor transitions = allowed_transitions(crf.transitions.value);
  const Posterior expected = posterior(scores, transitions, packing);

  const Tensor right = tags.to(at::kLong);
  const Tensor moves = right.roll(1).mul_(packing.places.gt(0)).mul_(scores.size(1)).add_(right);
  const Tensor taken = transitions.view(-1).index_select(0, moves);
  Tensor loss = expected.log_partition.sub(taken.add(scores.gather(1, right.unsqueeze(1)).view(-1)).sum())
                    .to(scores.scalar_type());
  if (!context.training) return loss;

  const Tensor minus_ones = scores.new_full({scores.size(0), 1}, -1);
  const Tensor gradient =
      expected.tags.scatter_add_(1, right.unsqueeze(1), minus_ones).mul_(context.gradient_scale);
  expected.transitions.view(-1).index_add_(0, moves, minus_ones.view(-1).to(at::kDouble));
  if (crf.transitions.gradient.defined())
    crf.transitions.gradient.add_(expected.transitions, context.gradient_scale);
  if (crf.bias.gradient.defined()) crf.bias.gradient.add_(gradient.sum(0));
  if (crf.weight.gradient.defined()) crf.weight.gradient.addmm_(gradient.t(), rows);
  const Tensor x_gradient = gradient.mm(crf.weight.value).to(x.scalar_type());
  return record({x}, {{loss}, [x_gradient](const Tensors& /*gradients*/) { return Tensors{x_gradient}; }})[0];
}

CrfPaths crf_decode(const Tensor& x, const Crf& crf, const Packing& packing) {
  const Tensor scores = crf.bias.value.addmm(x.to(crf.weight.value.scalar_type()), crf.weight.value.t())
                            .to(at::kCPU, at::kFloat);
  const Tensor transitions = allowed_transitions(crf.transitions.value.cpu()),
               moves = transitions.to(at::kFloat);
  const Tensor probabilities = posterior(scores, transitions, packing).tags;
  const int64_t tags = scores.size(1);

  CrfPaths paths{.tags = std::vector<int32_t>(packing.rows())};
  for (int64_t i = 0; i < packing.count(); ++i) {
    const int64_t first = packing.host_offsets[i];
    best_path(scores.data_ptr<float>() + first * tags, packing.end(i) - first, moves.data_ptr<float>(), tags,
              &paths.tags[first]);
  }
  for (int64_t row = 0; row < packing.rows(); ++row)
    paths.probabilities.push_back(
        std::min(probabilities.data_ptr<float>()[row * tags + paths.tags[row]], 1.0F));
  return paths;
}

}  // namespace headroom::ops
