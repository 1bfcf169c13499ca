#pragma once

#include "ops/kernels.h"

namespace headroom::train {

// Muon (Jordan et al. 2024): a layer's matrix moves along its momentum with every singular value set near 1.
// A step has the size of AdamW's (Liu et al. 2025), so the two share a rate and a weight decay.
class Muon {
 public:
  Muon(const ops::Kernels& kernels, const ops::Parameters& parameters);

  struct Step {
    double rate, weight_decay;
    double gradient_factor;  // unscales and clips
  };
  // Zeroes the gradient. It allocates only scalars.
  void apply(const Step& step, const ops::Parameter& matrix, const ops::Tensor& momentum) const;

  // What the constructor takes, in bytes for each weight of the largest matrix.
  static constexpr int64_t scratch_bytes = 16;

 private:
  [[nodiscard]] ops::Tensor orthogonalised(const ops::Tensor& direction) const;

  const ops::Kernels& kernels_;
  ops::Tensor scratch_;  // four rows, each with room for any matrix
};

}  // namespace headroom::train
