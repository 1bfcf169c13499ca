// Times each op, forward and backward, against LibTorch's own functions on the shapes of GPT-2 124M.

#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "ops/choose_kernels.h"
#include "ops/graph.h"
#include "ops/ops.h"
#include "runtime/log.h"
#include "runtime/stopwatch.h"
#include "settings/command.h"
#include "settings/machine_options.h"

namespace headroom::ops {
namespace {

constexpr int64_t width = 768, heads = 12, length = 1024, classes = 50257;

class Benchmark {
 public:
  Benchmark(const Machine& machine, int64_t sequences)
      : machine_(machine),
        kernels_(choose_kernels(machine)),
        context_{.kernels = &kernels_,
                 .type = machine.type,
                 .training = true,
                 .loss_rows = machine.device.is_cuda() ? 8192 : 512},
        packing_(
            Packing::of(std::vector<Packing::Sequence>(sequences, {.length = length})).to(machine.device)),
        rows_(packing_.rows()) {}

  void linear(int64_t inputs, int64_t outputs) {
    const Parameter weight = parameter({outputs, inputs}), bias = parameter({outputs});
    const Tensor x = input(inputs), pull = input(outputs).detach();
    const Tensor their_weight = leaf(weight.copy), their_bias = leaf(bias.copy);
    compare(
        fmt::format("linear, {} to {}", inputs, outputs),
        [&] { backward({ops::linear(context_, x, weight, bias)}, {pull}); },
        [&] { backward({at::linear(x, their_weight, their_bias)}, {pull}); });
  }

  void gelu(Activation activation, const char* approximation) {
    const Parameter bias = parameter({4 * width});
    const Tensor x = input(4 * width), pull = input(4 * width).detach();
    // LibTorch's product adds the bias, but its gradient takes a pass.
    compare(
        fmt::format("bias and GELU, approximation {}", approximation),
        [&] { backward({bias_activation(context_, x, bias, activation)}, {pull}); },
        [&] {
          backward({at::gelu(x, approximation)}, {pull});
          std::ignore = x.grad().sum(0);
        });
  }

  void layer_norm() {
    const Parameter gain = parameter({width}), bias = parameter({width});
    const Tensor residual = leaf(input(width).to(at::kFloat)), branch = input(width);
    const Tensor their_gain = leaf(gain.value), their_bias = leaf(bias.value);
    const Tensors pulls{residual.detach(), branch.detach()};
    compare(
        "residual and layer norm",
        [&] {
          const auto [sum, normed] = add_layer_norm(context_, residual, branch, gain, bias, 1e-5);
          backward({sum, normed}, pulls);
        },
        [&] {
          const Tensor sum = residual + branch;
          backward({sum, at::layer_norm(sum, {width}, their_gain, their_bias).to(context_.type)}, pulls);
        });
  }

  void attention(double rate) {
    const Tensor qkv = input(3 * width), pull = input(width).detach();
    const auto batched = [](const Tensor& x) {
      return x.unflatten(0, {-1, length}).unflatten(2, {heads, -1}).transpose(1, 2);
    };
    const AttentionSpec spec{heads, true, DropoutSite{0, rate}.in(context_, packing_)};
    compare(
        fmt::format("causal attention, dropout {}", rate),
        [&] { backward({self_attention(context_, qkv, packing_, spec)}, {pull}); },
        [&] {
          const Tensors x = qkv.chunk(3, 1);
          backward(
              {at::scaled_dot_product_attention(batched(x[0]), batched(x[1]), batched(x[2]), {}, rate, true)},
              {batched(pull)});
        });
  }

  void loss() {
    const Parameter weight = parameter({padded_rows(classes), width});
    const Tensor x = input(width), their_weight = leaf(weight.copy);
    const Tensor targets = random_ids(), long_targets = targets.to(at::kLong);
    compare(
        "output layer and cross-entropy",
        [&] { backward({linear_cross_entropy(context_, x, weight, {}, targets)}); },
        [&] {
          backward({at::cross_entropy_loss(at::linear(x, their_weight).to(at::kFloat), long_targets)});
        });
  }

  void embeddings() {
    const Parameter tokens = parameter({classes, width}), positions = parameter({length, width});
    const Tensor ids = random_ids(), pull = input(width).detach().to(at::kFloat);
    const Tensor their_tokens = leaf(tokens.value), their_positions = leaf(positions.value);
    compare(
        "embeddings",
        [&] { backward({embedding(context_, {ids, packing_.places, tokens, positions, 1})}, {pull}); },
        [&] {
          backward({at::embedding(their_tokens, ids) + at::embedding(their_positions, packing_.places)},
                   {pull});
        });
  }

