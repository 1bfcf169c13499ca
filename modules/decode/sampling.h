#pragma once

#include <cstdint>
#include <span>

namespace headroom::decode {

// Applied in transformers' order: penalty, temperature, top-k, top-p.
struct Sampling {
  double temperature = 0.7;  // 0: always the likeliest token
  int64_t top_k = 0;         // 0: off
  double top_p = 1;          // 0 or 1: off
  double repetition_penalty = 1;
};

// Picks the next token, and overwrites `logits`. `chance` is uniform in [0, 1).
int32_t sample(std::span<float> logits, std::span<const int32_t> earlier, const Sampling& sampling,
               double chance);

[[noreturn]] void fail_as_not_a_number();

}  // namespace headroom::decode
