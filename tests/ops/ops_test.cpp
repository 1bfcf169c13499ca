// HEADROOM_TEST_DEVICE=cuda runs these on a GPU.

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <hwy/targets.h>

#include "ops/choose_kernels.h"
#include "ops/cpu/table.h"
#include "ops/fixed_weights.h"
#include "ops/graph.h"
#include "ops/ops.h"
#include "ops/reference/reference.h"
#include "ops/trials.h"
#include "runtime/cpu_features.h"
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

// Runs `check` as each kind of CPU that this one can stand in for. oneDNN serves the AMX path on any with
// bf16.
void as_every_cpu(const std::function<void()>& check) {
  const CpuFeatures own = cpu_features();
  const auto as = [&](const char* name, int64_t target, CpuFeatures features) {
    SCOPED_TRACE(name);
    hwy::SetSupportedTargetsForTest(target);
    cpu_features() = features;
    check();
  };
  as("itself", 0, own);
  if (own.bf16) as("the other bf16", HWY_AVX3, {.avx512 = true, .bf16 = true, .amx = !own.amx});
  if (own.avx512) as("plain AVX-512", HWY_AVX3, {.avx512 = true});
  if (own.vnni256) as("AVX2 with VNNI", HWY_AVX2, {.avx512 = true, .vnni256 = true});
  if (own.avx2) as("plain AVX2", HWY_AVX2, {.avx512 = true});
  as("no vectors", HWY_SCALAR, {.avx512 = true});
  hwy::SetSupportedTargetsForTest(0);
  cpu_features() = own;
}

