#pragma once

// The forward and backward passes over an update's or a validation's micro-batches.

#include "runtime/machine.h"
#include "train/pace.h"
#include "train/state.h"
#include "train/task.h"

namespace headroom::train {

// Cuts slots, in order, into runs of at most `most_tokens`, or of one slot.
std::vector<std::span<const Slot>> cut(std::span<const Slot> slots, int64_t most_tokens);

struct Share {
  int rank = 0, ranks = 1;

  // The rank's run of the slots. Each has much the same tokens, or with few slots none.
  [[nodiscard]] std::vector<Slot> of(std::span<const Slot> slots) const;
};

struct Update {
  std::vector<Slot> slots;   // this rank's
  int64_t count = 0;         // terms of the loss, on all ranks
  std::vector<Batch> first;  // its first few micro-batches; the others are loaded as those are used
};

class Passes {
 public:
  // It refers to `plan`, which may change while no update is loaded.
  Passes(const Task& task, const ops::Kernels& kernels, const Machine& machine, const Plan& plan,
         uint64_t seed, Pace& pace, Share share = {});

  // Thread-safe. `update` counts from 0.
  [[nodiscard]] Update load(int64_t update) const;

  // Adds loss_scale times the mean loss's gradients to the parameters', and returns that mean, on the device:
  // this rank's part of each. With no examples the result is undefined.
  [[nodiscard]] ops::Tensor accumulate(Update update, double loss_scale) const;

  // Of this rank's part of the held-out data; nothing if an interrupt came first.
  [[nodiscard]] std::optional<Statistics> validate() const;
  // From those of all ranks.
  [[nodiscard]] Score score(int64_t step, const Statistics& totals) const;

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
  Pace& pace_;
  Share share_;
};

}  // namespace headroom::train
