#include "ops/cuda/columns.cuh"
#include "ops/cuda/kernels.h"

namespace headroom::ops::cuda {
namespace {

// Reads `bias`. Overwrites `out`.
template <class T, class Out>
__global__ void fill_with_bias_kernel(raw::Matmul call) {
  const int64_t column = own_column<1>();
  if (column >= call.n) return;
  const Values<1> bias =
      call.bias != nullptr ? load<1>(static_cast<const T*>(call.bias) + column) : Values<1>{};
  walk_rows(
      call.m, [&](int64_t row) { return static_cast<Out*>(call.out) + row * call.out_stride + column; },
      [&](int64_t /*row*/, Out* target) { store(target, bias); });
}

}  // namespace

void fill_with_bias(const raw::Matmul& call, void* stream) {
  with_scalar(call.type, [&]<class T>(T) {
    launch(call.out_type == Scalar::f32 ? fill_with_bias_kernel<T, float> : fill_with_bias_kernel<T, T>,
           column_grid(call.m, call.n), column_block, 0, stream, call);
  });
}

}  // namespace headroom::ops::cuda
