// From tensors to a table's raw arguments, the same for the CPU and CUDA.

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "ops/cpu/table.h"
#include "ops/fixed_weights.h"

namespace headroom::ops {
namespace {

using Table = raw::KernelTable;

Scalar scalar_of(const Tensor& tensor) {
  if (tensor.scalar_type() == at::kBFloat16) return Scalar::bf16;
  if (tensor.scalar_type() == at::kHalf) return Scalar::f16;
  TORCH_CHECK(tensor.scalar_type() == at::kFloat, "fused kernels take fp32, bf16 or fp16, not ",
              tensor.scalar_type());
  return Scalar::f32;
}

// Null for an undefined tensor.
template <class T = void>
T* dense(const Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  TORCH_CHECK(tensor.is_contiguous(), "a fused kernel needs a contiguous tensor, not strides ",
              tensor.strides());
  if constexpr (std::is_void_v<T>) {
    return tensor.data_ptr();
  } else {
    return tensor.data_ptr<T>();
  }
}

template <class Arguments>
void launch(raw::Kernel<Arguments> kernel, const Tensor& on, const Arguments& arguments) {
  kernel(arguments, on.is_cpu()
                        ? nullptr
                        : c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(on.device()).native_handle());
}

raw::Dropout raw_dropout(const Dropout& dropout) {
  return {reinterpret_cast<const uint32_t*>(dense<int32_t>(dropout.keys)), dropout.site, dropout.threshold(),
          static_cast<float>(1 / (1 - dropout.rate))};
}

raw::Operand operand(const Tensor& matrix) {
  // With one row or column either reading is right, so long as the stride spans what it steps over.
  const bool by_rows = matrix.stride(1) == 1 && matrix.stride(0) >= matrix.size(1);
  TORCH_CHECK(by_rows || matrix.stride(0) == 1, "matmul: an operand has strides ", matrix.strides());
  return {matrix.data_ptr(), matrix.stride(by_rows ? 0 : 1), !by_rows};
}

raw::Matmul raw_matmul(const MatmulCall& c, int integer_bits) {
  return {scalar_of(c.a), scalar_of(c.out), c.a.size(0),  c.b.size(1),
          c.a.size(1),    operand(c.a),     operand(c.b), dense(c.bias),
          dense(c.out),   c.out.size(1),    c.accumulate, integer_bits > 8 || c.coarse ? integer_bits : 0};
}

void matmul(const Table& table, int integer_bits, const MatmulCall& c) {
  launch(table.matmul, c.a, raw_matmul(c, integer_bits));
}

void column_sum(const Table& table, const Tensor& x, const Tensor& sums) {
  launch(table.column_sum, x, {scalar_of(x), x.size(0), x.size(1), dense(x), x.size(1), dense<float>(sums)});
}

Result bias_activation(const Table& table, const Tensor& x, const Parameter& bias, Activation activation,
                       const Dropout& dropout) {
  const auto run = [=](raw::Kernel<raw::BiasActivation> kernel, const Tensor& gradient) {
    const Tensor out = at::empty_like(x);
    launch(kernel, x,
           {scalar_of(x), activation, x.size(0), x.size(1), dense(x), dense<float>(bias.value),
            raw_dropout(dropout), dense(out), dense(gradient), dense<float>(bias.gradient)});
    return Tensors{out};
  };
  return {run(table.bias_activation, {}), [run, &table](const Tensors& gradients) {
            return run(table.bias_activation_backward, gradients[0]);
          }};
}

Result add_layer_norm(const Table& table, const NormCall& c) {
  const int64_t rows = c.residual.size(0), width = c.residual.size(1);
  const bool adds = c.branch.defined();
  const Tensor sum = adds ? at::empty_like(c.residual) : c.residual;
  const Tensor out = at::empty_like(sum, c.type);
  const Tensor mean = at::empty({rows}, sum.options()), inverse = at::empty_like(mean);
  launch(table.add_layer_norm, sum,
         {scalar_of(out), rows, width, dense<float>(c.residual), dense(c.branch), raw_dropout(c.dropout),
          dense<float>(c.gain.value), dense<float>(c.bias.value), static_cast<float>(c.epsilon),
          dense<float>(sum), dense(out), dense<float>(mean), dense<float>(inverse)});

  return {{sum, out},
          [=, &table, gain = c.gain, bias = c.bias, dropout = c.dropout](const Tensors& gradients) {
            const Tensor residual_gradient = at::empty_like(sum);
            const Tensor branch_gradient = adds ? at::empty_like(gradients[1]) : Tensor();
            launch(table.add_layer_norm_backward, sum,
                   {scalar_of(gradients[1]), rows, width, dense<float>(sum), dense<float>(mean),
                    dense<float>(inverse), dense<float>(gain.value), raw_dropout(dropout),
                    dense(gradients[1]), dense<float>(gradients[0]), dense<float>(residual_gradient),
                    dense(branch_gradient), dense<float>(gain.gradient), dense<float>(bias.gradient)});
            return Tensors{residual_gradient, branch_gradient};
          }};
}

raw::Sequences sequences(const Packing& packing) {
  const int32_t* offsets = dense<int32_t>(packing.offsets);
  const int32_t* ends = packing.ends.defined() ? dense<int32_t>(packing.ends) : offsets + 1;
  return {offsets, ends, packing.rows(), packing.longest};
}

Attended attention(const Table& table, const AttentionCall& c) {
  const int64_t head_size = c.q.size(1) / c.heads;
  if (!table.serves_attention(scalar_of(c.q), head_size)) return reference_kernels().attention(c);
  const Tensor out = at::empty(c.q.sizes(), c.q.options());
  const Tensor log_sum_exp = at::empty({c.heads, c.q.size(0)}, c.q.options().dtype(at::kFloat));
  const auto arguments = [=]() -> raw::Attention {
    return {scalar_of(c.q),
            c.queries.count(),
            c.heads,
            head_size,
            c.causal,
            sequences(c.queries),
            sequences(c.keys),
            c.q.data_ptr(),
            c.k.data_ptr(),
            c.v.data_ptr(),
            c.q.stride(0),
            c.k.stride(0),
            raw_dropout(c.dropout),
            dense(out),
            dense<float>(log_sum_exp)};
  };
  launch(table.attention, out, arguments());
  return {out, [=, &table](const Tensor& gradient, const std::array<Tensor, 3>& into) {
            const Tensor scratch = at::empty_like(log_sum_exp);
            launch(table.attention_backward, out,
                   {arguments(), dense(gradient), into[0].data_ptr(), into[1].data_ptr(), into[2].data_ptr(),
                    dense<float>(scratch)});
          }};
}

void cross_entropy(const Table& table, const CrossEntropyCall& c) {
  launch(table.cross_entropy, c.logits,
         {scalar_of(c.gradient.defined() ? c.gradient : c.logits), scalar_of(c.logits), c.logits.size(0),
          c.classes, c.logits.size(1), dense(c.logits), dense<int32_t>(c.targets),
          static_cast<float>(c.smoothing), static_cast<float>(c.scale), dense<float>(c.losses),
          dense(c.gradient)});
}

Result embedding(const Table& table, const EmbeddingCall& c) {
  const auto run = [c](raw::Kernel<raw::Embedding> kernel, Tensor Parameter::* part, const Tensor& rows) {
    launch(kernel, rows,
           {rows.size(0), rows.size(1), dense<int32_t>(c.ids), dense<int32_t>(c.places),
            dense<float>(c.tokens.*part), dense<float>(c.positions.*part), static_cast<float>(c.scale),
            raw_dropout(c.dropout), dense<float>(rows)});
  };
  const Tensor out = at::empty({c.ids.size(0), c.tokens.value.size(1)}, c.tokens.value.options());
  run(table.embedding, &Parameter::value, out);
  return {{out}, [run, &table](const Tensors& gradients) {
            run(table.embedding_backward, &Parameter::gradient, gradients[0]);
            return Tensors{};
          }};
}

void squared_norm(const Table& table, const Tensor& x, const Tensor& sum) {
  launch(table.squared_norm, x, {x.numel(), dense<float>(x), dense<float>(sum)});
}

void adamw(const Table& table, const AdamWCall& c) {
  const Parameter& p = c.parameter;
  raw::AdamW call{scalar_of(p.copy),     p.value.numel(),         c.step, dense<float>(c.squared_norm),
                  dense<float>(p.value), dense<float>(p.gradient)};
  if (call.type != Scalar::f32 && p.copy.numel() > 0) call.copy = dense(p.copy);
  if (c.steps.defined()) {
    call.packed = {dense<uint8_t>(c.moment1), dense<uint8_t>(c.moment2), dense<float>(c.steps), c.key};
  } else {
    call.moment1 = dense<float>(c.moment1);
    call.moment2 = dense<float>(c.moment2);
  }
  launch(table.adamw, p.value, call);
}

Tensors likeliest(const Table& table, const Tensor& logits, int64_t count) {
  if (table.likeliest == nullptr) return reference_kernels().likeliest(logits, count);
  const Tensor logs = logits.new_empty({logits.size(0), count}), columns = at::empty_like(logs, at::kLong);
  launch(table.likeliest, logits,
         {logits.size(0), logits.size(1), logits.stride(0), count, logits.data_ptr<float>(),
          dense<float>(logs), dense<int64_t>(columns)});
  return {logs, columns};
}

}  // namespace

Kernels fused_kernels(const raw::KernelTable& table, int integer_bits) {
  const auto bound = [&table](auto function) { return std::bind_front(function, std::cref(table)); };
  return {std::bind_front(bound(matmul), integer_bits),
          bound(column_sum),
          bound(bias_activation),
          bound(add_layer_norm),
          bound(attention),
          bound(cross_entropy),
          bound(embedding),
          bound(squared_norm),
          bound(adamw),
          bound(likeliest)};
}

Kernels cpu_kernels_keeping(const Tensor& weights, int integer_bits) {
  struct Kept {
    std::mutex mutex;
    std::map<std::tuple<const void*, int64_t, int64_t, bool, int>, cpu::KeptOperand> operands;
  };
  Kernels kernels = fused_kernels(cpu::kernel_table(), integer_bits);
  kernels.matmul = [=, plain = kernels.matmul, kept = std::make_shared<Kept>()](const MatmulCall& c) {
    if (!c.b.is_alias_of(weights)) return plain(c);
    const raw::Matmul call = raw_matmul(c, integer_bits);
    std::unique_lock lock(kept->mutex);
    cpu::KeptOperand& b = kept->operands[{call.b.data, call.k, call.n, call.b.transposed, call.integer_bits}];
    lock.unlock();
    cpu::matmul_keeping(call, b);
  };
  return kernels;
}

}  // namespace headroom::ops
