#pragma once

// The forward and backward passes over an update's or a validation's micro-batches.

#include "runtime/machine.h"
#include "train/state.h"
#include "train/task.h"

namespace headroom::train {

struct Update {
  std::vector<Slot> slots;
  int64_t count = 0;         // terms of the loss
  std::vector<Batch> first;  // its first few micro-batches; the others are loaded as those are used
};

class Passes {
 public:
  // It refers to `plan`, which may change while no update is loaded.
  Passes(const Task& task, const ops::Kernels& kernels, const Machine& machine, const Plan& plan,
         uint64_t seed);

  // Thread-safe. `update` counts from 0.
  [[nodiscard]] Update load(int64_t update) const;

  // Adds loss_scale times the mean loss's gradients to the parameters', and returns that mean, on the device.
  [[nodiscard]] ops::Tensor accumulate(Update update, double loss_scale) const;

  // Scores the held-out data; nothing if an interrupt came first.
  [[nodiscard]] std::optional<Score> validate(int64_t step) const;

  [[nodiscard]] std::string sample() const { return task_.sample(context()); }

 private:
  using Parts = std::span<const std::span<const Slot>>;
  [[nodiscard]] std::vector<Batch> load_some(Parts parts) const;
  [[nodiscard]] ops::Context context() const;

  const Task& task_;
  const ops::Kernels& kernels_;
  const Machine& machine_;
  const Plan& plan_;
  uint64_t seed_;
};

}  // namespace headroom::train
