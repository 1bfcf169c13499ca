#include "train/loop.h"

#include <cmath>

#include "report/page.h"
#include "runtime/error.h"
#include "runtime/interrupt.h"
#include "runtime/log.h"
#include "settings/command.h"

namespace headroom::train {
namespace {

std::string describe(const Score& score) {
  std::string text = fmt::format("loss {:.4f}", score.loss);
  for (const auto& [name, value] : score.others) text += fmt::format(", {} {:.4g}", name, value);
  return text;
}

}  // namespace

Loop::Loop(Task& task, Replica& replica, const TrainSettings& settings, const Machine& machine,
           const RunFolder& run, State& state, int ranks, FlightRecorder& recorder)
    : task_(task),
      settings_(settings),
      machine_(machine),
      folder_(run.path()),
      state_(state),
      replica_(replica),
      recorder_(recorder),
      idle_time_(ranks, task.faster_loading()),
      metrics_(folder_, state_.metrics_bytes, task.item_name(), settings.print_every),
      snapshots_(folder_, task.parameters(), settings.average),
      validates_(*settings.eval_every > 0 && !task.validation_slots().empty()),
      saved_(run.checkpoint()) {}

void Loop::run(std::string_view plan) {
  if (!finished()) write_file(folder_ / "plan.txt", plan);
  if (saved_ && finished())
    log("This run is finished. To extend it, give a --steps above {}{}", state_.step,
        settings_.max_time ? ", or a longer --max-time" : "");
  if (saved_ && !finished()) log("Resuming after step {}", format_count(state_.step));
  defer_interrupts();
  try {
    train();
    if (pending_interrupt() == 0) keep_average();
  } catch (const std::exception& error) {
    report::write_failure(folder_, message_of(error));
    throw;
  }
  const bool interrupted = pending_interrupt() != 0;
  if (interrupted) save();
  report::write_page(folder_, report::Stage::stopped);
  if (!interrupted) return summarise();
  throw Error(128 + pending_interrupt(), "Interrupted after step {}; the same command resumes", state_.step);
}

void Loop::train() try {
  review();  // what an interruption cut short, or the loss before training
  while (!finished() && pending_interrupt() == 0) {
    update();
    review();
    if (due(*settings_.sample_every) && pending_interrupt() == 0) sample();
    if (since_page_.seconds() >= page_interval_) refresh_page();
  }
} catch (const OutOfMemory&) {
  save();  // the weights are those of the last whole update
  throw;
}

// It reads all the metrics, so a long run does it less often.
void Loop::refresh_page() {
  since_page_ = {};
  report::write_page(folder_, report::Stage::training);
  page_interval_ = std::max(10.0, 200 * since_page_.seconds());
}

void Loop::attempt(const char* doing, const std::function<void()>& work) {
  recorder_.note(doing, state_.step);
  replica_.attempt(doing, work);
}

std::optional<Score> Loop::run_validation() {
  recorder_.note("validating", state_.step);
  return replica_.validate();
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

void Loop::update() {
  const Stopwatch watch;
  const double rate =
      *settings_.lr * state_.schedule.factor(state_.step + 1, *settings_.warmup, settings_.schedule);
  recorder_.note("training", state_.step + 1);
  const auto [outcome, items, timing] = replica_.update(rate);
  ++state_.step;
  if (outcome.diverged) stop_diverged();

  const double seconds = watch.seconds();
  const double limit = settings_.max_time.value_or(INFINITY);
  state_.seconds += seconds;
  state_.schedule.fit_to_time(state_.step, state_.seconds, limit);
  metrics_.add(
      {state_.step, outcome.loss, rate, outcome.gradient_norm, items, seconds, machine_.peak_memory()},
      state_.schedule.last_step, limit - state_.seconds);
  forecast_.add(seconds, state_.schedule.last_step - state_.step, limit - state_.seconds, task_);
  if (const auto explanation = idle_time_.add(timing, seconds)) log_line(*explanation);
}

void Loop::sample() {
  recorder_.note("sampling", state_.step);
  const std::string text = replica_.sample();
  if (text.empty()) return;
  log("Sample after step {}:", format_count(state_.step));
  settings::write_output(text + "\n\n");
  report::add_sample(folder_, state_.step, text);
}

// Whatever follows an update. Doing it twice changes nothing, so a resumed run begins with it.
void Loop::review() {
  if (validation_due()) validate();
  if (state_.step == 0 || pending_interrupt() != 0) return;
  if (!finished() && due(*settings_.average_every)) attempt("saving", [&] { snapshots_.take(state_.step); });
  if (finished() || due(settings_.save_every) || since_save_.seconds() >= settings_.save_interval) save();
  keep_model();
}

void Loop::validate() {
  const Stopwatch watch;
  const std::optional<Score> score = run_validation();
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
  export_model({state_.step, validated ? state_.latest : std::nullopt});
}

// The last checkpoint has been saved, so the weights are free to be replaced by their mean.
void Loop::keep_average() {
  const ModelOrigin kept = find_model_origin(folder_).value();
  if (kept.step == state_.step && kept.averaged > 1) return;
  ModelOrigin mean{.step = state_.step, .averaged = snapshots_.average(state_.step)};
  if (mean.averaged == 1) return;
  if (validates_) {
    replica_.share_weights();
    mean.validation = run_validation();
    if (!mean.validation) return;
    log("Validation of the mean of {} sets of weights: {}", mean.averaged, describe(*mean.validation));
    if (kept.validation && !mean.validation->beats(*kept.validation, task_.deciding_score())) return;
  }
  export_model(mean);
}

void Loop::export_model(const ModelOrigin& origin) {
  attempt("exporting",
          [&] { save_model(folder_, origin, [&](const fs::path& folder) { task_.export_model(folder); }); });
}

void Loop::save() {
  state_.metrics_bytes = metrics_.sync();
  const bool unchanged =
      saved_ && saved_->state.step == state_.step && saved_->state.metrics_bytes == state_.metrics_bytes;
  if (state_.step == 0 || unchanged) return;
  show_status(fmt::format("saving step {}", format_count(state_.step)));
  fs::path folder;
  attempt("saving", [&] {
    folder = save_checkpoint(folder_, state_, saved_ ? saved_->folder : "", settings_.keep_checkpoints,
                             [&](const fs::path& draft) {
                               task_.save_model(draft);
                               replica_.save_optimizer(draft);
                             });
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

void Loop::summarise() const {
  if (stopped_early())
    log("Stopped early: {} validations brought no new best (--patience 0 goes on)", state_.stale);
  const ModelOrigin kept = find_model_origin(folder_).value();
  if (kept.validation && state_.baseline &&
      !kept.validation->beats(*state_.baseline, task_.deciding_score())) {
    log("warning: the model is no better on held-out data than before; try more data or a lower --lr");
  }
  log("The report is {}", (folder_ / "report.html").string());
  log("Trained {} steps in {}. The model is in {} (step {}{}{})", format_count(state_.step),
      format_seconds(state_.seconds), (folder_ / "model").string(), format_count(kept.step),
      kept.averaged > 1 ? ", averaged" : "",
      kept.validation ? ", validation " + describe(*kept.validation) : "");
}

}  // namespace headroom::train
