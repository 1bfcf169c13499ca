#include "train/trainer.h"

#include <cmath>

#include "ops/choose_kernels.h"
#include "runtime/error.h"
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

// Where updates differ in size, a little more than the first ones have, so that few are cut in two.
int64_t tokens_an_update(const Task& task) {
  const auto [least, most] =
      std::minmax({tokens_of(task.training_slots(0)), tokens_of(task.training_slots(1)),
                   tokens_of(task.training_slots(2))});
  return least == most ? most : most + most / 8;
}

void fill_defaults(TrainSettings& settings, const Task& task, int64_t steps) {
  const bool timed = steps == Schedule::endless;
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
void plan(State& state, const Planner& planner, const Task& task, const TrainSettings& settings,
          const Machine& machine) {
  const int64_t most =
      settings.micro_batch.value_or(std::min(planner.useful_tokens(), tokens_an_update(task)));
  const std::string wish =
      fmt::format("{}, {} tokens of {}, {} bytes", c10::DeviceTypeName(machine.device.type()), most,
                  task.memory_need(machine.type).longest_slot, settings.machine.memory.value_or(0));
  if (std::exchange(state.planned_for, wish) != wish || !planner.fits(state.plan))
    state.plan = planner.choose(most);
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
  const Planner planner(task.parameters(), task.memory_need(machine.type), machine, !settings.eval_only);
  schedule(state, settings, steps);
  plan(state, planner, task, settings, machine);

  std::string length = steps == Schedule::endless
                           ? ""
                           : fmt::format("{} steps ({:.2g} epochs)", format_count(steps),
                                         static_cast<double>(steps) / task.updates_per_epoch());
  if (settings.max_time) length += (length.empty() ? "" : " or ") + format_seconds(*settings.max_time);
  const std::string summary = fmt::format("Plan: {}, batch size {}, rate {:.2g}; {}", length,
                                          *settings.batch_size, *settings.lr, planner.describe(state.plan));
  if (settings.dry_run) return fmt::print("{}\n", summary);
  if (!settings.eval_only) log_line(summary);

  const ops::Kernels kernels = ops::choose_kernels(machine);
  task.parameters().allocate(machine.device, machine.type, !settings.eval_only);
  task.load_weights();
  if (settings.eval_only)
    return evaluate(Passes(task, kernels, machine, state.plan, settings.seed), task, run);
  run.begin(task.data_fingerprint());
  Loop(task, kernels, settings, machine, run, state).run();
}

}  // namespace headroom::train
