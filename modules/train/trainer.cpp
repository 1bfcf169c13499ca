#include "train/trainer.h"

#include <cmath>

#include "ops/choose_kernels.h"
#include "runtime/error.h"
#include "runtime/host.h"
#include "runtime/log.h"
#include "settings/command.h"
#include "train/loop.h"
#include "train/planning.h"

namespace headroom::train {
namespace {

void fill_defaults(TrainSettings& settings, const Task& task, int64_t steps) {
  const bool timed = steps == Schedule::endless;
  if (settings.optimizer.empty()) settings.optimizer = "adamw";
  if (!settings.warmup) settings.warmup = timed ? 20 : std::min<int64_t>(steps / 20, 100);
  if (!settings.sample_every) settings.sample_every = std::max<int64_t>(100, timed ? 500 : steps / 5);
  if (!settings.eval_every) {
    // A validated token costs a third of a trained one. Validation then takes a tenth of the time or less,
    // unless the run is too short to have two.
    const int64_t thrifty = 1 + 10 * sum_of(task.validation_slots(), &Slot::tokens) / 3 /
                                    sum_of(task.training_slots(0), &Slot::tokens);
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

std::string summarise(const TrainSettings& settings, const Task& task, std::string_view plan) {
  const int64_t steps = planned_steps(settings, task.updates_per_epoch());
  const double epochs = static_cast<double>(steps) / task.updates_per_epoch();
  std::string length = steps == Schedule::endless
                           ? ""
                           : fmt::format("{} steps ({:.{}g} epochs)", format_count(steps),
                                         epochs < 99 ? epochs : std::round(epochs), epochs < 99 ? 2 : 15);
  if (settings.max_time) length += (length.empty() ? "" : " or ") + format_seconds(*settings.max_time);
  return fmt::format("Plan: {}, batch size {}, rate {:.2g}{}; {}", length, *settings.batch_size, *settings.lr,
                     settings.optimizer == "muon" ? " with Muon" : "", plan);
}

void announce(const State& state, const TrainSettings& settings, const Machine& machine) {
  if (state.plan.packed_moments && settings.moments == "auto") {
    log("AdamW's moments are kept in 8 bits, since nothing else fits. That changes the result a little; "
        "--moments fp32 refuses instead");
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
  const Score score = passes.score(step, passes.validate().value());
  if (!std::isfinite(score.loss))
    throw Failure("the loss is not a finite number: the model's weights are damaged");
  settings::write_output(Metrics::line_of(score));
  if (run.given("out") && (!fs::exists(run.path()) || fs::is_empty(run.path()))) {
    run.begin(task.data_fingerprint());
    Metrics(run.path(), 0, task.item_name()).add(score);
  }
}

void load_model(Task& task, const TrainSettings& settings, const Machine& machine, const State& state,
                Ladder& ladder) {
  ops::Parameters& parameters = task.parameters();
  ladder.attempt("loading the model", [&] {
    parameters.allocate(machine.device, machine.type, !settings.eval_only, state.plan.copies);
    task.load_weights();
    parameters.reset_adapters(settings.seed);
  });
}

// --dry-run and --eval-only, which start no other rank.
void inspect(Task& task, const TrainSettings& settings, const Machine& machine, RunFolder& run, State& state,
             int ranks) {
  if (placement().rank > 0) return;
  const Planner planner =
      make_planner(task, settings, machine, machine.reserve_for_process(), settings.eval_only ? 1 : ranks);
  plan(state, planner, settings);
  announce(state, settings, machine);
  const ops::Kernels kernels = ops::choose_kernels(machine);
  if (settings.dry_run) {
    return settings::write_output(
        fmt::format("{}\n{}{}\n", summarise(settings, task, planner.describe(state.plan)),
                    planner.table(state.plan), expected_time(planner.workload(), kernels, state, settings)));
  }
  Ladder ladder(planner, task.parameters(), state);
  load_model(task, settings, machine, state, ladder);
  ranks::Pulse unwatched;
  Pace pace(unwatched, machine.device.is_cuda());
  const Passes passes(task, kernels, machine, state.plan, settings.seed, pace);
  ladder.attempt("validating", [&] { evaluate(passes, task, run); });
}

void check_agreement(const ranks::Ranks& ranks, const Task& task, const Machine& machine,
                     const RunFolder& run, const State& state) {
  const auto check = [&](std::string_view value, std::string_view fault) {
    if (const int rank = ranks.find_dissent(value); rank > 0 && ranks.rank() == 0)
      throw BadInput("rank {} {}", rank, fault);
  };
  check(task.data_fingerprint(), "has other data than rank 0; give every machine the same files");
  check(std::to_string(state.step),
        "does not see rank 0's checkpoint; --out must be a folder that all machines share");
  check(machine.precision(),
        "has chosen another precision than rank 0; give a --precision that all devices have, such as fp16 "
        "for GPUs");
  check(run.settings_text(), "has other settings than rank 0; give every machine the same command");
}

void explain_last_end(const fs::path& record, TrainSettings& settings, const RunFolder& run) {
  const std::optional<Verdict> verdict = explain_unclean_end(record);
  if (!verdict) return;
  log_line(verdict->text);
  if (verdict->suspects_power && !run.given("gentle") && !std::exchange(settings.gentle, true))
    log("This run goes on with --gentle; --gentle=false gives full speed again");
}

void train(Task& task, TrainSettings& settings, Machine machine, RunFolder& run, State& state,
           ranks::Ranks& ranks, std::vector<int> cards) {
  check_agreement(ranks, task, machine, run, state);
  // All plan for the rank with the least room, so one plan serves, and is saved.
  std::array room{static_cast<double>(machine.reserve_for_process()), -static_cast<double>(machine.memory)};
  ranks.maximum(room);
  machine.memory = static_cast<int64_t>(-room[1]);
  const Planner planner = make_planner(task, settings, machine, static_cast<int64_t>(room[0]), ranks.size());
  plan(state, planner, settings);
  announce(state, settings, machine);
  const ops::Kernels kernels = ops::choose_kernels(machine);
  const std::string summary = summarise(settings, task, planner.describe(state.plan));
  log_line(summary);

  Ladder ladder(planner, task.parameters(), state);
  load_model(task, settings, machine, state, ladder);
  std::optional<Replica> replica;
  ladder.attempt("loading the optimizer", [&] {
    replica.emplace(task, kernels, settings, machine, state, ladder, ranks);
    if (run.checkpoint()) replica->load_optimizer(run.checkpoint()->folder);
  });
  if (ranks.rank() > 0) replica->follow();

  const fs::path record = run.path() / "flight.json";
  explain_last_end(record, settings, run);
  // The settings of a run that was and stays finished are the record of how it was trained.
  const auto& saved = run.checkpoint();
  if (!saved || state.step < std::max(saved->state.schedule.last_step, state.schedule.last_step))
    run.begin(task.data_fingerprint());
  for (int& card : cards) card += machine.device.index();
  FlightRecorder recorder(record, machine.device.is_cuda() ? cards : std::vector<int>(), "starting to train");
  Loop(task, *replica, settings, machine, run, state, ranks.size(), recorder)
      .run(fmt::format("{}\n{}\n{}", machine.describe(), summary, planner.table(state.plan)));
}

}  // namespace

Machine open_machine(const TrainSettings& settings) {
  MachineSettings wanted = settings.machine;
  wanted.ranks = settings.eval_only ? 1 : settings.ranks.value_or(1);
  Machine machine = headroom::open_machine(wanted);
  log_line(machine.describe());
  return machine;
}

int64_t planned_steps(const TrainSettings& settings, double updates_per_epoch) {
  const double by_epochs = std::ceil(settings.epochs.value_or(INFINITY) * updates_per_epoch);
  return static_cast<int64_t>(
      std::min(by_epochs, static_cast<double>(settings.steps.value_or(Schedule::endless))));
}

void run_trainer(Task& task, TrainSettings& settings, const Machine& machine, RunFolder& run) {
  run.check_data(task.data_fingerprint());
  if (settings.eval_only && task.validation_slots().empty())
    throw BadInput("--eval-only has no held-out data to score; --help has the options that name some");
  const int64_t steps = planned_steps(settings, task.updates_per_epoch());
  fill_defaults(settings, task, steps);

  State state = run.checkpoint().value_or(Checkpoint{}).state;
  schedule(state, settings, steps);
  const std::vector<int> cards = choose_cards(task, settings, machine);
  const int count = std::max(placement().size, static_cast<int>(cards.size()));
  if (settings.dry_run || settings.eval_only) return inspect(task, settings, machine, run, state, count);
  // A run that cannot fit is refused by one process, and at once.
  if (count > placement().size)
    static_cast<void>(make_planner(task, settings, machine, machine.reserve_for_process(), count).choose());

  ranks::Ranks ranks(cards, machine.device, settings.rank_timeout);
  train(task, settings, machine, run, state, ranks, cards);
  ranks.dismiss(0);
}

}  // namespace headroom::train
