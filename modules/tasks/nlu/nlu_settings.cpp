#include "tasks/nlu/nlu_settings.h"

#include <algorithm>

#include "tasks/limits.h"

namespace headroom::tasks {

settings::Options nlu_options(NluSettings& s) {
  using enum settings::Scope;
  settings::Options options("nlu-train", "Trains a model of intents and entities on Rasa's NLU files.");
  options.add(s.files,
              {.name = "files",
               .help = "Rasa's YAML files, or folders of them (default: data/, else a built-in example)",
               .scope = run,
               .positional = true});
  options.add(s.valid, {"valid", "A file or folder of examples to validate on", run});
  options.add(
      s.val_fraction,
      {"val-fraction", "The share held out without --valid (default: 0.05 from 2,000 examples on, else 0)",
       fixed, 0, 0.9});
  options.add(s.encoding, {"encoding", "Of the examples", run});
  options.add(s.rasa_config,
              {"rasa-config", "Rasa's config.yml, or none; --config takes it too (default: this folder's)"});
  options.add(s.model, {"model", "A run or a model's folder to start from (default: random weights)", fixed});
  options.add(
      s.report,
      {"report", "Where the scores and errors go (default: scores.json in the run; none for --eval-only)"});
  options.add(s.width, {"width", "The encoder's width (default: 256 from 2,000 examples on, else 128)", fixed,
                        4, max_width});
  options.add(s.layers, {"layers", "How many blocks it has (default: 2)", fixed, 1, max_layers});
  options.add(s.heads, {"heads", "Attention heads (default: 4)", fixed, 1, max_heads});
  options.add(s.no_entities, {"no-entities", "Learn only the intents", fixed});
  declare(options, s.answer);
  train::declare(options, s.train);
  return options;
}

void fill_defaults(NluSettings& s, int64_t examples) {
  train::TrainSettings& train = s.train;
  if (!train.batch_size) train.batch_size = std::clamp<int64_t>(examples / 512 * 8, 32, 128);
  if (!train.lr) train.lr = 0.4 / static_cast<double>(std::max<int64_t>(128, *s.width));
  if (!train.steps && !train.epochs && !train.max_time)
    train.steps = std::clamp<int64_t>(25 * examples / *train.batch_size, 600, 20'000);
}

// A feature's row, or a transition, has a gradient in few updates.
double rate_share(const std::string& parameter) {
  if (parameter == "transitions") return 10;
  return parameter.starts_with("features.") ? 2 : 1;
}

}  // namespace headroom::tasks
