#include "runtime/cpu_features.h"

#include <cstdlib>
#include <string_view>

namespace headroom {
namespace {

CpuFeatures detect() {
  CpuFeatures features;
#ifdef __x86_64__
  __builtin_cpu_init();
  features.avx2 = __builtin_cpu_supports("avx2");
  const char* cap = std::getenv("HEADROOM_CPU");
  if (cap != nullptr && cap == std::string_view("avx2")) return features;
  features.avx512 = __builtin_cpu_supports("avx512vl");
  features.vnni256 = __builtin_cpu_supports("avxvnni");
  features.vnni512 = __builtin_cpu_supports("avx512vnni");
  features.bf16 = __builtin_cpu_supports("avx512bf16");
  features.amx = __builtin_cpu_supports("amx-bf16");
#endif
  return features;
}

}  // namespace

CpuFeatures& cpu_features() {
  static CpuFeatures features = detect();
  return features;
}

}  // namespace headroom
