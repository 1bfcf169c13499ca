#pragma once

#include "ops/packing.h"

namespace headroom::nn {

// One new token for each hypothesis of a batch of translations.
struct DecoderStep {
  ops::Tensor ids;
  ops::Packing tokens;     // a sequence of one token for each hypothesis
  ops::Tensor new_rows;    // where in the cache their keys and values go; int64
  ops::Packing histories;  // each hypothesis's rows of the cache, that one included
  ops::Packing beams;      // the hypotheses, by sentence
  ops::Packing sources;    // those sentences' rows of the memory
};

}  // namespace headroom::nn
