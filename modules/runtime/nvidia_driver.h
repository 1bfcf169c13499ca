#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/nvml.h"

namespace headroom {

// The CUDA that LibTorch was built on: 13000 for 13.0, or 0 if it is CPU-only.
int torch_cuda_version();
std::string format_cuda_version(int version);

struct GpuProbe {
  std::string problem;  // why the card cannot be used, and the cure; empty if it can
  bool full = false;    // that problem is its memory
  std::string name, bus_id;
  int capability = 0;  // 75 for sm_75
  std::string driver;
  int driver_cuda = 0;  // the latest CUDA that the driver serves
  int cards = 0;        // that the driver shows
  std::optional<CardMemory> memory;
};

// Asks NVIDIA's driver about a card. It takes none of the card's memory.
GpuProbe probe_gpu(int index, int cuda_version = torch_cuda_version(),
                   const char* driver_library = "libcuda.so.1");

// Card 0, and those that can keep pace with it: the same model, with `least_free` bytes. It says why it
// leaves any other out.
std::vector<int> matching_gpus(int64_t least_free, int cuda_version = torch_cuda_version());

}  // namespace headroom
