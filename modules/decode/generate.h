#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/byte_bpe.h"
#include "decode/sampling.h"
#include "nn/kv_cache.h"

namespace headroom::decode {

struct Decoder {
  const data::ByteBpe& tokenizer;
  nn::KvCache cache;
  std::function<nn::Tensor(std::span<const int32_t> ids, nn::KvCache& cache)> next_logits;
};

struct Request {
  std::vector<int32_t> prompt;  // empty: the start of a document
  int64_t length;               // the most tokens to add
  Sampling sampling;
  std::vector<std::string> stops;
  uint64_t seed;
};

// Continues the prompt up to the end-of-text token, a stop text, the length or a deferred interrupt. `write`
// gets valid UTF-8 as soon as it is certain.
void generate(Decoder& decoder, const Request& request, const std::function<void(std::string_view)>& write);

}  // namespace headroom::decode