TEST(Fused, MatchesFloat64OnEveryInstructionSet) {
  if (!machine.device.is_cpu()) GTEST_SKIP();
  as_every_cpu([] {
    for (const at::ScalarType type : {at::kFloat, at::kBFloat16})
      expect_parity(fused_kernels(cpu::kernel_table()), type);
  });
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

// Sizes that cross each of the CPU product's limits: tiles, strips, parts of b, steps and layers.
void expect_products(const Kernels& kernels, at::ScalarType type, double tolerance) {
  for (const auto [m, n, k] : std::vector<std::array<int64_t, 3>>{{1, 1, 1},
                                                                  {3, 200, 33},
                                                                  {70, 1, 2500},
                                                                  {1800, 17, 1601},
                                                                  {33, 1500, 1},
                                                                  {101, 1100, 300},
                                                                  {5, 7, 0}}) {
    for (int variant = 0; variant < 8; ++variant) {
      const auto random = [&](int64_t rows, int64_t columns, bool transposed) {
        return (transposed ? at::randn({columns, rows}).t() : at::randn({rows, columns}))
            .to(machine.device, type);
      };
      const bool adds = (variant & 4) != 0;
      const Tensor a = random(m, k, (variant & 1) != 0), b = random(k, n, (variant & 2) != 0);
      const Tensor bias = adds ? Tensor() : random(1, n, false)[0];
      const Tensor out = at::randn({m, n}).to(machine.device, adds ? at::kFloat : type);
      const Tensor expected = a.to(at::kDouble).mm(b.to(at::kDouble)) + (adds ? out : bias);
      kernels.matmul({.a = a, .b = b, .bias = bias, .out = out, .accumulate = adds, .coarse = true});
      EXPECT_LT((out - expected).norm().item<double>(),
                std::max(tolerance, trial_tolerance(out.scalar_type())) * expected.norm().item<double>())
          << m << " x " << n << " x " << k << ", variant " << variant << ", " << type;
    }
  }
}

TEST(Fused, MultipliesInEveryLayout) {
  if (!machine.device.is_cpu()) {
    for (const at::ScalarType type : {at::kFloat, machine.type})
      expect_products(choose_kernels(machine), type, 0);
    return;
  }
  as_every_cpu([] {
    for (const at::ScalarType type : {at::kFloat, at::kBFloat16})
      expect_products(fused_kernels(cpu::kernel_table()), type, 0);
    expect_products(fused_kernels(cpu::kernel_table(), 16), at::kFloat, 4e-4);
    expect_products(fused_kernels(cpu::kernel_table(), 8), at::kBFloat16, 2e-2);
  });
}

TEST(Fused, KeptWeightsGiveTheSameProducts) {
  if (!machine.device.is_cpu()) GTEST_SKIP();
  as_every_cpu([] {
    for (const auto& [type, bits, tolerance] : {std::tuple(at::kFloat, 0, 1e-5),
                                                {at::kFloat, 16, 4e-4},
                                                {at::kBFloat16, 0, 1e-2},
                                                {at::kBFloat16, 8, 2e-2}}) {
      const Tensor weights = at::randn({301, 1801}).to(type);
      const Kernels kernels = cpu_kernels_keeping(weights, bits);
      for (const Tensor& b : {weights.t(), weights.slice(0, 0, 70).t(), weights, weights.t().clone()}) {
        for (const int64_t rows : {1, 40, 3}) {
          const Tensor a = at::randn({rows, b.size(0)}).to(type), out = a.new_empty({rows, b.size(1)});
          const Tensor expected = a.to(at::kDouble).mm(b.to(at::kDouble));
          kernels.matmul({.a = a, .b = b, .out = out, .coarse = true});
          EXPECT_LT((out - expected).norm().item<double>(), tolerance * expected.norm().item<double>())
              << rows << " rows by " << b.sizes() << ", " << type << bits;
        }
      }
    }
  });
}

// Row 0 is as large as a sum can be, 1 is zero, 2 and 3 are tiny and huge, and 4 and 5 are not finite.
TEST(Fused, IntegerProductsKeepEachRowsOwnScale) {
  if (!machine.device.is_cpu()) GTEST_SKIP();
  as_every_cpu([] {
    for (const int bits : {16, 8}) {
      const Tensor rows = at::randn({1, 512}).expand({6, 512}).clone();
      rows[1].zero_();
      rows[2].mul_(1e-12);
      rows[3].mul_(1e12);
      rows[4][300].fill_(NAN);
      rows[5][7].fill_(INFINITY);
      const Tensor a = rows.to(bits == 16 ? at::kFloat : at::kBFloat16), b = a.slice(0, 0, 1).t();
      const Tensor expected = a.to(at::kFloat).mm(b.to(at::kFloat)).slice(0, 0, 4);
      for (const Tensor& left : {a, a.t().contiguous().t()}) {
        const Tensor out = at::randn({6, 1});
        fused_kernels(cpu::kernel_table(), bits).matmul({.a = left, .b = b, .out = out, .coarse = true});
        EXPECT_TRUE(out.slice(0, 0, 4).allclose(expected, bits == 16 ? 1e-4 : 5e-3, 0)) << out;
        EXPECT_FALSE(out.slice(0, 4).isfinite().any().item<bool>()) << out;
      }
    }
  });
}

TEST(Fused, FindsTheLikeliestColumns) {
  const auto check = [](const Kernels& kernels) {
    for (const auto [classes, count] :
         std::vector<std::array<int64_t, 2>>{{1, 1}, {9, 9}, {70, 2}, {5003, 8}}) {
      // Far below zero, as pretrained logits are, and part of a wider tensor.
      const Tensor logits =
          at::randn({5, classes + 3}).mul(4).sub(100).to(machine.device).narrow(1, 0, classes);
      const auto [logs, columns] = logits.to(at::kDouble).log_softmax(1).topk(count, 1);
      const Tensors found = kernels.likeliest(logits, count);
      EXPECT_TRUE(found[0].to(at::kDouble).allclose(logs, 0, 1e-4)) << classes;
      EXPECT_TRUE(found[1].equal(columns)) << classes;
    }
  };
  check(reference_kernels());
  if (machine.device.is_cpu()) as_every_cpu([&] { check(fused_kernels(cpu::kernel_table())); });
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
