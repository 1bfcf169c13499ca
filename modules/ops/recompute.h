#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace headroom::ops {

// What a training pass frees, and computes again for the backward pass. Each includes those before it.
enum class Recompute : uint8_t {
  none,
  cheap,  // the outputs of layer norms and activations
  mlp,    // the MLP's first product
  all,    // the queries, keys and values
};

constexpr std::array<std::string_view, 4> recompute_names{"none", "cheap", "mlp", "all"};

}  // namespace headroom::ops
