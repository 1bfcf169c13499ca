#include "train/train_settings.h"

#include "settings/machine_options.h"

namespace headroom::train {

void declare(settings::Options& options, TrainSettings& train) {
  using enum settings::Scope;
  constexpr auto seconds = settings::Unit::seconds;
  options.add(train.out,
              {"out", "The run's folder; the same one again resumes (default: runs/TASK-DATANAME)"});
  options.add(train.from_scratch, {"from-scratch", "Start from random weights", fixed});
  options.add(train.steps, {"steps", "Updates in all (default: to suit the data)", length, 1, 1e9});
  options.add(train.epochs, {"epochs", "Passes over the data", length, 1e-6, 1e6});
  options.add(train.max_time, {"max-time", "Training time in all, such as 10m", length, 1, 1e9, seconds});
  options.add(train.batch_size,
              {"batch-size", "What one update learns from; it need not fit in memory", run, 1, 1e6});
  options.add(train.lr, {.name = "lr",
                         .help = "The highest learning rate (default: to suit the model)",
                         .scope = run,
                         .alias = "learning-rate"});
  options.add(train.warmup, {"warmup", "Updates over which the rate rises (default: to suit the run)", run});
  options.add(train.schedule, {.name = "schedule",
                               .help = "What the rate does after warm-up",
                               .scope = run,
                               .choices = {"hold", "constant", "noam", "noam-decay"}});
  options.add(
      train.optimizer,
      {.name = "optimizer",
       .help = "For the layers' matrices (default: muon for transformer-mini and ViT's mini, else adamw)",
       .scope = fixed,
       .choices = {"adamw", "muon"},
       .if_not_stored = "adamw"});
  options.add(train.weight_decay, {"weight-decay", "On matrices", run, 0, 10});
  options.add(train.beta1, {"beta1", "AdamW's decay of the gradient's mean", run, 0, 0.9999});
  options.add(train.beta2, {"beta2", "AdamW's decay of the gradient's square", run, 0, 0.99999});
  options.add(train.adam_epsilon,
              {"adam-epsilon", "Added to the root of AdamW's mean square", run, 1e-20, 1});
  options.add(train.clip, {"clip", "The largest norm of the gradient; 0: no clipping", run});
  options.add(train.dropout, {"dropout", "The share of activations dropped", run, 0, 0.99});
  options.add(train.seed, {"seed", "Decides the initial weights, the data's order and dropout", fixed});
  options.add(train.eval_every,
              {"eval-every", "Updates between validations; 0: never (default: to suit the data)", run});
  options.add(train.eval_interval,
              {"eval-interval", "The longest time between validations; 0: any", run, 0, 1e9, seconds});
  options.add(train.patience,
              {"patience", "Stop after this many validations with no new best; 0: never", run});
  options.add(train.min_improvement,
              {"min-improvement", "How much better a new best must be to renew the patience", run});
  options.add(train.average,
              {"average", "At the end, try the mean of this many sets of weights as the model", run, 1, 100});
  options.add(train.average_every,
              {"average-every",
               "Updates between the sets that --average takes (default: half of --eval-every)", run, 1});
  options.add(
      train.sample_every,
      {"sample-every", "Updates between samples; 0: never (default: a fifth of the run, at least 100)", run});
  options.add(train.save_every, {"save-every", "Updates between checkpoints; 0: only by time", run});
  options.add(train.save_interval,
              {"save-interval", "The longest time between checkpoints", run, 1, 1e9, seconds});
  options.add(train.keep_checkpoints, {.name = "keep-checkpoints",
                                       .help = "How many of the latest checkpoints are kept",
                                       .scope = run,
                                       .min = 1,
                                       .alias = "max-checkpoints"});
  options.add(train.print_every,
              {"print-every", "Updates between lines of progress; 0: one line, rewritten"});
  options.add(train.micro_batch,
              {"micro-batch", "The most tokens computed at once (default: planned)", invocation, 1, 1e6});
  options.add(train.recompute, {.name = "recompute",
                                .help = "Which activations are computed twice, to save memory",
                                .choices = {"auto", "none", "cheap", "mlp", "all"}});
  options.add(train.moments,
              {.name = "moments",
               .help = "How AdamW keeps its moments; auto takes int8 only if nothing else fits",
               .scope = run,
               .choices = {"auto", "fp32", "int8"}});
  options.add(
      train.ranks,
      {"ranks",
       "Processes that share each update, each with a GPU or a part of the CPU (default: all GPUs that gain)",
       invocation, 1, 256});
  options.add(train.rank_timeout,
              {"rank-timeout", "All ranks stop once one has hung this long", invocation, 1, 1e6, seconds});
  options.add(
      train.gentle,
      {"gentle", "Raise the load slowly and rest between passes, for a weak power supply or fan", run});
  options.add(train.dry_run,
              {"dry-run", "Print the plan, its memory and its expected time, and train nothing"});
  options.add(train.eval_only,
              {"eval-only", "Print the validation scores of the run's model, or of --model"});
  settings::declare(options, train.machine);
}

void prefer_muon(const settings::Options& options, TrainSettings& train) {
  const bool tunes_adamw = options.given("beta1") || options.given("beta2") || options.given("adam-epsilon");
  if (train.optimizer.empty() && !tunes_adamw) train.optimizer = "muon";
}

}  // namespace headroom::train
