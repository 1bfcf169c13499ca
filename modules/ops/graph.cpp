#include "ops/graph.h"

#include <ATen/ops/empty.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <unordered_set>

namespace headroom::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Pending : torch::CustomClassHolder {
  decltype(Result::backward) backward;
  std::vector<bool> defined;  // which inputs autograd was given
};

// Its inputs are the op's defined ones, then the anchor.
struct FusedOp : torch::autograd::Function<FusedOp> {
  static variable_list forward(AutogradContext* context, at::TensorList /*inputs*/, const Tensors* outputs,
                               const c10::IValue* pending) {
    context->set_materialize_grads(false);
    context->saved_data["pending"] = *pending;
    // Aliases, or an output that the backward function holds would own the node that owns it.
    variable_list aliases;
    for (const Tensor& output : *outputs) aliases.push_back(output.tensor_data());
    return aliases;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const auto holder = context->saved_data["pending"].toCapsule();
    auto& pending = static_cast<Pending&>(*holder);
    TORCH_CHECK(pending.backward, "a Headroom op frees what it saved, so it can be differentiated only once");
    for (Tensor& gradient : gradients) {
      if (gradient.defined()) gradient = gradient.contiguous();
    }
    const Tensors all = std::exchange(pending.backward, nullptr)(gradients);
    variable_list wanted;
    for (size_t i = 0; i < pending.defined.size(); ++i) {
      if (pending.defined[i]) wanted.push_back(all[i]);
    }
    wanted.resize(wanted.size() + 3);  // the anchor and the two pointers
    return wanted;
  }
};

// After an exception the engine keeps the nodes that were still queued, and with them all that they saved.
void release_graph(const Tensors& outputs) {
  std::vector<torch::autograd::Node*> waiting;
  std::unordered_set<torch::autograd::Node*> seen{nullptr};
  for (const Tensor& output : outputs) waiting.push_back(output.grad_fn().get());
  while (!waiting.empty()) {
    auto* node = waiting.back();
    waiting.pop_back();
    if (!seen.insert(node).second) continue;
    if (auto* ours = dynamic_cast<torch::autograd::CppNode<FusedOp>*>(node)) ours->ctx_.saved_data.clear();
    for (const auto& edge : node->next_edges()) waiting.push_back(edge.function.get());
  }
}

}  // namespace

Tensors record(const Tensors& inputs, Result result) {
  auto pending = c10::make_intrusive<Pending>();
  pending->backward = std::move(result.backward);
  Tensors edges;
  for (const Tensor& input : inputs) {
    pending->defined.push_back(input.defined());
    if (input.defined()) edges.push_back(input);
  }
  edges.push_back(at::empty({0}, at::kFloat).set_requires_grad(true));
  const auto capsule = c10::IValue::make_capsule(std::move(pending));
  return FusedOp::apply(at::TensorList(edges), &std::as_const(result.outputs), &capsule);
}

void backward(const Tensors& outputs, const Tensors& gradients) {
  auto& state = c10::AutogradState::get_tls_state();
  const auto restore = c10::make_scope_exit([&state, before = state] { state = before; });
  state.set_multithreading_enabled(false);
  try {
    torch::autograd::backward(outputs, gradients);
  } catch (...) {
    release_graph(outputs);
    throw;
  }
}

}  // namespace headroom::ops
