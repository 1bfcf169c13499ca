#include "train/ladder.h"

#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom::train {

bool is_out_of_memory(const std::exception& error) {
  if (dynamic_cast<const Error*>(&error) != nullptr)
    return dynamic_cast<const OutOfMemory*>(&error) != nullptr;
  // CUDA, its libraries and LibTorch's small blocks have no type of their own for this.
  const std::string_view text = error.what();
  const auto says = [&](std::string_view words) { return text.contains(words); };
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr || says("out of memory") ||
         says("ALLOC_FAILED") || says("can't allocate memory");
}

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
          "raise "
          "--memory if you gave it; the same command goes on from the last checkpoint",
          doing, planner_.describe(state_.plan));
    }
    state_.plan = smaller.value_or(state_.plan);
    state_.planned_for.clear();  // the next start may find the memory free again
    if (!state_.plan.copies) parameters_.drop_copies();
    log("warning: memory ran out while {}; trying again with {}", doing, planner_.describe(state_.plan));
  }
}

}  // namespace headroom::train
