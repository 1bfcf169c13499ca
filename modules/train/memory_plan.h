#pragma once

#include "runtime/machine.h"
#include "train/state.h"
#include "train/task.h"

namespace headroom::train {

class Planner {
 public:
  Planner(const ops::Parameters& parameters, const MemoryNeed& need, const Machine& machine, bool trains);

  // The fastest plan that fits, for at most `most_tokens` at once. Throws OutOfMemory if none does.
  [[nodiscard]] Plan choose(int64_t most_tokens) const;
  [[nodiscard]] bool fits(const Plan& plan) const { return peak(plan) <= machine_.memory; }
  [[nodiscard]] int64_t peak(const Plan& plan) const;
  [[nodiscard]] std::string describe(const Plan& plan) const;

  // Beyond this a larger micro-batch is no faster.
  [[nodiscard]] int64_t useful_tokens() const { return machine_.device.is_cuda() ? 65536 : 2048; }

 private:
  [[nodiscard]] int64_t working_bytes(const Plan& plan) const;

  const Machine& machine_;
  MemoryNeed need_;
  int64_t state_bytes_;  // weights, gradients and moments
};

// Cuts slots, in order, into runs of at most `most_tokens`, or of one slot.
std::vector<std::span<const Slot>> cut(std::span<const Slot> slots, int64_t most_tokens);

}  // namespace headroom::train
