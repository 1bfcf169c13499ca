#pragma once

#include <mutex>

#include "nn/layers.h"

namespace headroom::nn {

// Starts a residual stream with tokens[id] * sqrt(width), plus the sines and then the cosines of the token's
// place, counted from 1.
class SinusoidEmbedding {
 public:
  static constexpr int64_t places = 1024;

  SinusoidEmbedding(Parameters& parameters, const Parameter& tokens, double dropout)
      : tokens_(tokens), dropout_{parameters.add_dropout_site(), dropout} {}

  Stream operator()(const Context& context, const Tensor& ids, const Packing& packing) const;

  [[nodiscard]] const Parameter& tokens() const { return tokens_; }

 private:
  const Parameter& tokens_;
  ops::DropoutSite dropout_;
  mutable std::once_flag made_;
  mutable Tensor sinusoids_;  // made at first use, beside the tokens
};

}  // namespace headroom::nn
