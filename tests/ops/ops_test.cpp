// HEADROOM_TEST_DEVICE=cuda runs these on a GPU.

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <hwy/targets.h>

#include "ops/choose_kernels.h"
#include "ops/cpu/table.h"
#include "ops/graph.h"
#include "ops/ops.h"
#include "ops/reference/reference.h"
#include "ops/trials.h"
#include "tests/support.h"

namespace headroom::ops {
namespace {

const Machine machine = open_machine({.device = environment("HEADROOM_TEST_DEVICE", "cpu"), .threads = 3});

const std::vector<TrialShape> shapes{
    {.lengths = {2}, .key_lengths = {3}, .heads = 1, .head_size = 5, .outputs = 3, .dropout = 0},
    {.lengths = {5, 0, 1, 33},
     .key_lengths = {5, 4, 70, 64},
     .heads = 3,
     .head_size = 7,
     .outputs = 131,
     .dropout = 0.3},
    {.lengths = {65, 127},
     .key_lengths = {300, 128},
     .heads = 2,
     .head_size = 32,
     .outputs = 64,
     .dropout = 0.1},
    {.lengths = {256, 256},
     .key_lengths = {256, 256},
     .heads = 2,
     .head_size = 64,
     .outputs = 1100,
     .dropout = 0},
    {.lengths = {530}, .key_lengths = {531}, .heads = 1, .head_size = 80, .outputs = 9, .dropout = 0}};

void expect_parity(const Kernels& kernels, at::ScalarType type) {
  for (const TriedOp& op : tried_ops()) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      EXPECT_LT(trial_error(op, kernels, machine.device, type, shapes[i]), trial_tolerance(type))
          << op.name << ", shape " << i << ", " << type;
    }
  }
}

TEST(Reference, MatchesFloat64InEveryPrecision) {
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf})
    expect_parity(reference_kernels(), type);
}

TEST(Fused, MatchesFloat64OnEveryInstructionSet) {
  if (!machine.device.is_cpu()) GTEST_SKIP();
  for (const int64_t target : {int64_t{0}, int64_t{HWY_AVX2}, int64_t{HWY_SCALAR}}) {
    hwy::SetSupportedTargetsForTest(0);
    if (target != 0 && target != HWY_SCALAR && (hwy::SupportedTargets() & target) == 0) continue;
    hwy::SetSupportedTargetsForTest(target);
    SCOPED_TRACE(target);
    for (const at::ScalarType type : {at::kFloat, at::kBFloat16})
      expect_parity(fused_kernels(cpu::kernel_table()), type);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Fused, MatchesFloat64OnTheGpu) {
  if (machine.device.is_cpu()) GTEST_SKIP();
  ASSERT_NE(load_cuda_table(), nullptr);
  Kernels kernels = fused_kernels(*load_cuda_table());
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf}) {
    if (type == at::kBFloat16 && machine.capability < 80) continue;
    expect_parity(kernels, type);
  }
  kernels.attention = with_libtorch_attention(kernels.attention);
  if (machine.capability >= 80) expect_parity(kernels, at::kBFloat16);
}

// Sizes that cross each of the CPU product's limits: reduction steps, row parts and slabs.
TEST(Fused, MultipliesInEveryLayout) {
  const Kernels kernels = choose_kernels(machine);
  for (const auto [m, n, k] : std::vector<std::array<int64_t, 3>>{
           {1, 1, 1}, {3, 200, 33}, {70, 1, 2500}, {2200, 70, 2080}, {33, 1500, 1}, {5, 7, 0}}) {
    for (int variant = 0; variant < 8; ++variant) {
      const at::ScalarType type =
          (variant & 4) != 0 ? at::kFloat : (machine.device.is_cpu() ? at::kBFloat16 : machine.type);
      const auto random = [&](int64_t rows, int64_t columns, bool transposed) {
        return (transposed ? at::randn({columns, rows}).t() : at::randn({rows, columns}))
            .to(machine.device, type);
      };
      const Tensor a = random(m, k, (variant & 1) != 0), b = random(k, n, (variant & 2) != 0);
      const Tensor out = at::randn({m, n}).to(machine.device);
      const Tensor expected = out + a.to(at::kDouble).mm(b.to(at::kDouble));
      kernels.matmul({.a = a, .b = b, .out = out, .accumulate = true});
      EXPECT_LT((out - expected).norm().item<double>(), 1e-5 * expected.norm().item<double>())
          << m << " " << n << " " << k << " " << variant;
    }
  }
}

