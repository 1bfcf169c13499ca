#include "train/ladder.h"

#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom::train {

void Ladder::attempt(std::string_view doing, const std::function<void()>& work,
                     const std::function<void()>& undo) {
  for (bool last_chance = false;;) {
    try {
      return work();
    } catch (const std::exception& error) {
      if (!is_out_of_memory(error)) throw;
    }
    if (undo) undo();
    const std::optional<Plan> smaller = planner_.below(state_.plan);
    if (!smaller && std::exchange(last_chance, true)) {
      throw OutOfMemory(
          "memory ran out while {}, and no plan takes less than this one ({}). Close other programs, or "
          "raise --memory if you gave it; the same command goes on from the last checkpoint",
          doing, planner_.describe(state_.plan));
    }
    state_.plan = smaller.value_or(state_.plan);
    state_.planned_for.clear();  // the next start may find the memory free again
    if (!state_.plan.copies) parameters_.drop_copies();
    log("warning: memory ran out while {}; trying again with {}", doing, planner_.describe(state_.plan));
  }
}

}  // namespace headroom::train
