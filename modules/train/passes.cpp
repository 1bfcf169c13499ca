#include "train/passes.h"

#include "ops/graph.h"
#include "runtime/interrupt.h"
#include "runtime/log.h"
#include "runtime/random.h"
#include "train/memory_plan.h"

namespace headroom::train {
namespace {

// As few runs as `cut` makes, but of much the same size: a small remainder would waste a pass.
std::vector<std::span<const Slot>> cut_evenly(std::span<const Slot> slots, int64_t most_tokens) {
  int64_t total = 0, longest = 0;
  for (const Slot& slot : slots) {
    total += slot.tokens;
    longest = std::max(longest, slot.tokens);
  }
  const int64_t runs = std::max<int64_t>(1, std::ssize(cut(slots, most_tokens)));
  return cut(slots, std::min(most_tokens, (total + runs - 1) / runs + longest - 1));
}

}  // namespace

Passes::Passes(const Task& task, const ops::Kernels& kernels, const Machine& machine, const Plan& plan,
               uint64_t seed)
    : task_(task),
      device_(machine.device),
      micro_batch_(plan.micro_batch),
      seed_(seed),
      context_{.kernels = &kernels, .type = machine.type, .loss_rows = plan.loss_rows} {}

Update Passes::load(int64_t update) const {
  std::vector<Slot> slots = task_.training_slots(update);
  Update loaded;
  for (size_t i = 0; i < slots.size(); ++i) {
    slots[i].key = random_bits(seed_, Stream::dropout, update, i);
    loaded.count += slots[i].count;
  }
  for (const auto part : cut_evenly(slots, micro_batch_)) loaded.micro_batches.push_back(task_.load(part));
  return loaded;
}

Batch Passes::on_device(Batch batch) const {
  for (ops::Packing& packing : batch.packings) packing = packing.to(device_);
  for (ops::Tensor& tensor : batch.tensors) tensor = ops::send(tensor, device_);
  return batch;
}

ops::Tensor Passes::accumulate(const Update& update, double loss_scale) const {
  ops::Context context = context_;
  context.training = true;
  context.gradient_scale = loss_scale / static_cast<double>(update.count);
  ops::Tensor total;
  for (const Batch& batch : update.micro_batches) {
    const ops::Tensor loss = task_.loss(context, on_device(batch));
    ops::backward({loss});
    total = total.defined() ? total.add(loss.detach()) : loss.detach();
  }
  return total.div(update.count);
}

std::optional<Score> Passes::validate(int64_t step) const {
  const std::vector<Slot> slots = task_.validation_slots();
  const auto parts = cut(slots, micro_batch_);
  Statistics totals;
  int64_t count = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (pending_interrupt() != 0) return {};
    if (i > 0) show_status(fmt::format("validating: {}%", 100 * i / parts.size()));
    const Statistics sums = task_.evaluate(context_, parts[i], on_device(task_.load(parts[i])));
    totals.resize(sums.size());
    std::ranges::transform(totals, sums, totals.begin(), std::plus());
    for (const Slot& slot : parts[i]) count += slot.count;
  }
  return Score{step, totals[0] / static_cast<double>(count), task_.scores(totals)};
}

}  // namespace headroom::train
