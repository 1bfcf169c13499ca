#include "train/memory_plan.h"

#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom::train {
namespace {

// A new plan leaves this free, so that it still fits when the run resumes in a process that is a little
// larger.
constexpr int64_t margin = 4 << 20;

int64_t divide_up(int64_t x, int64_t divisor) { return (x + divisor - 1) / divisor; }

}  // namespace

std::vector<int64_t> Planner::micro_batches() const {
  const auto [tokens, slot, ranks] = workload_.update();
  const int64_t least = slot > 0 ? slot : workload_.longest_slot();
  std::vector<int64_t> sizes;
  for (int64_t size = std::max(limits_.most_tokens, least);; size = std::max(least, size - size / 16 - 1)) {
    // An update is shared out evenly. A ragged one may be a little larger than the first ones were.
    if (slot > 0) {
      size = slot * divide_up(tokens / slot, divide_up(tokens / slot, size / slot));
    } else {
      const int64_t roomy = tokens + tokens / 32;
      size = std::min(size, divide_up(roomy, divide_up(roomy, size)) + least);
    }
    sizes.push_back(size);
    if (size == least) return sizes;
  }
}

std::vector<Plan> Planner::candidates(bool packed_moments) const {
  using enum ops::Recompute;
  const Machine& machine = workload_.machine();
  const int64_t useful_rows = machine.device.is_cuda() ? 8192 : 512;
  std::vector<ops::Recompute> levels{limits_.recompute.value_or(none)};
  if (!limits_.recompute && workload_.recomputes()) levels = {none, cheap, mlp, all};
  std::vector<Plan> plans;
  for (const int64_t tokens : micro_batches()) {
    for (int64_t rows = std::min(useful_rows, ops::padded_rows(tokens)); rows > 0;
         rows -= ops::padded_rows(rows / 8)) {
      for (const ops::Recompute level : levels) {
        plans.push_back({tokens, rows, level, true, packed_moments});
        if (machine.type != at::kFloat) plans.push_back({tokens, rows, level, false, packed_moments});
      }
    }
  }
  return plans;
}

std::optional<Plan> Planner::fastest(std::vector<Plan> plans, int64_t budget) const {
  std::erase_if(plans, [&](const Plan& plan) { return peak(plan) > budget; });
  if (plans.empty()) return {};
  const Speed speed = Speed::usual(workload_.machine());
  return std::ranges::min(plans, {}, [&](const Plan& plan) {
    return std::pair(speed.seconds(workload_.work(plan)), peak(plan));
  });
}

Plan Planner::smallest(const std::vector<Plan>& plans) const {
  return std::ranges::min(plans, {}, [&](const Plan& plan) { return peak(plan); });
}

std::optional<Plan> Planner::find() const {
  for (const bool packed : {false, true}) {
    if (limits_.packed_moments.value_or(packed) != packed) continue;
    if (const auto plan = fastest(candidates(packed), workload_.machine().memory - margin)) return plan;
  }
  return {};
}

Plan Planner::choose() const {
  if (const std::optional<Plan> plan = find()) return *plan;
  refuse();
}

std::optional<Plan> Planner::below(const Plan& failed) const {
  std::vector<Plan> plans = candidates(failed.packed_moments);
  std::erase_if(
      plans, [&](const Plan& plan) { return (plan.copies && !failed.copies) || peak(plan) >= peak(failed); });
  if (plans.empty()) return {};
  const int64_t target = peak(failed) - workload_.memory(failed).working() / 3;
  return fastest(plans, std::max(target, peak(smallest(plans))));
}

void Planner::refuse() const {
  const int64_t budget = workload_.machine().memory;
  const MemoryParts least = workload_.memory(smallest(candidates(limits_.packed_moments.value_or(true))));
  // In whole MiB, since this is the figure to give as --memory.
  const int64_t needed = divide_up(least.total() + 2 * margin, 1 << 20);
  std::string ways = "close other programs, or raise --memory if you gave it";
  const auto offer = [&](std::string_view way, int64_t bytes) {
    if (bytes + margin <= budget) ways += fmt::format("\n  {} (about {})", way, format_bytes(bytes));
  };
  offer("give --moments int8", peak(smallest(candidates(true))));
  const Planner free_hand(workload_, {limits_.most_tokens});
  if (limits_.recompute) offer("leave out --recompute", peak(smallest(free_hand.candidates(true))));
  if (limits_.offers_lora)
    offer("give --lora 8, which trains small adapters only",
          least.total() - least.gradients * 9 / 10 - least.moments);
  if (workload_.update().ranks > 1 && workload_.machine().device.is_cpu())
    ways += "\n  give fewer --ranks, since they share the memory";
  if (least.process + least.state() < budget && !limits_.size_options.empty())
    ways += fmt::format("\n  use smaller examples, with {}", limits_.size_options);
  throw OutOfMemory(
      "this run needs {} MiB and has {}; the model's own state takes {}. To make it fit:\n  {}\n  choose a "
      "smaller --model",
      needed, format_bytes(budget), format_bytes(least.state()), ways);
}

std::string Planner::describe(const Plan& plan) const {
  constexpr std::array recomputed{"", ", recomputing norms and activations",
                                  ", recomputing norms and the MLPs' hidden layers",
                                  ", recomputing most of each layer"};
  const int ranks = workload_.update().ranks;
  return fmt::format("{}{} tokens at a time{}{}{}, in about {}",
                     ranks > 1 ? fmt::format("{} ranks, each with ", ranks) : "",
                     format_count(plan.micro_batch), recomputed.at(static_cast<size_t>(plan.recompute)),
                     plan.copies ? "" : ", no 16-bit copy of the weights",
                     plan.packed_moments ? ", 8-bit moments" : "", format_bytes(peak(plan)));
}

std::string Planner::table(const Plan& plan) const {
  const MemoryParts parts = workload_.memory(plan);
  const std::vector<std::pair<std::string, int64_t>> rows{
      {"Program and data", parts.process},
      {"Weights", parts.weights},
      {"16-bit copy", parts.copies},
      {"Gradients", parts.gradients},
      {"Moments", parts.moments},
      {"Activations", parts.activations},
      {fmt::format("Temporaries ({} rows of logits)", plan.loss_rows), parts.temporaries},
      {"Batches", parts.batches},
      {"Peak", parts.total()},
      {"Budget", workload_.machine().memory}};
  std::string text;
  for (const auto& [name, bytes] : rows)
    text += fmt::format("  {:<34}{:>8} MiB\n", name, format_count((bytes + (1 << 19)) >> 20));
  return text;
}

}  // namespace headroom::train
