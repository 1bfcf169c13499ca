#include "train/planning.h"

#include <numeric>

#include "ops/choose_kernels.h"
#include "ranks/children.h"
#include "runtime/error.h"
#include "runtime/log.h"
#include "runtime/nvidia_driver.h"
#include "train/muon.h"
#include "train/passes.h"

namespace headroom::train {
namespace {

constexpr int64_t nccl_memory = 256 << 20;  // its buffers on each card

std::vector<int> first_cards(int64_t count) {
  std::vector<int> cards(count);
  std::ranges::iota(cards, 0);
  return cards;
}

std::vector<int> gainful_cards(Task& task, const TrainSettings& settings, const Machine& machine) {
  std::vector<int> cards = matching_gpus(machine.memory * 3 / 4);
  if (cards.size() == 1) return cards;
  if (const auto pipe = ranks::find_piped_argument()) {
    log("{} is a pipe, which only one process can read, so one GPU is used", *pipe);
    return {0};
  }
  const ops::Kernels kernels = ops::choose_kernels(machine);
  std::optional<Speed> speed;
  std::vector<double> seconds(cards.size(), INFINITY);
  for (int count = 1; count <= std::ssize(cards); ++count) {
    const Planner planner = make_planner(task, settings, machine, machine.overhead, count);
    const std::optional<Plan> plan = planner.find();
    if (!plan) continue;
    if (!speed) speed = Speed::measure(kernels, machine, plan->micro_batch, planner.workload().width());
    seconds[count - 1] = speed->seconds(planner.workload().work(*plan));
  }
  const int count = worthwhile_ranks(seconds, 4 * task.parameters().trained_size());
  if (count < std::ssize(cards)) {
    log("Using {} of {} GPUs: an update is too small to gain from more. A larger --batch-size would, and "
        "--ranks {} uses all anyway",
        count, cards.size(), cards.size());
  }
  cards.resize(count);
  return cards;
}

}  // namespace

Planner make_planner(Task& task, const TrainSettings& settings, const Machine& machine, int64_t process,
                     int ranks) {
  std::vector<int64_t> totals;
  UpdateSize size{.slot = task.training_slots(0).front().tokens, .ranks = ranks};
  for (const int64_t update : {0, 1, 2}) {
    const std::vector<Slot> slots = task.training_slots(update);
    int64_t& largest = totals.emplace_back(0);
    for (int rank = 0; rank < ranks; ++rank)
      largest = std::max(largest, sum_of(Share{rank, ranks}.of(slots), &Slot::tokens));
    if (std::ranges::any_of(slots, [&](const Slot& slot) { return slot.tokens != size.slot; })) size.slot = 0;
  }
  const auto [least, most] = std::ranges::minmax(totals);
  size.tokens = most;
  if (least != most) size.slot = 0;

  // Where updates differ in size, a little more than the first ones have, so that few are cut in two.
  const int64_t whole = least == most ? most : most + most / 8;
  PlanLimits limits{
      .most_tokens = settings.micro_batch.value_or(std::min(Planner::useful_tokens(machine), whole)),
      .offers_lora = task.offers_lora() && !settings.eval_only,
      .size_options = task.size_options()};
  if (const auto* name = std::ranges::find(ops::recompute_names, settings.recompute);
      name != ops::recompute_names.end()) {
    limits.recompute = static_cast<ops::Recompute>(name - ops::recompute_names.begin());
  }
  if (settings.moments != "auto") limits.packed_moments = settings.moments == "int8";
  if (ranks > 1 && machine.device.is_cuda()) process += nccl_memory;
  MemoryNeed need = task.memory_need(machine.type);
  if (settings.optimizer == "muon") need.per_largest_matrix = Muon::scratch_bytes;
  return {{task.parameters(), std::move(need), size, machine, process, !settings.eval_only}, limits};
}

void plan(State& state, const Planner& planner, const TrainSettings& settings) {
  const Machine& machine = planner.workload().machine();
  std::string wish = fmt::format("{}, {} tokens of {}, {} bytes", c10::DeviceTypeName(machine.device.type()),
                                 planner.limits().most_tokens, planner.workload().longest_slot(),
                                 settings.machine.memory.value_or(0));
  if (settings.recompute != "auto" || settings.moments != "auto")
    wish += fmt::format(", recompute {}, moments {}", settings.recompute, settings.moments);
  if (const int ranks = planner.workload().update().ranks; ranks > 1)
    wish += fmt::format(", {} ranks", ranks);
  if (std::exchange(state.planned_for, wish) != wish || !planner.fits(state.plan))
    state.plan = planner.choose();
}

int worthwhile_ranks(std::span<const double> seconds, int64_t bytes) {
  constexpr double bandwidth = 8e9, latency = 1e-3;  // of PCIe 3, through the host
  const auto total = [&](int ranks) {
    return seconds[ranks - 1] +
           (ranks > 1 ? latency + 2 * static_cast<double>(bytes) * (ranks - 1) / ranks / bandwidth : 0);
  };
  int best = 1;
  for (int ranks = 2; ranks <= std::ssize(seconds); ++ranks) {
    if (total(ranks) <= 0.95 * total(best)) best = ranks;
  }
  return best;
}

std::vector<int> choose_cards(Task& task, const TrainSettings& settings, const Machine& machine) {
  const Placement& place = placement();
  if (place.by_torchrun && settings.ranks.value_or(place.size) != place.size)
    throw BadInput("--ranks is {}, but torchrun has started {}; leave it out", *settings.ranks, place.size);
  if (place.by_torchrun || place.rank > 0) return first_cards(place.local_size);
  if (settings.eval_only) return {0};
  if (!settings.ranks) {
    const bool free_choice = machine.device.is_cuda() && !settings.machine.device.contains(':');
    return free_choice ? gainful_cards(task, settings, machine) : first_cards(1);
  }
  if (const auto pipe = ranks::find_piped_argument(); pipe && *settings.ranks > 1)
    throw BadInput("{} is a pipe, which {} ranks cannot all read; save it to a file", *pipe, *settings.ranks);
  if (machine.device.is_cuda()) {
    const int cards = probe_gpu(machine.device.index()).cards - machine.device.index();
    if (*settings.ranks > cards)
      throw BadInput("--ranks {} needs a GPU for each, and there are {}", *settings.ranks, cards);
  }
  return first_cards(*settings.ranks);
}

std::string expected_time(const Workload& workload, const ops::Kernels& kernels, const State& state,
                          const TrainSettings& settings) {
  const double each = Speed::measure(kernels, workload.machine(), state.plan.micro_batch, workload.width())
                          .seconds(workload.work(state.plan));
  const double left = std::min(each * static_cast<double>(state.schedule.last_step - state.step),
                               settings.max_time.value_or(INFINITY) - state.seconds);
  return fmt::format("Expected time: roughly {:.{}f} s an update, and {} for the updates that are left", each,
                     each < 0.5 ? 3 : 1, format_seconds(std::max(0.0, left)));
}

}  // namespace headroom::train
