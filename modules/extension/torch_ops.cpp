// torch.ops.headroom: the fused attention and GELU, for PyTorch programs.

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <map>
#include <mutex>

#include "ops/choose_kernels.h"
#include "runtime/nvidia_driver.h"

namespace headroom::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

const Kernels& kernels_for(const Tensor& x) {
  TORCH_CHECK((x.is_cpu() || x.is_cuda()) && x.is_floating_point() && x.element_size() > 1,
              "headroom's ops take fp16, bf16, fp32 or fp64 on the CPU or CUDA, not ", x.options());
  static std::mutex mutex;
  static std::map<std::pair<std::string, at::ScalarType>, Kernels> chosen;
  const std::lock_guard lock(mutex);
  Kernels& kernels = chosen[{x.device().str(), x.scalar_type()}];
  if (kernels.attention) return kernels;

  Machine machine{
      .device = x.device(), .type = x.scalar_type(), .reference_kernels = x.scalar_type() == at::kDouble};
  if (x.is_cuda()) {
    const GpuProbe gpu = probe_gpu(x.device().index(), HEADROOM_TORCH_CUDA_VERSION);
    machine.name = gpu.name;
    machine.capability = gpu.capability;
    machine.driver = gpu.driver;
  }
  const c10::InferenceMode self_check_differentiates(false);
  return kernels = choose_kernels(machine);
}

struct Saved : torch::CustomClassHolder {
  decltype(Result::backward) backward;
};

// Unlike ops::record, it can be differentiated again with retain_graph, and it notices a tensor that was
// changed in place since the forward pass.
struct UserOp : torch::autograd::Function<UserOp> {
  static Tensor forward(AutogradContext* context, at::TensorList inputs, const Result* result) {
    const auto saved = c10::make_intrusive<Saved>();
    saved->backward = result->backward;
    context->saved_data["backward"] = c10::IValue::make_capsule(saved);
    Tensor out = result->outputs[0].tensor_data();
    variable_list watched = inputs.vec();
    watched.push_back(out);
    context->save_for_backward(watched);
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    TORCH_CHECK(!c10::GradMode::is_enabled(), "headroom's ops have no second derivative");
    context->get_saved_variables();
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    const auto holder = context->saved_data["backward"].toCapsule();
    variable_list input_gradients = static_cast<Saved&>(*holder).backward({gradients[0].contiguous()});
    input_gradients.emplace_back();  // of `result`
    return input_gradients;
  }
};

// Calls run(kernels, the inputs outside the graph), and joins its result to the inputs.
template <class Run>
Tensor apply(const Tensors& inputs, Run run) {
  const c10::DeviceGuard on_device(inputs[0].device());
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  Tensors detached;
  for (const Tensor& input : inputs) detached.push_back(input.detach());
  const Result result = run(kernels_for(inputs[0]), detached);
  return UserOp::apply(at::TensorList(inputs), &result);
}

// The kernels read dense rows that start on a multiple of 16 bytes.
Tensor aligned(const Tensor& x) {
  const bool ready = x.is_contiguous() && reinterpret_cast<uintptr_t>(x.data_ptr()) % 16 == 0;
  return ready ? x : x.clone(at::MemoryFormat::Contiguous);
}

Packing even_packing(const Tensor& x, bool seeded) {
  std::vector<Packing::Sequence> sequences(x.size(0), {.length = x.size(2)});
  if (seeded) {
    const auto seed = at::empty({}, at::kLong).random_().item<int64_t>();  // follows torch.manual_seed
    for (size_t i = 0; i < sequences.size(); ++i) sequences[i].key = seed + i;
  }
  return Packing::of(sequences).to(x.device());
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, double dropout, bool causal) {
  TORCH_CHECK(
      q.dim() == 4 && k.dim() == 4 && k.sizes() == v.sizes() && q.size(0) == k.size(0) &&
          q.size(1) == k.size(1) && q.size(3) == k.size(3) && q.size(1) * q.size(3) > 0,
      "attention takes [batch, heads, length, head size] that differ only in the queries' length, not ",
      q.sizes(), ", ", k.sizes(), " and ", v.sizes());
  for (const Tensor& other : {k, v}) {
    TORCH_CHECK(other.scalar_type() == q.scalar_type() && other.device() == q.device(),
                "attention takes one type and device, not ", q.options(), " and ", other.options());
  }
  TORCH_CHECK(!causal || q.size(2) == k.size(2), "causal attention needs as many keys as queries, not ",
              k.size(2), " and ", q.size(2));
  TORCH_CHECK(dropout >= 0 && dropout < 1, "dropout_p must be at least 0 and below 1, not ", dropout);

  const auto packed = [](const Tensor& x) { return aligned(x.transpose(1, 2).flatten(0, 1).flatten(1)); };
  const Packing queries = even_packing(q, dropout > 0);
  const Packing keys = k.size(2) == q.size(2) ? queries : even_packing(k, false);
  const Dropout mask = dropout > 0 ? Dropout{queries.keys, 0, dropout} : Dropout{};
  const Tensor out = apply({packed(q), packed(k), packed(v)}, [&](const Kernels& kernels, const Tensors& x) {
    const Attended attended = kernels.attention({x[0], x[1], x[2], queries, keys, q.size(1), causal, mask});
    return Result{{attended.out}, [x, backward = attended.backward](const Tensors& gradients) {
                    const std::array into{at::empty_like(x[0]), at::empty_like(x[1]), at::empty_like(x[2])};
                    backward(aligned(gradients[0]), into);
                    return Tensors(into.begin(), into.end());
                  }};
  });
  return out.view({q.size(0), q.size(2), q.size(1), q.size(3)}).transpose(1, 2);
}

Tensor gelu(const Tensor& x, std::string_view approximate) {
  TORCH_CHECK(approximate == "none" || approximate == "tanh", "approximate is 'none' or 'tanh', not '",
              approximate, "'");
  const Activation activation = approximate == "tanh" ? Activation::gelu_tanh : Activation::gelu_erf;
  // With no bias the rows can be cut anywhere, and these suit the threads of a CPU and the warps of a GPU.
  const int64_t width = x.numel() % 1024 == 0 ? 1024 : (x.dim() > 0 ? x.size(-1) : 1);
  return apply({x.contiguous().view({x.numel() / width, width})},
               [&](const Kernels& kernels, const Tensors& rows) {
                 return kernels.bias_activation(rows[0], {}, activation, {});
               })
      .view(x.sizes());
}

}  // namespace

TORCH_LIBRARY(headroom, library) {
  library.def(
      "attention(Tensor query, Tensor key, Tensor value, *, float dropout_p=0., bool is_causal=False) -> "
      "Tensor",
      attention);
  library.def("gelu(Tensor input, str approximate='none') -> Tensor", gelu);
}

}  // namespace headroom::ops
