#pragma once

#include <string>

namespace headroom {

struct GpuProbe {
  std::string problem;  // why the card cannot be used, and the cure; empty if it can
  std::string name;
  int capability = 0;  // 75 for sm_75
  std::string driver;
};

// Asks NVIDIA's driver about a card, for a LibTorch built on `cuda_version` (13000 for 13.0; 0 for CPU-only).
GpuProbe probe_gpu(int index, int cuda_version, const char* driver_library = "libcuda.so.1");

}  // namespace headroom
