#pragma once

#include "train/moments.h"
#include "train/muon.h"
#include "train/state.h"
#include "train/train_settings.h"

namespace headroom::train {

// AdamW on the flat buffers, or Muon for the layers' matrices, with clipping and, in fp16, dynamic loss
// scaling.
class Optimizer {
 public:
  Optimizer(const ops::Kernels& kernels, ops::Parameters& parameters, const TrainSettings& settings,
            State& state);

  // What the loss's gradients must be multiplied by.
  [[nodiscard]] double loss_scale() const { return scales_ ? state_.loss_scale : 1; }

  struct Outcome {
    double loss;
    double gradient_norm;
    bool diverged;  // nothing was applied, and going on will not help
  };
  // Applies the gradients if they are finite, and zeroes them. It waits for `loss`, but not for its own work.
  // If it throws for want of memory, it has changed nothing.
  Outcome step(double rate, const ops::Tensor& loss);

  // A checkpoint's file of all that the model's own lack: the moments, and adapters as they are before
  // merging.
  void save(const fs::path& checkpoint) const;
  void load(const fs::path& checkpoint) const;

 private:
  void apply(double rate, const ops::Tensor& squared_norm) const;
  void apply_muon(double rate, double gradient_norm) const;
  void adapt_scale(bool overflowed);

  const ops::Kernels& kernels_;
  ops::Parameters& parameters_;
  const TrainSettings& settings_;
  State& state_;
  bool scales_;
  Moments moments_;
  std::optional<Muon> muon_;
};

}  // namespace headroom::train
