#pragma once

#include "ranks/ranks.h"
#include "train/moments.h"
#include "train/muon.h"
#include "train/state.h"
#include "train/train_settings.h"

namespace headroom::train {

// AdamW on the flat buffers, or Muon for the layers' matrices, with clipping and, in fp16, dynamic loss
// scaling. Each rank updates its own part of the parameters, and keeps the moments of that part alone.
class Optimizer {
 public:
  Optimizer(const ops::Kernels& kernels, ops::Parameters& parameters, const TrainSettings& settings,
            State& state, const ranks::Ranks& ranks);

  // What the loss's gradients must be multiplied by.
  [[nodiscard]] double loss_scale() const { return scales_ ? state_.loss_scale : 1; }

  struct Outcome {
    double loss;
    double gradient_norm;
    bool diverged;  // nothing was applied, and going on will not help
  };
  // Adds up the ranks' gradients and losses, applies the gradients if they are finite, and zeroes them. It
  // waits for `loss`, but not for its own work. A rank that had no examples gives an undefined loss.
  Outcome step(double rate, const ops::Tensor& loss);

  // A checkpoint's file of all that the model's own lack: the moments, and adapters as they are before
  // merging. Before it takes a tensor from another rank it calls `ask`, which must make the others
  // `hand_over`.
  void save(const fs::path& checkpoint, const std::function<void(size_t index)>& ask) const;
  void hand_over(size_t index) const;
  void load(const fs::path& checkpoint) const;

 private:
  struct Stored {
    std::string name;
    ops::Tensor tensor;
    int owner;
  };
  [[nodiscard]] Outcome exchange_and_apply(double rate, const ops::Tensor& loss) const;
  void share_weights() const;
  void apply(double rate, const ops::Tensor& squared_norm) const;
  void apply_muon(double rate, double gradient_norm) const;
  void adapt_scale(bool overflowed);

  const ops::Kernels& kernels_;
  ops::Parameters& parameters_;
  const TrainSettings& settings_;
  State& state_;
  const ranks::Ranks& ranks_;
  bool scales_;
  std::vector<int64_t> bounds_;  // of the ranks' parts
  int64_t begin_, end_;          // of this one's
  ops::Tensor figures_;          // the loss, and the gradient's squared norm
  std::vector<Stored> stored_;
  Moments moments_;
  std::optional<Muon> muon_;
};

}  // namespace headroom::train
