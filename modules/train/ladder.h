#pragma once

#include "train/memory_plan.h"

namespace headroom::train {

// Takes a run to smaller plans when memory runs out all the same.
class Ladder {
 public:
  Ladder(const Planner& planner, ops::Parameters& parameters, State& state)
      : planner_(planner), parameters_(parameters), state_(state) {}

  // Runs `work`. Each time that an allocation fails in it, calls `undo`, changes the state's plan and runs it
  // again. Throws OutOfMemory once the smallest plan has failed twice. `doing` is for the message.
  void attempt(std::string_view doing, const std::function<void()>& work,
               const std::function<void()>& undo = {});

 private:
  const Planner& planner_;
  ops::Parameters& parameters_;
  State& state_;
};

}  // namespace headroom::train
