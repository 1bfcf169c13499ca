#pragma once

// The element types as C++ types. The 16-bit ones are only storage: arithmetic is fp32.

#include <cstdint>

#include "ops/kernel_table.h"

namespace headroom::ops::cuda {

struct Half {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// Calls `function` with a value of the type that `type` names.
template <class Function>
void with_scalar(Scalar type, Function function) {
  switch (type) {
    case Scalar::f32:
      return function(float{});
    case Scalar::bf16:
      return function(BFloat16{});
    case Scalar::f16:
      return function(Half{});
  }
}

}  // namespace headroom::ops::cuda
