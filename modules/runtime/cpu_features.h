#pragma once

namespace headroom {

// The x86 instructions that decide which products are fast.
struct CpuFeatures {
  bool avx2 = false;
  bool avx512 = false;
  bool vnni256 = false, vnni512 = false;  // integer dot products
  bool bf16 = false;
  bool amx = false;
};

// Those of this CPU, or only AVX2 if HEADROOM_CPU is avx2. Tests change them.
CpuFeatures& cpu_features();

}  // namespace headroom
