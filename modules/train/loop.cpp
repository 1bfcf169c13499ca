#include "train/loop.h"

#include <cmath>
#include <future>

#include "formats/safetensors.h"
#include "runtime/error.h"
#include "runtime/interrupt.h"
#include "runtime/log.h"

namespace headroom::train {
namespace {

constexpr const char* optimizer_file = "optimizer.safetensors";

std::string describe(const Score& score) {
  std::string text = fmt::format("loss {:.4f}", score.loss);
  for (const auto& [name, value] : score.others) text += fmt::format(", {} {:.4g}", name, value);
  return text;
}

}  // namespace

Loop::Loop(Task& task, const ops::Kernels& kernels, const TrainSettings& settings, const Machine& machine,
           const RunFolder& run, State state)
    : task_(task),
      settings_(settings),
      machine_(machine),
      folder_(run.path()),
      state_(std::move(state)),
      passes_(task, kernels, machine, state_.plan, settings.seed),
      optimizer_(kernels, task.parameters(), settings, state_),
      metrics_(folder_, state_.metrics_bytes, task.item_name()),
      snapshots_(folder_, task.parameters(), settings.average),
      validates_(*settings.eval_every > 0 && !task.validation_slots().empty()),
      saved_(run.checkpoint()) {
  if (!saved_) return;
  const formats::TensorFiles file({saved_->folder / optimizer_file});
  for (const auto& [name, moment] : optimizer_.moments()) file.read(name, moment);
}

void Loop::run() {
  if (saved_ && finished()) log("This run is finished. To extend it, give a --steps above {}", state_.step);
  if (saved_ && !finished()) log("Resuming after step {}", format_count(state_.step));
  defer_interrupts();
  review();  // what an interruption cut short, or the loss before training

  const auto load_next = [&](int64_t update) {
    return std::async(std::launch::async, &Passes::load, &passes_, update);
  };
  auto next = load_next(state_.step);
  while (!finished() && pending_interrupt() == 0) {
    const Stopwatch watch;
    const Update batches = next.get();
    next = load_next(state_.step + 1);
    update(batches, watch);
    review();
    if (due(*settings_.sample_every) && pending_interrupt() == 0) {
      const std::string sample = passes_.sample();
      log("Sample after step {}:", format_count(state_.step));
      fmt::print("{}\n\n", sample);
      std::fflush(stdout);
    }
  }

  if (pending_interrupt() == 0) keep_average();
  if (pending_interrupt() == 0) return report();
  save();
  throw Error(128 + pending_interrupt(), "Interrupted after step {}; the same command resumes", state_.step);
}

bool Loop::finished() const {
  return state_.step >= state_.schedule.last_step ||
         state_.seconds >= settings_.max_time.value_or(INFINITY) || stopped_early();
}

bool Loop::validation_due() const {
  if (!validates_ || (state_.latest && state_.latest->step == state_.step)) return false;
  if (state_.step == 0) return task_.has_baseline();
  return due(*settings_.eval_every) ||
         (settings_.eval_interval > 0 && since_validation_.seconds() >= settings_.eval_interval);
}

void Loop::update(const Update& batches, const Stopwatch& watch) {
  const double rate =
      *settings_.lr * state_.schedule.factor(state_.step + 1, *settings_.warmup, settings_.schedule);
  const Optimizer::Outcome outcome =
      optimizer_.step(rate, passes_.accumulate(batches, optimizer_.loss_scale()));
  ++state_.step;
  if (outcome.diverged) stop_diverged();

  const double seconds = watch.seconds();
  const double limit = settings_.max_time.value_or(INFINITY);
  state_.seconds += seconds;
  state_.schedule.fit_to_time(state_.step, state_.seconds, limit);
  metrics_.add({state_.step, outcome.loss, rate, outcome.gradient_norm, batches.count, seconds,
                machine_.peak_memory()},
               state_.schedule.last_step, limit - state_.seconds);
  forecast_.add(seconds, state_.schedule.last_step - state_.step, limit - state_.seconds, task_);
}

// Whatever follows an update. Doing it twice changes nothing, so a resumed run begins with it.
void Loop::review() {
  if (validation_due()) validate();
  if (state_.step == 0 || pending_interrupt() != 0) return;
  if (!finished() && due(*settings_.average_every)) snapshots_.take(state_.step);
  if (finished() || due(settings_.save_every) || since_save_.seconds() >= settings_.save_interval) save();
  keep_model();
}

void Loop::validate() {
  const Stopwatch watch;
  const std::optional<Score> score = passes_.validate(state_.step);
  if (!score) return;
  if (!std::isfinite(score->loss)) stop_diverged();
  state_.latest = score;
  since_validation_ = {};
  metrics_.add(*score);
  if (state_.step == 0) {
    state_.baseline = score;
    return log("Validation before training: {}", describe(*score));
  }
  state_.seconds += watch.seconds();
  const bool improved = !state_.best || score->beats(*state_.best, task_.deciding_score());
  // Patience counts updates, so a slow machine has no less of it.
  if (due(*settings_.eval_every)) ++state_.stale;
  if (!state_.best || score->beats(*state_.best, task_.deciding_score(), settings_.min_improvement))
    state_.stale = 0;
  if (improved) state_.best = score;
  log("Validation after step {}: {}{}", format_count(state_.step), describe(*score),
      improved ? " (best)" : "");
}

// model/ holds its own score, since it may be newer than the checkpoint that a run resumes from.
void Loop::keep_model() {
  const bool validated = validates_ && state_.latest && state_.latest->step == state_.step;
  if (!validated && !finished()) return;
  if (const std::optional<ModelOrigin> kept = find_model_origin(folder_)) {
    if (!validated && kept->step == state_.step) return;
    if (validated && kept->validation && !state_.latest->beats(*kept->validation, task_.deciding_score()))
      return;
  }
  if (!saved_) save();  // so a model with no checkpoint beside it is never taken for an unfinished start
  save_model(folder_, {state_.step, validated ? state_.latest : std::nullopt},
             [&](const fs::path& folder) { task_.export_model(folder); });
}

// The last checkpoint has been saved, so the weights are free to be replaced by their mean.
void Loop::keep_average() {
  const ModelOrigin kept = find_model_origin(folder_).value();
  if (kept.step == state_.step && kept.averaged > 1) return;
  ModelOrigin mean{.step = state_.step, .averaged = snapshots_.average(state_.step)};
  if (mean.averaged == 1) return;
  if (validates_) {
    mean.validation = passes_.validate(state_.step);
    if (!mean.validation) return;
    log("Validation of the mean of {} sets of weights: {}", mean.averaged, describe(*mean.validation));
    if (kept.validation && !mean.validation->beats(*kept.validation, task_.deciding_score())) return;
  }
  save_model(folder_, mean, [&](const fs::path& folder) { task_.export_model(folder); });
}

void Loop::save() {
  state_.metrics_bytes = metrics_.sync();
  const bool unchanged =
      saved_ && saved_->state.step == state_.step && saved_->state.metrics_bytes == state_.metrics_bytes;
  if (state_.step == 0 || unchanged) return;
  show_status(fmt::format("saving step {}", format_count(state_.step)));
  const fs::path folder =
      save_checkpoint(folder_, state_, saved_ ? saved_->folder : "", [&](const fs::path& draft) {
        task_.save_model(draft);
        formats::write_tensors(draft / optimizer_file, optimizer_.moments());
      });
  saved_ = {folder, state_};
  since_save_ = {};
}

void Loop::stop_diverged() const {
  if (state_.applied == 0) {
    throw Failure(
        "the model's loss is not a finite number before any training: its weights are damaged, or need "
        "--precision fp32");
  }
  throw Failure("the loss is not a finite number at step {}. {}Try again with a lower --lr than {}{}",
                state_.step,
                saved_ ? fmt::format("The checkpoint of step {} is intact. ", saved_->state.step) : "",
                *settings_.lr, machine_.type == at::kHalf ? ", or with --precision fp32" : "");
}

void Loop::report() const {
  if (stopped_early())
    log("Stopped early: {} validations brought no new best (--patience 0 goes on)", state_.stale);
  const ModelOrigin kept = find_model_origin(folder_).value();
  if (kept.validation && state_.baseline &&
      !kept.validation->beats(*state_.baseline, task_.deciding_score())) {
    log("warning: the model is no better on held-out data than before; try more data or a lower --lr");
  }
  log("Trained {} steps in {}. The model is in {} (step {}{}{})", format_count(state_.step),
      format_seconds(state_.seconds), (folder_ / "model").string(), format_count(kept.step),
      kept.averaged > 1 ? ", averaged" : "",
      kept.validation ? ", validation " + describe(*kept.validation) : "");
}

}  // namespace headroom::train
