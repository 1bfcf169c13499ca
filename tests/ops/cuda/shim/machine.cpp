// The emulated GPU: an RTX 2060's or an A100's limits, and the host's memory.

#include "tests/ops/cuda/machine.h"

#include <cstring>
#include <vector>

#include "ops/cuda/device.h"
#include "ops/cuda/kernels.h"
#include "tests/ops/cuda/shim/emulator.h"

namespace headroom::ops {

const cuda::Device& cuda::current_device() {
  static constexpr Device turing{0, 75, 64 << 10, 64 << 10};
  static constexpr Device ampere{0, 80, 163 << 10, 164 << 10};
  return emulator::architecture() == 75 ? turing : ampere;
}

cuda::Workspace cuda::workspace(void* /*stream*/) {
  // Small enough for the widest rows to run out of it, and full of NaNs for each call.
  static std::vector<char> memory;
  memory.assign(64 << 10, '\xFF');
  return {memory.data(), memory.size()};
}

// cuBLASLt is not emulated, so only the product of no terms can run.
void cuda::matmul(const raw::Matmul& call, void* stream) {
  if (call.k != 0 || call.accumulate) emulator::fail("a matrix product");
  fill_with_bias(call, stream);
}

const raw::KernelTable& testing::kernels() { return *headroom_cuda_kernels(); }
void* testing::allocate(size_t bytes) { return operator new(bytes); }
void testing::release(void* memory) { operator delete(memory); }
void testing::upload(void* target, const void* source, size_t bytes) { std::memcpy(target, source, bytes); }
void testing::download(void* target, const void* source, size_t bytes) { std::memcpy(target, source, bytes); }

}  // namespace headroom::ops
