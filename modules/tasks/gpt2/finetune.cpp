#include <cmath>

#include "data/example_text.h"
#include "formats/hub.h"
#include "runtime/error.h"
#include "runtime/log.h"
#include "tasks/gpt2/commands.h"
#include "tasks/gpt2/gpt2_simple.h"
#include "tasks/gpt2/text_task.h"
#include "tasks/tuning/tuning.h"
#include "train/trainer.h"

namespace headroom::tasks {
namespace {

constexpr const char* mini = "mini";
constexpr models::Gpt2Config mini_config{
    .positions = 128, .width = 128, .layers = 4, .heads = 4, .hidden = 512};

struct FinetuneSettings {
  data::TextSource text;
  std::string model;
  std::optional<int64_t> context, layers, width, heads;
  std::optional<double> val_fraction;
  SampleSpec samples;
  bool freeze_embeddings = false;
  SimpleFinetuning simple;
  TuningSettings tuning;
  train::TrainSettings train;
};

void declare(settings::Options& options, FinetuneSettings& s) {
  using enum settings::Scope;
  options.add(s.text.paths,
              {.name = "text",
               .help = "Files, folders or globs: text, CSV or JSON Lines (default: a built-in example)",
               .scope = run,
               .positional = true,
               .alias = "dataset"});
  options.add(s.text.encoding, {"encoding", "Of the text files, such as windows-1252", run});
  options.add(s.text.column, {"column", "The CSV column or JSON key that holds the text", run});
  options.add(s.model,
              {.name = "model",
               .help = "124M, 355M, 774M, 1558M, distilgpt2, a Hub name, a folder or a run (default: 124M, "
                       "or from scratch the small preset mini)",
               .scope = fixed,
               .alias = "model-name"});
  options.add(s.context,
              {"context", "Tokens in a training window (default: the model's)", fixed, 1, max_positions});
  options.add(s.layers, {"layers", "From scratch: how many blocks", fixed, 1, max_layers});
  options.add(s.width, {"width", "From scratch: the model's width", fixed, 1, max_width});
  options.add(s.heads, {"heads", "From scratch: attention heads", fixed, 1, max_heads});
  options.add(
      s.val_fraction,
      {"val-fraction", "The share held out at the end (default: 0.1, at most 65,536 tokens)", fixed, 0, 0.9});
  options.add(s.samples.prompt,
              {"sample-prompt", "What samples continue (default: the text's first words)", run});
  options.add(s.samples.length, {"sample-length", "The most tokens in a sample", run, 1, 1e5});
  options.add(s.samples.count, {.name = "samples",
                                .help = "How many are written each time",
                                .scope = run,
                                .min = 1,
                                .max = 1000,
                                .alias = "sample-num"});
  options.add(s.freeze_embeddings, {.name = "freeze-embeddings",
                                    .help = "Train only the blocks",
                                    .scope = fixed,
                                    .if_not_stored = "false",
                                    .alias = "only-train-transformer-layers"});
  declare(options, s.tuning);
  train::declare(options, s.train);
  s.simple.declare(options);
}

// The last part of the first path that has no wildcard, without its extension.
std::string data_name(const data::TextSource& text) {
  if (text.paths.empty()) return "example";
  fs::path path = fs::absolute(text.paths.front()).lexically_normal();
  while (path.has_relative_path() &&
         (!path.has_filename() || path.filename().string().find_first_of("*?[") != std::string::npos)) {
    if (path.has_filename() && fs::exists(path)) break;
    path = path.parent_path();
  }
  return path.stem();
}

// What depends only on the command, and must be settled before it is compared with an earlier run's.
void normalise(FinetuneSettings& s) {
  if (s.model.empty()) s.model = s.train.from_scratch ? mini : "124M";
  if (s.model == mini) {
    s.train.from_scratch = true;
  } else {
    s.model = formats::canonical_model_name(s.model);
  }
  if (s.train.out.empty()) s.train.out = "runs/gpt2-" + data_name(s.text);
}

data::TextSource gather_text(data::TextSource text) {
  if (text.paths.empty()) {
    log("No text was given, so this trains on a small built-in example. For your own: gpt2-finetune FILE");
    const fs::path example = cache_folder() / "example.txt";
    fs::create_directories(example.parent_path());
    write_file(example, data::example_text());
    return {.paths = {example}};
  }
  for (const std::string& path : text.paths) {
    if (fs::path(path).lexically_normal() == "shakespeare.txt" && !fs::exists(path))
      data::fetch_shakespeare(path);
  }
  return text;
}

models::Gpt2Config choose_config(const FinetuneSettings& s, const fs::path& folder, bool random_weights) {
  if (!s.train.from_scratch && (s.layers || s.width || s.heads)) {
    throw BadInput("--layers, --width and --heads need --from-scratch: a pretrained model has its own sizes");
  }
  if (s.train.from_scratch && s.freeze_embeddings)
    throw BadInput("--freeze-embeddings needs a pretrained model");
  models::Gpt2Config config = random_weights && s.model == mini ? mini_config : read_gpt2_config(folder);
  config.dropout = s.train.dropout;
  if (random_weights) config.layers = s.layers.value_or(config.layers);
  config.frozen = s.tuning.frozen_layers(config.layers, !s.train.from_scratch);
  if (!random_weights) return config;
  config.positions = s.context.value_or(config.positions);
  if (s.width) {
    config.width = *s.width;
    config.hidden = 4 * config.width;
    config.heads = config.width % 64 == 0 ? config.width / 64 : config.heads;
  }
  config.heads = s.heads.value_or(config.heads);
  return config;
}

int64_t held_out_tokens(const FinetuneSettings& s, int64_t tokens) {
  constexpr int64_t too_few = 32;  // to judge a model by
  if (tokens < 2) throw BadInput("the text is a single token; training needs at least two");
  if (s.val_fraction)
    return std::min(static_cast<int64_t>(*s.val_fraction * static_cast<double>(tokens)), tokens - 2);
  return tokens / 10 < too_few ? 0 : std::min<int64_t>(tokens / 10, 65536);
}

void fill_defaults(FinetuneSettings& s, const models::Gpt2Config& config, int64_t training_tokens,
                   const Machine& machine) {
  train::TrainSettings& train = s.train;
  const bool example = s.text.paths.empty();
  if (!s.context) s.context = std::min<int64_t>(config.positions, example ? 256 : max_positions);
  if (*s.context > config.positions) {
    throw BadInput("--context {} is more than the model's {} positions", *s.context, config.positions);
  }
  if (!train.batch_size) {
    // An epoch should still have many updates.
    const int64_t tokens = std::min<int64_t>(machine.device.is_cuda() ? 8192 : 1024, training_tokens / 64);
    train.batch_size = std::max<int64_t>(1, tokens / *s.context);
  }
  const auto width = static_cast<double>(config.width);
  if (!train.lr) {
    train.lr = train.from_scratch ? std::min(2e-3, 0.3 / width)
                                  : s.tuning.rate_factor() * 1e-4 * 768 / std::max(width, 768.0);
  }
  if (!train.steps && !train.epochs && !train.max_time) {
    const int64_t epoch = training_tokens / (*train.batch_size * *s.context) + 1;
    const int64_t most = example && !train.from_scratch ? 50 : 1000;
    train.steps =
        std::clamp<int64_t>((train.from_scratch ? 4 : 1) * epoch, train.from_scratch ? 200 : 20, most);
  }
}

}  // namespace

void gpt2_finetune(int argc, const char* const* argv) {
  FinetuneSettings s;
  settings::Options options("gpt2-finetune",
                            "Fine-tunes GPT-2 on your text, and leaves a model that transformers loads.");
  declare(options, s);
  options.parse(argc, argv);
  s.simple.apply(options, s.train.batch_size);
  normalise(s);
  s.simple.check(s.train.out);
  train::RunFolder run(options, s.train, "gpt2");
  const Machine machine = train::open_machine(s.train);

  const data::TextSource text = gather_text(s.text);
  const bool random_weights = s.train.from_scratch && run.own_model().empty();
  fs::path folder = run.own_model();
  // The weights wait until the text and the memory have been checked.
  const std::string name = s.model == mini ? "openai-community/gpt2" : s.model;
  if (folder.empty()) folder = formats::find_model(name, /*with_weights=*/false);
  const models::Gpt2Config config = choose_config(s, folder, random_weights);
  LanguageModel model(config, data::ByteBpe(folder));
  const data::TokenCorpus corpus(text, model.tokenizer, machine.threads);
  const int64_t held_out = held_out_tokens(s, corpus.size());
  fill_defaults(s, config, corpus.size() - held_out, machine);

  log("Model {}: {} parameters{}, context {}", s.model, format_count(model.parameters.count()),
      s.train.from_scratch ? " from scratch" : "", *s.context);
  model.parameters.set_rates([&](const std::string& part) {
    return model.network.is_frozen(part) || (s.freeze_embeddings && !part.starts_with("h.")) ? 0 : 1;
  });
  s.tuning.apply(model.parameters);
  log("Text: {} tokens, {}", format_count(corpus.size()),
      held_out > 0 ? "of which the last " + format_count(held_out) + " are held out"
                   : "none held out for validation");
  const std::string weights = run.own_model().empty() ? name : folder.string();
  TextTask task(model, corpus,
                {.context = *s.context,
                 .batch_size = *s.train.batch_size,
                 .held_out = held_out,
                 .seed = static_cast<uint64_t>(s.train.seed),
                 .weights = random_weights ? "" : weights,
                 .base = s.train.from_scratch ? "" : s.model,
                 .samples = s.samples});
  train::run_trainer(task, s.train, machine, run);
  if (!s.train.dry_run && !s.train.eval_only)
    log("To write with it: gpt2-generate {}", train::shell_word(s.train.out));
}

}  // namespace headroom::tasks
