#pragma once

// The forward and backward passes over an update's or a validation's micro-batches.

#include "runtime/machine.h"
#include "train/state.h"
#include "train/task.h"

namespace headroom::train {

struct Update {
  std::vector<Batch> micro_batches;
  int64_t count = 0;  // terms of the loss
};

class Passes {
 public:
  Passes(const Task& task, const ops::Kernels& kernels, const Machine& machine, const Plan& plan,
         uint64_t seed);

  // Thread-safe. `update` counts from 0.
  [[nodiscard]] Update load(int64_t update) const;

  // Adds loss_scale times the mean loss's gradients to the parameters', and returns that mean, on the device.
  [[nodiscard]] ops::Tensor accumulate(const Update& update, double loss_scale) const;

  // Scores the held-out data; nothing if an interrupt came first.
  [[nodiscard]] std::optional<Score> validate(int64_t step) const;

  [[nodiscard]] std::string sample() const { return task_.sample(context_); }

 private:
  [[nodiscard]] Batch on_device(Batch batch) const;

  const Task& task_;
  at::Device device_;
  int64_t micro_batch_;
  uint64_t seed_;
  ops::Context context_;
};

}  // namespace headroom::train
