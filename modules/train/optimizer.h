#pragma once

#include <map>

#include "ops/kernels.h"
#include "train/state.h"
#include "train/train_settings.h"

namespace headroom::train {

// AdamW on the flat buffers, with clipping and, in fp16, dynamic loss scaling.
class Optimizer {
 public:
  Optimizer(const ops::Kernels& kernels, const ops::Parameters& parameters, const TrainSettings& settings,
            State& state);

  // What the loss's gradients must be multiplied by.
  [[nodiscard]] double loss_scale() const { return scales_ ? state_.loss_scale : 1; }

  struct Outcome {
    double loss;
    double gradient_norm;
    bool diverged;  // nothing was applied, and going on will not help
  };
  // Applies the gradients if they are finite, and zeroes them. It waits for `loss`, but not for its own work.
  Outcome step(double rate, const ops::Tensor& loss);

  // By parameter name.
  [[nodiscard]] std::map<std::string, ops::Tensor> moments() const;

 private:
  void adapt_scale(bool overflowed);

  const ops::Kernels& kernels_;
  const ops::Parameters& parameters_;
  const TrainSettings& settings_;
  State& state_;
  bool scales_;
  ops::Tensor moment1_, moment2_;
};

}  // namespace headroom::train
