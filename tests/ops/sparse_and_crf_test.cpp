// The ops in plain ATen, against autograd on their definitions. HEADROOM_TEST_DEVICE=cuda runs these on a
// GPU.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>

#include "ops/bags.h"
#include "ops/crf.h"
#include "ops/graph.h"
#include "tests/support.h"

namespace headroom::ops {
namespace {

at::Device device() { return {environment("HEADROOM_TEST_DEVICE", "cpu")}; }

Tensor random_tensor(at::IntArrayRef shape, uint64_t seed) {
  return at::randn(shape, at::detail::createCPUGenerator(seed), at::kDouble);
}

// Its gradient starts at 1, to show that an op adds to it.
Parameter parameter_of(const Tensor& leaf) {
  const Tensor value = leaf.detach().to(device());
  return {value, value, value.new_ones(value.sizes())};
}

void expect_close(const Tensor& actual, const Tensor& expected) {
  EXPECT_LT((actual.cpu() - expected).abs().max().item<double>(), 1e-9);
}

using Path = std::vector<int32_t>;

// Every way to tag `length` tokens in which a span continues only after a tag of its own type.
std::vector<Path> all_paths(int64_t length, int32_t types) {
  if (length == 0) return {{}};
  std::vector<Path> paths;
  for (const Path& start : all_paths(length - 1, types)) {
    Path next{0};
    for (int32_t type = 0; type < types; ++type) next.push_back(2 * type + 1);
    if (!start.empty() && start.back() != 0) next.push_back(start.back() + start.back() % 2);
    for (const int32_t tag : next) paths.emplace_back(start).push_back(tag);
  }
  return paths;
}

// [paths], from how often each path uses each score.
Tensor path_scores(const std::vector<Path>& paths, const Tensor& scores, const Tensor& transitions) {
  const int64_t count = std::ssize(paths), tags = scores.size(1);
  const Tensor tagged = at::zeros({count, scores.size(0), tags}, at::kDouble);
  const Tensor moved = at::zeros({count, tags, tags}, at::kDouble);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t place = 0; place < scores.size(0); ++place) {
      ++tagged.accessor<double, 3>()[i][place][paths[i][place]];
      ++moved.accessor<double, 3>()[i][place > 0 ? paths[i][place - 1] : 0][paths[i][place]];
    }
  }
  return (tagged * scores).sum({1, 2}) + (moved * transitions).sum({1, 2});
}

void compare_with_brute_force(const std::vector<int64_t>& lengths, int32_t types, double spread,
                              uint64_t seed) {
  constexpr int64_t width = 6;
  const int64_t tags = 2 * types + 1;
  std::vector<Packing::Sequence> sequences(lengths.size());
  for (size_t i = 0; i < lengths.size(); ++i) sequences[i].length = lengths[i];
  const Packing packing = Packing::of(sequences).to(device());
  const Tensor x = (spread * random_tensor({packing.rows(), width}, seed)).requires_grad_();
  const Tensor weight = random_tensor({tags, width}, seed + 1).requires_grad_();
  const Tensor bias = random_tensor({tags}, seed + 2).requires_grad_();
  const Tensor transitions = (2 * random_tensor({tags, tags}, seed + 3)).requires_grad_();

  Tensor expected_loss = at::zeros({}, at::kDouble);
  Path labelled, best;
  std::vector<double> probabilities;
  for (size_t i = 0; i < lengths.size(); ++i) {
    const std::vector<Path> paths = all_paths(lengths[i], types);
    const Tensor scores = x.narrow(0, packing.host_offsets[i], lengths[i]).mm(weight.t()) + bias;
    const Tensor logs = path_scores(paths, scores, transitions).log_softmax(0), chances = logs.exp();
    const auto chosen = static_cast<int64_t>((seed + i) * 7919 % paths.size());
    expected_loss = expected_loss - logs[chosen];
    labelled.insert(labelled.end(), paths[chosen].begin(), paths[chosen].end());
    for (int64_t place = 0; place < lengths[i]; ++place) {
      best.push_back(paths[logs.argmax().item<int64_t>()][place]);
      double& probability = probabilities.emplace_back();
      for (size_t p = 0; p < paths.size(); ++p)
        probability += paths[p][place] == best.back() ? chances.data_ptr<double>()[p] : 0;
    }
  }
  backward({0.25 * expected_loss});

  const Parameter weights = parameter_of(weight), biases = parameter_of(bias),
                  moves = parameter_of(transitions);
  const Crf crf{weights, biases, moves};
  const Tensor input = x.detach().to(device()).requires_grad_();
  const Tensor loss = crf_loss({.type = at::kDouble, .training = true, .gradient_scale = 0.25}, input, crf,
                               packing, int_tensor(labelled).to(device()));
  backward({loss});
  expect_close(loss, expected_loss);
  expect_close(input.grad(), x.grad());
  expect_close(weights.gradient, 1 + weight.grad());
  expect_close(biases.gradient, 1 + bias.grad());
  expect_close(moves.gradient, 1 + transitions.grad());

  const CrfPaths decoded = crf_decode(input.detach(), crf, packing);
  EXPECT_EQ(decoded.tags, best);
  for (size_t i = 0; i < best.size(); ++i) EXPECT_NEAR(decoded.probabilities[i], probabilities[i], 1e-4);
}

TEST(Crf, LikelihoodGradientsAndBestPathEqualBruteForce) {
  for (uint64_t seed = 0; seed < 100; seed += 10) {
    compare_with_brute_force({1}, 1, 1, seed);
    compare_with_brute_force({3, 1, 6, 2, 6, 4}, 2, 0.5, seed);
    compare_with_brute_force({2, 3}, 9, 1, seed);
  }
}

TEST(Crf, ScoresThatOverflowFp32StayExact) { compare_with_brute_force({5, 2, 4}, 2, 30, 1); }

TEST(Bags, EqualAProductWithADenseMatrix) {
  const std::vector<std::vector<std::pair<int32_t, float>>> bags{
      {{7, 0.5}, {2, -1}, {7, 2}}, {}, {{2, 3}}, {{0, 1}, {8, 0.25}, {7, 1}}, {}};
  BagList list;
  const Tensor dense = at::zeros({std::ssize(bags), 9}, at::kDouble);
  for (int64_t i = 0; i < std::ssize(bags); ++i) {
    list.start_bag();
    for (const auto& [row, weight] : bags[i]) {
      list.add(row, weight);
      dense[i][row] += weight;
    }
  }
  Tensors tensors;
  list.append_to(tensors);
  ASSERT_EQ(tensors.size(), BagList::tensor_count);
  for (Tensor& tensor : tensors) tensor = tensor.to(device());

  const Tensor values = random_tensor({9, 5}, 1), gradient = random_tensor({dense.size(0), 5}, 2);
  const Parameter table = parameter_of(values);
  const Tensor sums = bag_sums({.type = at::kDouble, .training = true}, table, tensors);
  backward({sums}, {gradient.to(device())});
  expect_close(sums, dense.mm(values));
  expect_close(table.gradient, 1 + dense.t().mm(gradient));
}

}  // namespace
}  // namespace headroom::ops
