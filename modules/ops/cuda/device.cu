#include "ops/cuda/device.h"

#include <map>
#include <mutex>
#include <utility>

#include "ops/cuda/hardware.cuh"

namespace headroom::ops::cuda {
namespace {

// Never launched: its attributes tell which of the library's builds the driver chose.
__global__ void probe_kernel() {}

Device describe(int ordinal) {
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, ordinal), "reading the GPU's properties");
    return static_cast<size_t>(value);
  };
  cudaFuncAttributes probe{};
  check(cudaFuncGetAttributes(&probe, probe_kernel), "loading the kernels for this GPU");
  return {ordinal, probe.ptxVersion, attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
          attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor)};
}

}  // namespace

const Device& current_device() {
  static std::mutex mutex;
  static std::map<int, Device> devices;
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "finding the current GPU");
  const std::lock_guard lock(mutex);
  if (!devices.contains(ordinal)) devices[ordinal] = describe(ordinal);
  return devices[ordinal];
}

Workspace workspace(void* stream) {
  static std::mutex mutex;
  static std::map<std::pair<int, void*>, Workspace> workspaces;
  const Device& device = current_device();
  const std::lock_guard lock(mutex);
  Workspace& space = workspaces[{device.ordinal, stream}];
  if (space.data == nullptr) {
    // cuBLASLt's kernels for Hopper and later ask for 32 MiB.
    space.bytes = size_t{device.architecture >= 90 ? 32U : 16U} << 20;
    check(cudaMalloc(&space.data, space.bytes), "allocating the kernels' workspace");
  }
  return space;
}

}  // namespace headroom::ops::cuda
