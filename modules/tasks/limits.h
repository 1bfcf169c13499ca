#pragma once

#include <cstdint>

namespace headroom::tasks {

// The largest sizes that a flag or a model's config.json may give.
constexpr int64_t max_positions = 65536, max_width = 8192, max_layers = 256, max_heads = 256;
constexpr int64_t max_hidden = 65536;

}  // namespace headroom::tasks
