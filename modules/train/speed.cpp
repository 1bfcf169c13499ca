#include "train/speed.h"

#include <ATen/ops/zeros.h>

#include "runtime/stopwatch.h"

namespace headroom::train {
namespace {

// The seconds that one call takes, at best. Reading `result` waits for a GPU.
double fastest(const ops::Tensor& result, const std::function<void()>& call) {
  const int repeats = result.is_cpu() ? 1 : 20;
  double best = INFINITY;
  for (int round = 0; round < 4; ++round) {
    const Stopwatch watch;
    for (int i = 0; i < repeats; ++i) call();
    result.flatten()[0].item();
    best = std::min(best, watch.seconds() / repeats);
  }
  return best;
}

}  // namespace

Speed Speed::usual(const Machine& machine) {
  const double narrow = machine.type == at::kFloat ? 0.5 : 1;
  return {machine.device.is_cuda() ? Work{4e13 * narrow * narrow, 5e11, 1e5}
                                   : Work{3.5e11 * narrow, 3e10, 5e4}};
}

Speed Speed::measure(const ops::Kernels& kernels, const Machine& machine, int64_t rows, int64_t width) {
  const auto options = at::TensorOptions(machine.device).dtype(machine.type);
  Speed speed = usual(machine);
  {
    rows = std::min<int64_t>(rows, machine.device.is_cuda() ? 8192 : 512);
    width = std::min<int64_t>(width, 1024);
    const ops::Tensor x = at::zeros({rows, width}, options), weight = at::zeros({2 * width, width}, options);
    const ops::Tensor out = at::zeros({rows, 2 * width}, options);
    speed.rate.multiplications = static_cast<double>(rows * weight.numel()) /
                                 fastest(out, [&] { kernels.matmul({.a = x, .b = weight.t(), .out = out}); });
  }
  if (machine.device.is_cuda()) {
    // A CPU's cache would hold any buffer that a tight budget has room for.
    const ops::Tensor buffer = at::zeros({64 << 20}, options.dtype(at::kByte));
    speed.rate.bytes = static_cast<double>(buffer.nbytes()) / fastest(buffer, [&] { buffer.zero_(); });
  }
  return speed;
}

}  // namespace headroom::train
