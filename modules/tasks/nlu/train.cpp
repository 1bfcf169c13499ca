#include <fmt/ranges.h>

#include "data/yaml_file.h"
#include "ops/choose_kernels.h"
#include "report/page.h"
#include "runtime/log.h"
#include "runtime/process.h"
#include "settings/command.h"
#include "tasks/nlu/commands.h"
#include "tasks/nlu/nlu_scores.h"
#include "tasks/nlu/nlu_task.h"
#include "tasks/nlu/rasa_config.h"
#include "train/trainer.h"

namespace headroom::tasks {
namespace {

void parse(settings::Options& options, std::vector<std::string> words) {
  options.parse(static_cast<int>(words.size()), c_strings(words).data());
}

// The command, with the flags that Rasa's config.yml stands for where it does not give them itself.
std::vector<std::string> with_rasa_flags(std::vector<std::string> words) {
  for (size_t i = 1; i < words.size(); ++i) {
    const bool names_yaml = words[i] == "--config"
                                ? i + 1 < words.size() && data::has_yaml_extension(words[i + 1])
                                : words[i].starts_with("--config=") && data::has_yaml_extension(words[i]);
    if (names_yaml) words[i].insert(2, "rasa-");
  }
  NluSettings s;
  settings::Options options = nlu_options(s);
  parse(options, words);
  if (s.rasa_config.empty() && fs::exists("config.yml")) s.rasa_config = "config.yml";
  if (s.rasa_config.empty() || s.rasa_config == "none" || s.train.eval_only) return words;

  std::vector<std::string> flags;
  for (const auto& [name, value] : read_rasa_config(s.rasa_config, options.given("rasa-config"))) {
    const bool has_length = name == "epochs" && (options.given("steps") || options.given("max-time"));
    if (!options.given(name) && !has_length) flags.push_back(fmt::format("--{}={}", name, value));
  }
  if (!flags.empty()) log("From {}: {}", s.rasa_config, fmt::join(flags, " "));
  words.insert(words.begin() + 1, flags.begin(), flags.end());
  return words;
}

// nlu.yml and data/ are named for the folder that holds them.
std::string data_name(const std::vector<std::string>& files) {
  if (files.empty()) return "example";
  fs::path path = (fs::absolute(files.front()) / "").lexically_normal().parent_path();
  while ((path.stem() == "nlu" || path.stem() == "data") && path.parent_path().has_filename())
    path = path.parent_path();
  return path.stem();
}

// What depends only on the command, and must be settled before it is compared with an earlier run's.
void normalise(NluSettings& s) {
  if (s.files.empty() && data::holds_rasa_data("data")) s.files = {"data"};
  if (fs::is_directory(s.model)) s.model = fs::canonical(s.model);
  if (s.train.out.empty()) s.train.out = "runs/nlu-" + data_name(s.files);
}

// `earlier` is the model to start from, if any; `as_it_is`, whether its features and labels are kept too.
NluConfig choose_config(NluSettings& s, const NluData& data, const fs::path& earlier, bool as_it_is) {
  std::optional<NluConfig> own;
  if (!earlier.empty()) own = NluConfig::read(earlier);
  const EncoderSizes usual =
      own ? own->sizes : EncoderSizes{data.train.size() + data.validation.size() < 2000 ? 128 : 256, 2, 4};
  const auto size = [&](const char* name, std::optional<int64_t>& setting, int64_t otherwise) {
    if (own && setting.value_or(otherwise) != otherwise)
      throw BadInput("--{} cannot change the model in {}, which has {}", name, earlier.string(), otherwise);
    return *(setting = setting.value_or(otherwise));
  };
  const EncoderSizes sizes{size("width", s.width, usual.width), size("layers", s.layers, usual.layers),
                           size("heads", s.heads, usual.heads)};
  if (as_it_is) return std::move(*own);
  return {sizes, s.answer, Labels::of(data.train), {data.hints, data.train}, data.synonyms};
}

// With no held-out examples it scores the training ones, whose errors are mostly labels that disagree.
void score(const Interpreter& model, const NluData& data, const NluSettings& s, const Machine& machine) {
  const bool held_out = !data.validation.empty();
  const std::vector<data::Utterance>& examples = held_out ? data.validation : data.train;
  const ops::Kernels kernels = ops::choose_kernels(machine);
  NluReport scores(examples, model.read({.kernels = &kernels, .type = machine.type}, examples),
                   model.config.labels);
  scores.json["held_out"] = held_out;
  const fs::path path =
      s.report.empty() && !s.train.eval_only ? fs::path(s.train.out) / "scores.json" : fs::path(s.report);
  if (!path.empty()) write_file(path, scores.json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
  const std::string text = fmt::format(
      "{}{}; {} lists them", held_out ? "" : "On the training examples, so not a measure of new ones:\n",
      scores.text, path.empty() ? "--report FILE" : path.string());
  // --eval-only has written its one line to standard output.
  s.train.eval_only ? log_line(text) : settings::write_output(text + "\n");
}

}  // namespace

void nlu_train(int argc, const char* const* argv) {
  NluSettings s;
  settings::Options options = nlu_options(s);
  parse(options, with_rasa_flags({argv, argv + argc}));
  normalise(s);
  train::RunFolder run(options, s.train, "nlu");
  const bool resumes = !run.own_model().empty();
  const fs::path earlier = resumes || s.model.empty() ? run.own_model() : find_nlu_model(s.model);
  run.check_model(earlier);
  const Machine machine = train::open_machine(s.train);

  const NluData data(s, /*only_scores=*/s.train.eval_only && !resumes);
  const bool as_it_is = resumes || s.train.eval_only;
  Interpreter model(choose_config(s, data, earlier, as_it_is), s.train.dropout);
  model.parameters.set_rates(rate_share);
  fill_defaults(s, std::ssize(data.train));
  const Labels& labels = model.config.labels;
  if (!s.train.eval_only) log_line(data.describe(labels));
  data.warn_of_strays(labels);
  log("Model: {} parameters; {} layers, width {}, {} heads", format_count(model.parameters.count()),
      *s.layers, *s.width, *s.heads);

  const fs::path weights = s.train.from_scratch && !as_it_is ? fs::path() : earlier;
  NluTask task(model, data,
               {*s.train.batch_size, static_cast<uint64_t>(s.train.seed), s.train.dropout > 0, weights,
                !weights.empty() && !as_it_is});
  train::run_trainer(task, s.train, machine, run);
  if (s.train.dry_run) return;
  if (s.train.eval_only) return score(model, data, s, machine);
  model.load_weights(run.path() / "model");
  score(model, data, s, machine);
  report::write_page(run.path(), s.report.empty() ? report::Stage::scored : report::Stage::stopped);
  log("To try it: nlu-parse {}", train::shell_word(s.train.out));
}

}  // namespace headroom::tasks
