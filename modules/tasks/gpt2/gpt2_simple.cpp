#include "tasks/gpt2/gpt2_simple.h"

#include "runtime/error.h"

namespace headroom::tasks {

void SimpleRunName::declare(settings::Options& options) {
  options.add(run_name, {"run-name", "As in gpt-2-simple: the run is CHECKPOINT-DIR/RUN-NAME"});
  options.add(checkpoint_dir, {"checkpoint-dir", "With --run-name (default: checkpoint)"});
}

void SimpleRunName::apply(settings::Options& options, std::string_view option) const {
  if (run_name.empty() && checkpoint_dir.empty()) return;
  if (options.given(option))
    throw BadInput("--{} and --run-name or --checkpoint-dir both name the run; give one", option);
  options.set(option, fs::path(checkpoint_dir.empty() ? "checkpoint" : checkpoint_dir) /
                          (run_name.empty() ? "run1" : run_name));
}

void SimpleFinetuning::declare(settings::Options& options) {
  run.declare(options);
  options.add(accumulate_gradients, {.name = "accumulate-gradients",
                                     .help = "Multiplies --batch-size, which is then 1 unless given",
                                     .min = 1,
                                     .max = 1e6});
  options.add(restore_from,
              {"restore-from", "latest resumes; fresh refuses to; a folder is taken as --model"});
  options.add(saves_memory, {"use-memory-saving-gradients", "The same as --recompute all"});
}

void SimpleFinetuning::apply(settings::Options& options, std::optional<int64_t> batch_size) const {
  run.apply(options, "out");
  if (accumulate_gradients)
    options.set("batch-size", std::to_string(batch_size.value_or(1) * *accumulate_gradients));
  if (restore_from != "latest" && restore_from != "fresh") options.set("model", restore_from);
  if (saves_memory) options.set("recompute", "all");
}

void SimpleFinetuning::check(const fs::path& out) const {
  if (restore_from == "fresh" && fs::exists(out / "checkpoints"))
    throw BadInput("--restore-from fresh would overwrite the run in {}; delete it, or name another run",
                   out.string());
}

}  // namespace headroom::tasks
