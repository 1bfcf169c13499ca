#pragma once

#include <cstdint>

#include "runtime/cpu_features.h"

namespace headroom::ops::cpu {

struct Bf16 {
  uint16_t bits;
};

// Inner loops ask, so it is a constant.
inline const bool converts_bf16 = cpu_features().bf16;

}  // namespace headroom::ops::cpu
