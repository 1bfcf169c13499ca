#include "train/passes.h"

#include <future>

#include "ops/graph.h"
#include "runtime/interrupt.h"
#include "runtime/log.h"
#include "runtime/random.h"
#include "train/workload.h"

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

std::vector<Slot> Share::of(std::span<const Slot> slots) const {
  const int64_t total = sum_of(slots, &Slot::tokens);
  std::vector<Slot> own;
  for (int64_t before = 0; const Slot& slot : slots) {
    if ((2 * before + slot.tokens) * ranks / (2 * total + 1) == rank) own.push_back(slot);
    before += slot.tokens;
  }
  return own;
}

Passes::Passes(const Task& task, const ops::Kernels& kernels, const Machine& machine, const Plan& plan,
               uint64_t seed, Pace& pace, Share share)
    : task_(task),
      kernels_(kernels),
      machine_(machine),
      plan_(plan),
      seed_(seed),
      pace_(pace),
      share_(share) {}

ops::Context Passes::context() const {
  return {.kernels = &kernels_,
          .type = machine_.type,
          .loss_rows = plan_.loss_rows,
          .recompute = plan_.recompute};
}

std::vector<Batch> Passes::load_some(Parts parts) const {
  std::vector<Batch> batches;
  for (const auto part : parts.first(std::min<size_t>(parts.size(), batches_a_load)))
    batches.push_back(task_.load(part));
  return batches;
}

Update Passes::load(int64_t update) const {
  std::vector<Slot> slots = task_.training_slots(update);
  for (size_t i = 0; i < slots.size(); ++i) slots[i].key = random_bits(seed_, Stream::dropout, update, i);
  Update loaded{.slots = share_.of(slots), .count = sum_of(slots, &Slot::count)};
  loaded.first = load_some(cut_evenly(loaded.slots, plan_.micro_batch));
  return loaded;
}

ops::Tensor Passes::accumulate(Update update, double loss_scale) const {
  ops::Context training = context();
  training.training = true;
  training.gradient_scale = loss_scale / static_cast<double>(update.count);
  const auto parts = cut_evenly(update.slots, plan_.micro_batch);
  std::vector<Batch> batches = std::move(update.first);
  ops::Tensor total;
  for (Parts rest = parts; !rest.empty();) {
    rest = rest.subspan(batches.size());
    std::future<std::vector<Batch>> next;
    if (!rest.empty()) next = std::async(std::launch::async, &Passes::load_some, this, rest);
    for (const Batch& batch : batches) {
      const auto pass = [&] {
        const ops::Tensor loss = task_.loss(training, batch.to(machine_.device));
        ops::backward({loss});
        total = total.defined() ? total.add(loss.detach()) : loss.detach();
      };
      pace_.compute(pass, [&] { total.item(); });
    }
    if (next.valid()) pace_.load([&] { batches = next.get(); });
  }
  return total.defined() ? total.div(update.count) : total;
}

std::optional<Statistics> Passes::validate() const {
  const std::vector<Slot> slots = share_.of(task_.validation_slots());
  const auto parts = cut(slots, plan_.micro_batch);
  Statistics totals;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (pending_interrupt() != 0) return {};
    if (i > 0) show_status(fmt::format("validating: {}%", 100 * i / parts.size()));
    Batch batch;
    Statistics sums;
    pace_.load([&] { batch = task_.load(parts[i]); });
    pace_.compute([&] { sums = task_.evaluate(context(), parts[i], batch.to(machine_.device)); });
    totals.resize(sums.size());
    std::ranges::transform(totals, sums, totals.begin(), std::plus());
  }
  return totals;
}

Score Passes::score(int64_t step, const Statistics& totals) const {
  return {step, task_.mean_loss(totals), task_.scores(totals), task_.validation_fingerprint()};
}

}  // namespace headroom::train