  void adamw() {
    const Parameter all = parameter({124'439'808});
    const Tensor moment1 = at::zeros_like(all.value), moment2 = at::zeros_like(all.value);
    const Tensor one = all.value.new_ones({});
    const raw::AdamWStep step{1e-4F, 0.9F, 0.95F, 1e-8F, 0.01F, 1, 1, 1, 1};
    compare(
        "clipping, AdamW and the 16-bit copy, 124M weights",
        [&] {
          const Tensor squared_norm = one.new_zeros({1});
          kernels_.squared_norm(all.gradient, squared_norm);
          kernels_.adamw({step, squared_norm, all, moment1, moment2});
        },
        [&] {
          all.gradient.mul_(all.gradient.norm().reciprocal().clamp_max(1));
          at::_fused_adamw_({all.value}, {all.gradient}, {moment1}, {moment2}, {}, {one}, 1e-4, 0.9, 0.95,
                            0.01, 1e-8, false, false);
          all.copy.copy_(all.value);
        });
  }

 private:
  Tensor leaf(const Tensor& x) { return leaves_.emplace_back(x.detach().set_requires_grad(true)); }
  Tensor input(int64_t columns) {
    return leaf(at::randn({rows_, columns}, at::device(machine_.device).dtype(machine_.type)));
  }
  [[nodiscard]] Tensor random_ids() const {
    return at::randint(classes, {rows_}, at::device(machine_.device).dtype(at::kInt));
  }
  [[nodiscard]] Parameter parameter(at::IntArrayRef sizes) const {
    const Tensor value = at::randn(sizes, at::device(machine_.device)) * 0.02;
    return {value, value.to(machine_.type), at::zeros_like(value)};
  }

  double seconds(const std::function<void()>& run) {
    const int repeats = machine_.device.is_cuda() ? 10 : 1;
    const Stopwatch watch;
    for (int i = 0; i < repeats; ++i) {
      for (const Tensor& x : leaves_) x.mutable_grad().reset();
      run();
    }
    if (machine_.device.is_cuda())
      c10::impl::VirtualGuardImpl(c10::kCUDA).synchronizeDevice(machine_.device.index());
    return watch.seconds() / repeats;
  }

  // The best of five rounds each, in turns.
  void compare(const std::string& name, const std::function<void()>& ours,
               const std::function<void()>& theirs) {
    double our_time = INFINITY, their_time = INFINITY;
    for (int round = 0; round < 5; ++round) {
      our_time = std::min(our_time, seconds(ours));
      their_time = std::min(their_time, seconds(theirs));
    }
    fmt::print("| {} | {:.3g} | {:.3g} | {:.2f} |\n", name, 1e3 * our_time, 1e3 * their_time,
               their_time / our_time);
    leaves_.clear();
  }

  Machine machine_;
  Kernels kernels_;
  Context context_;
  Packing packing_;
  int64_t rows_;
  Tensors leaves_;
};

void run(int argc, const char* const* argv) {
  MachineSettings machine_settings;
  std::optional<int64_t> sequences;
  settings::Options options("kernels", "Times each op against LibTorch's.");
  options.add(sequences,
              {.name = "batch-size", .help = "Sequences (default: 1, or 16 on a GPU)", .min = 1, .max = 256});
  settings::declare(options, machine_settings);
  options.parse(argc, argv);
  const Machine machine = open_machine(machine_settings);
  sequences = sequences.value_or(machine.device.is_cuda() ? 16 : 1);
  fmt::print("{}; {} x {} tokens\n\n", machine.describe(), *sequences, length);
  fmt::print("| Forward and backward | Headroom ms | LibTorch ms | Ratio |\n| --- | --- | --- | --- |\n");

  Benchmark benchmark(machine, *sequences);
  benchmark.linear(width, 3 * width);
  benchmark.linear(4 * width, width);
  benchmark.gelu(Activation::gelu_tanh, "tanh");
  benchmark.gelu(Activation::gelu_erf, "none");
  benchmark.layer_norm();
  benchmark.attention(0);
  benchmark.attention(0.1);
  benchmark.loss();
  benchmark.embeddings();
  benchmark.adamw();
}

}  // namespace
}  // namespace headroom::ops

int main(int argc, char** argv) {
  return headroom::settings::run_command([&] { headroom::ops::run(argc, argv); });
}
