#pragma once

#include <cstdint>

namespace headroom::tasks {

// The largest sizes that flags or a config.json may ask for.
constexpr struct {
  int64_t layers = 256, width = 8192, heads = 256, hidden = 65536;
} seq2seq_limits;

}  // namespace headroom::tasks
