#pragma once

// What an update asks of a machine under a given plan: its memory, and its work.

#include "runtime/machine.h"
#include "train/speed.h"
#include "train/state.h"
#include "train/task.h"

namespace headroom::train {

// How many micro-batches are loaded at a time. Up to three such loads are held.
constexpr int64_t batches_a_load = 4;

struct UpdateSize {
  int64_t tokens;    // of a rank's share of a usual update
  int64_t slot = 0;  // the tokens of every slot; 0 if they differ
  int ranks = 1;
};

// Bytes, at the peak.
struct MemoryParts {
  int64_t process, weights, copies, gradients, moments;
  int64_t activations;  // those that wait for the backward pass
  int64_t temporaries;  // the most of: a chunk of logits, a layer at work, decoding, and saving
  int64_t batches;

  [[nodiscard]] int64_t state() const { return weights + copies + gradients + moments; }
  [[nodiscard]] int64_t working() const { return activations + temporaries + batches; }
  [[nodiscard]] int64_t total() const { return process + state() + working(); }
};

class Workload {
 public:
  // `process` is the part of the budget that tensors cannot have.
  Workload(const ops::Parameters& parameters, MemoryNeed need, UpdateSize update, const Machine& machine,
           int64_t process, bool trains);

  [[nodiscard]] MemoryParts memory(const Plan& plan) const;
  [[nodiscard]] Work work(const Plan& plan) const;

  [[nodiscard]] const UpdateSize& update() const { return update_; }
  [[nodiscard]] int64_t longest_slot() const { return need_.longest_slot; }
  [[nodiscard]] bool recomputes() const { return trains_ && need_.kept != nullptr; }
  [[nodiscard]] const Machine& machine() const { return machine_; }
  // Of the first linear layer's input.
  [[nodiscard]] int64_t width() const { return width_; }

 private:
  [[nodiscard]] int64_t kept(ops::Recompute recompute) const {
    return need_.kept ? need_.kept(recompute) : need_.per_token;
  }

  const Machine& machine_;
  MemoryNeed need_;
  UpdateSize update_;
  int64_t process_;
  bool trains_;
  // Counts of weights.
  int64_t all_, trained_;
  int64_t owned_ = 0;  // the most that a rank keeps moments for
  int64_t linear_ = 0, linear_trained_ = 0, linear_adapted_ = 0, largest_linear_ = 0;
  int64_t output_ = 0, output_trained_ = 0;
  int64_t width_ = 64, matrices_ = 0;
};

}  // namespace headroom::train