class Oracle : public testing::Test {
 protected:
  static Tensor input(at::IntArrayRef sizes) { return at::randn(sizes, at::kDouble).set_requires_grad(true); }
  static Tensor copy_of(const Tensor& x) { return x.detach().clone().set_requires_grad(true); }

  const Kernels kernels = reference_kernels();
  const Context context{.kernels = &kernels, .type = at::kDouble, .training = true, .loss_rows = 64};
};

TEST_F(Oracle, AttentionMatchesLibTorchs) {
  const Tensor qkv = input({300, 24}), other = copy_of(qkv), gradient = at::randn({300, 8}, at::kDouble);
  const Tensor out =
      self_attention(context, qkv, Packing::of({{{.length = 300}}}), {.heads = 2, .causal = true});
  const Tensor parts = other.view({300, 3, 2, 4}).permute({1, 2, 0, 3});
  const Tensor expected =
      at::scaled_dot_product_attention(parts[0], parts[1], parts[2], {}, 0, true).transpose(0, 1).flatten(1);
  backward({out, expected}, {gradient, gradient});
  EXPECT_TRUE(out.allclose(expected));
  EXPECT_TRUE(qkv.grad().allclose(other.grad()));
}

TEST_F(Oracle, TheLossMatchesLibTorchs) {
  Parameters parameters;
  const Parameter& weight = parameters.add({.shape = {70, 8}, .deviation = 1});
  const Parameter& bias = parameters.add({.shape = {70}, .deviation = 1});
  parameters.allocate(at::kCPU, at::kDouble, true);
  parameters.initialise(1);
  const Tensor x = input({150, 8}), other = copy_of(x), matrix = copy_of(weight.value);
  const Tensor shifts = copy_of(bias.value);
  const Tensor targets = at::arange(150).remainder(71) - 1;
  const Tensor loss = linear_cross_entropy(context, x, weight, bias, targets.to(at::kInt), 0.1);
  const Tensor expected =
      at::cross_entropy_loss(other.mm(matrix.t()) + shifts, targets, {}, at::Reduction::Sum, -1, 0.1);
  backward({loss, expected});
  EXPECT_TRUE(loss.allclose(expected));
  EXPECT_TRUE(x.grad().allclose(other.grad()));
  EXPECT_TRUE(weight.gradient.allclose(matrix.grad()));
  EXPECT_TRUE(bias.gradient.allclose(shifts.grad()));
}

TEST(Dropout, DropsItsShareIndependentlyAcrossSitesRowsAndColumns) {
  const Tensor keys = Packing::of({{{.length = 1000, .key = 9}}}).keys;
  const auto mask = [&](uint32_t site) {
    return (reference::dropout_factors({keys, site, 0.25}, keys.unsqueeze(1), at::arange(1000),
                                       at::kDouble) == 0)
        .to(at::kDouble);
  };
  const Tensor dropped = mask(0);
  EXPECT_NEAR(dropped.mean().item<double>(), 0.25, 0.002);
  for (const Tensor& other : {mask(1), dropped.roll(1, 0), dropped.roll(1, 1)}) {
    EXPECT_NEAR((dropped * other).mean().item<double>(), 0.0625, 0.002);
  }
}

TEST(SelfCheck, RejectsOnlyTheKernelsThatAreWrongOrDoNotRun) {
  const Kernels right = choose_kernels(machine);
  Kernels faulty = right;
  faulty.column_sum = [&](const Tensor& x, const Tensor& sums) { right.column_sum(x.slice(0, 1), sums); };
  faulty.embedding = [](const EmbeddingCall&) -> Result { throw std::runtime_error("no kernel image"); };
  faulty.bias_activation = [](const Tensor& x, auto&&...) { return Result{{x.view({-2})}}; };
  const std::vector<std::string> rejected = self_check(faulty, machine.device, machine.type);
  EXPECT_EQ(rejected, (std::vector<std::string>{"linear", "bias_activation", "embedding"}));
  EXPECT_TRUE(self_check(without(faulty, rejected), machine.device, machine.type).empty());
}

}  // namespace
}  // namespace headroom::ops
