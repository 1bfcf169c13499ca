#include "train/memory_plan.h"

#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom::train {

Planner::Planner(const ops::Parameters& parameters, const MemoryNeed& need, const Machine& machine,
                 bool trains)
    : machine_(machine),
      need_(need),
      state_bytes_(parameters.bytes(machine.type, trains) + (trains ? 8 * parameters.trained_size() : 0)) {}

int64_t Planner::working_bytes(const Plan& plan) const {
  const int64_t logit_bytes = machine_.type == at::kFloat ? 4 : 6;  // a logit and its gradient
  const int64_t logits = plan.loss_rows * ops::padded_rows(need_.classes) * logit_bytes;
  const int64_t exact = plan.micro_batch * need_.per_token + logits;
  // Allocators round blocks up, and the reference kernels make temporaries.
  return exact + (machine_.reference_kernels ? exact : exact / 16);
}

int64_t Planner::peak(const Plan& plan) const {
  return machine_.overhead + state_bytes_ + working_bytes(plan);
}

Plan Planner::choose(int64_t most_tokens) const {
  const int64_t useful_rows = machine_.device.is_cuda() ? 8192 : 512;
  Plan plan{.micro_batch = std::max(most_tokens, need_.longest_slot)};
  plan.loss_rows = std::min(useful_rows, ops::padded_rows(plan.micro_batch));
  while (!fits(plan)) {
    const bool one_slot = plan.micro_batch == need_.longest_slot;
    if (one_slot && plan.loss_rows == ops::row_padding) {
      throw OutOfMemory(
          "this run needs {} and has {}; the model's own state takes {}. Close other programs, raise "
          "--memory if you gave it, or choose a smaller --model or smaller examples (--context, "
          "--image-size, or "
          "--max-src-length and --max-tgt-length)",
          format_bytes(peak(plan)), format_bytes(machine_.memory), format_bytes(state_bytes_));
    }
    if (one_slot || (plan.loss_rows > ops::row_padding && 2 * plan.loss_rows > plan.micro_batch)) {
      plan.loss_rows = ops::padded_rows(plan.loss_rows / 2);
    } else {
      plan.micro_batch = std::max(need_.longest_slot, plan.micro_batch / 2);
    }
  }
  return plan;
}

std::string Planner::describe(const Plan& plan) const {
  return fmt::format("{} tokens at a time, in about {} (model and optimizer {}, activations {})",
                     format_count(plan.micro_batch), format_bytes(peak(plan)), format_bytes(state_bytes_),
                     format_bytes(working_bytes(plan)));
}

std::vector<std::span<const Slot>> cut(std::span<const Slot> slots, int64_t most_tokens) {
  std::vector<std::span<const Slot>> runs;
  while (!slots.empty()) {
    size_t count = 1;
    for (int64_t tokens = slots[0].tokens;
         count < slots.size() && tokens + slots[count].tokens <= most_tokens; ++count) {
      tokens += slots[count].tokens;
    }
    runs.push_back(slots.first(count));
    slots = slots.subspan(count);
  }
  return runs;
}

}  // namespace headroom::train
