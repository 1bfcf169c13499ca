#pragma once

#include <functional>
#include <optional>

#include "decode/beam.h"
#include "decode/sampling.h"
#include "nn/decoder_step.h"
#include "ops/kernels.h"

namespace headroom::decode {

// A decoder whose encoder has read a batch of sources.
struct SourcedDecoder {
  const ops::Kernels& kernels;
  const ops::Packing& sources;
  std::function<ops::Tensor(int64_t rows)> make_cache;  // [layers, rows, ...]
  std::function<ops::Tensor(const nn::DecoderStep& step, const ops::Tensor& cache)> next_logits;
};

// Draws each token instead of searching, with a beam of 1.
struct Draws {
  Sampling sampling;
  std::vector<uint64_t> seeds;  // one a source
};

// Translates the sources together. Each gets its best hypotheses, at most `n_best`; one that is done leaves
// the batch.
std::vector<std::vector<Hypothesis>> search(const SourcedDecoder& decoder, const SearchSettings& settings,
                                            const std::optional<Draws>& draws = {});

}  // namespace headroom::decode
