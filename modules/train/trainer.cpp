#include "train/trainer.h"

#include <cmath>

#include "ops/choose_kernels.h"
#include "runtime/error.h"
#include "runtime/host.h"
#include "runtime/log.h"
#include "train/loop.h"
#include "train/memory_plan.h"

namespace headroom::train {
namespace {

int64_t tokens_of(const std::vector<Slot>& slots) {
  int64_t tokens = 0;
  for (const Slot& slot : slots) tokens += slot.tokens;
  return tokens;
}

Planner make_planner(Task& task, const TrainSettings& settings, const Machine& machine) {
  std::vector<int64_t> totals;
  UpdateSize size{.slot = task.training_slots(0).front().tokens};
  for (const int64_t update : {0, 1, 2}) {
    const std::vector<Slot> slots = task.training_slots(update);
    totals.push_back(tokens_of(slots));
    if (std::ranges::any_of(slots, [&](const Slot& slot) { return slot.tokens != size.slot; })) size.slot = 0;
  }
  const auto [least, most] = std::ranges::minmax(totals);
  size.tokens = most;
  if (least != most) size.slot = 0;

  // Where updates differ in size, a little more than the first ones have, so that few are cut in two.
  const int64_t whole = least == most ? most : most + most / 8;
  PlanLimits limits{
      .most_tokens = settings.micro_batch.value_or(std::min(Planner::useful_tokens(machine), whole)),
      .offers_lora = task.offers_lora() && !settings.eval_only};
  if (const auto* name = std::ranges::find(ops::recompute_names, settings.recompute);
      name != ops::recompute_names.end()) {
    limits.recompute = static_cast<ops::Recompute>(name - ops::recompute_names.begin());
  }
  if (settings.moments != "auto") limits.packed_moments = settings.moments == "int8";
  MemoryNeed need = task.memory_need(machine.type);
  if (settings.optimizer == "muon") need.per_largest_matrix = Muon::scratch_bytes;
  return {
      {task.parameters(), std::move(need), size, machine, machine.reserve_for_process(), !settings.eval_only},
      limits};
}

void fill_defaults(TrainSettings& settings, const Task& task, int64_t steps) {
  const bool timed = steps == Schedule::endless;
  if (settings.optimizer.empty()) settings.optimizer = "adamw";
  if (!settings.warmup) settings.warmup = timed ? 20 : std::min<int64_t>(steps / 20, 100);
  if (!settings.sample_every) settings.sample_every = std::max<int64_t>(100, timed ? 500 : steps / 5);
  if (!settings.eval_every) {
    // A validated token costs a third of a trained one. Validation then takes a tenth of the time or less,
    // unless the run is too short to have two.
    const int64_t thrifty =
        1 + 10 * tokens_of(task.validation_slots()) / 3 / tokens_of(task.training_slots(0));
    const int64_t spaced = std::max<int64_t>(thrifty, timed ? 100 : steps / 10);
    settings.eval_every = std::min(spaced, std::max<int64_t>(10, (steps + 1) / 2));
  }
  if (!settings.average_every)
    settings.average_every = *settings.eval_every > 0 ? (*settings.eval_every + 1) / 2 : 100;
}

// A new length makes a new schedule, and gives a run that stopped early another chance.
void schedule(State& state, const TrainSettings& settings, int64_t steps) {
  const std::string length = fmt::format("{} steps, {} s", steps, settings.max_time.value_or(0));
  if (std::exchange(state.length, length) == length) return;
  state.schedule = Schedule::of(steps);
  state.stale = 0;
}

// A saved plan is kept while it fits, since another would round differently.
void plan(State& state, const Planner& planner, const TrainSettings& settings, const Machine& machine) {
  std::string wish = fmt::format("{}, {} tokens of {}, {} bytes", c10::DeviceTypeName(machine.device.type()),
                                 planner.limits().most_tokens, planner.workload().longest_slot(),
                                 settings.machine.memory.value_or(0));
  if (settings.recompute != "auto" || settings.moments != "auto")
    wish += fmt::format(", recompute {}, moments {}", settings.recompute, settings.moments);
  if (std::exchange(state.planned_for, wish) != wish || !planner.fits(state.plan))
    state.plan = planner.choose();
}

std::string summarise(const TrainSettings& settings, const Task& task, int64_t steps, std::string_view plan) {
  std::string length = steps == Schedule::endless
                           ? ""
                           : fmt::format("{} steps ({:.2g} epochs)", format_count(steps),
                                         static_cast<double>(steps) / task.updates_per_epoch());
  if (settings.max_time) length += (length.empty() ? "" : " or ") + format_seconds(*settings.max_time);
  return fmt::format("Plan: {}, batch size {}, rate {:.2g}{}; {}", length, *settings.batch_size, *settings.lr,
                     settings.optimizer == "muon" ? " with Muon" : "", plan);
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

void announce(const State& state, const TrainSettings& settings, const Machine& machine) {
  if (state.plan.packed_moments && settings.moments == "auto") {
    log("AdamW's moments are kept in 8 bits, since nothing else fits. That changes the result a little; "
        "--moments "
        "fp32 refuses instead");
  }
  if (machine.device.is_cpu() && host_memory_peak() > machine.memory) {
    log("warning: preparing the data took {}, which is over the budget; training will keep to it",
        format_bytes(host_memory_peak()));
  }
}

void evaluate(const Passes& passes, const Task& task, RunFolder& run) {
  const bool trained = !run.own_model().empty();
  const std::optional<ModelOrigin> origin = trained ? find_model_origin(run.path()) : std::nullopt;
  const int64_t step = origin ? origin->step : run.checkpoint().value_or(Checkpoint{}).state.step;
  const Score score = passes.validate(step).value();
  if (!std::isfinite(score.loss))
    throw Failure("the loss is not a finite number: the model's weights are damaged");
  fmt::print("{}", Metrics::line_of(score));
  if (run.named() && (!fs::exists(run.path()) || fs::is_empty(run.path()))) {
    run.begin(task.data_fingerprint());
    Metrics(run.path(), 0, task.item_name()).add(score);
  }
}

}  // namespace

int64_t planned_steps(const TrainSettings& settings, double updates_per_epoch) {
  const double by_epochs = std::ceil(settings.epochs.value_or(INFINITY) * updates_per_epoch);
  return static_cast<int64_t>(
      std::min(by_epochs, static_cast<double>(settings.steps.value_or(Schedule::endless))));
}

void run_trainer(Task& task, TrainSettings& settings, const Machine& machine, RunFolder& run) {
  run.check_data(task.data_fingerprint());
  if (settings.eval_only && task.validation_slots().empty())
    throw BadInput("--eval-only has no held-out data to score");
  const int64_t steps = planned_steps(settings, task.updates_per_epoch());
  fill_defaults(settings, task, steps);

  State state = run.checkpoint().value_or(Checkpoint{}).state;
  const Planner planner = make_planner(task, settings, machine);
  schedule(state, settings, steps);
  plan(state, planner, settings, machine);
  announce(state, settings, machine);
  const std::string summary = summarise(settings, task, steps, planner.describe(state.plan));
  const ops::Kernels kernels = ops::choose_kernels(machine);
  if (settings.dry_run) {
    return fmt::print("{}\n{}{}\n", summary, planner.table(state.plan),
                      expected_time(planner.workload(), kernels, state, settings));
  }
  if (!settings.eval_only) log_line(summary);

  ops::Parameters& parameters = task.parameters();
  Ladder ladder(planner, parameters, state);
  ladder.attempt("loading the model", [&] {
    parameters.allocate(machine.device, machine.type, !settings.eval_only, state.plan.copies);
    task.load_weights();
    parameters.reset_adapters(settings.seed);
  });
  if (settings.eval_only) {
    const Passes passes(task, kernels, machine, state.plan, settings.seed);
    return ladder.attempt("validating", [&] { evaluate(passes, task, run); });
  }
  run.begin(task.data_fingerprint());
  std::optional<Loop> loop;
  ladder.attempt("loading the optimizer",
                 [&] { loop.emplace(task, kernels, settings, machine, run, state, ladder); });
  loop->run();
}

}  // namespace headroom::train
