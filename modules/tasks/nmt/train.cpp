#include <charconv>
#include <ranges>

#include "data/example_pairs.h"
#include "formats/hub.h"
#include "runtime/log.h"
#include "settings/values.h"
#include "tasks/nmt/commands.h"
#include "tasks/nmt/opennmt_command.h"
#include "tasks/nmt/presets.h"
#include "tasks/nmt/recipe.h"
#include "tasks/nmt/translation_task.h"
#include "train/trainer.h"

namespace headroom::tasks {
namespace {

// train.en and train.de give train-en-de.
std::string data_name(const NmtSettings& s) {
  if (s.src.empty() || s.tgt.empty()) return "example";
  const auto plain = [](const fs::path& path) { return path.extension() == ".gz" ? path.stem() : path; };
  const fs::path source = plain(s.src[0]), target = plain(s.tgt[0]);
  if (!source.has_extension() || !target.has_extension() || source.extension() == target.extension())
    return source.stem();
  return fmt::format("{}-{}-{}", source.stem().string(), source.extension().string().substr(1),
                     target.extension().string().substr(1));
}

// What depends only on the command, and must be settled before it is compared with an earlier run's.
void normalise(NmtSettings& s) {
  if (!s.model.empty() && find_preset(s.model) == nullptr) {
    if (!fs::exists(s.model)) {
      throw BadInput("--model {} is neither a folder nor a preset; did you mean {}?", s.model,
                     settings::nearest(s.model, preset_names()));
    }
    s.model = fs::canonical(s.model);
  }
  if (s.train.out.empty()) s.train.out = "runs/nmt-" + data_name(s);
}

data::ParallelText gather_text(const NmtSettings& s) {
  if (!s.src.empty() || !s.tgt.empty())
    return {data::pair_files(s.src, s.tgt, "--src and --tgt"), s.encoding};
  if (!s.valid_src.empty())
    throw BadInput("--valid-src is for validation; give the text to learn as --src and --tgt");
  log("No text was given, so this trains on a small built-in example. For your own: nmt-train --src FILE "
      "--tgt FILE");
  return {{data::write_example_pairs(cache_folder() / "example-pairs")}};
}

std::vector<double> parse_weights(const std::vector<std::string>& lists) {
  std::vector<double> weights;
  for (const std::string& list : lists) {
    for (const auto part : std::views::split(list, ',')) {
      const std::string_view word = data::trimmed({part.begin(), part.end()});
      const auto [end, error] = std::from_chars(word.begin(), word.end(), weights.emplace_back());
      if (error != std::errc() || end != word.end())
        throw BadInput("--weights must be numbers, as in 3,1, not '{}'", list);
    }
  }
  return weights;
}

bool names_tokenizer(const NmtSettings& s) {
  return !(s.src_vocab.empty() && s.src_spm.empty() && s.tgt_vocab.empty() && s.tgt_spm.empty());
}

// `earlier` is the folder of the model that the run starts from, if there is one.
data::PairTokenizer choose_tokenizer(NmtSettings& s, const fs::path& earlier,
                                     const data::PairSurvey& survey) {
  if (!names_tokenizer(s)) {
    if (!earlier.empty()) return data::PairTokenizer::load(earlier);
    if (!s.vocab_size) s.vocab_size = suitable_vocabulary_size(survey.pairs);
    return data::PairTokenizer::learn(survey.sample, static_cast<int32_t>(*s.vocab_size));
  }
  if ((s.src_vocab.empty() && s.src_spm.empty()) || (s.tgt_vocab.empty() && s.tgt_spm.empty()))
    throw BadInput("only one language has a vocabulary or a sentencepiece model; give both, or neither");
  if (s.vocab_size) throw BadInput("--vocab-size is for learnt subwords, but vocabularies were given");
  data::PairTokenizer given{{s.src_vocab, s.src_spm}, {s.tgt_vocab, s.tgt_spm}};
  if (earlier.empty()) return given;
  const data::PairTokenizer own = data::PairTokenizer::load(earlier);
  if (own.source.fingerprint() != given.source.fingerprint() ||
      own.target.fingerprint() != given.target.fingerprint()) {
    throw BadInput(
        "the model in {} has other vocabularies than those given; for a new one, choose another --out",
        earlier.string());
  }
  return given;
}

TranslationConfig preset_config(const NmtSettings& s, const data::PairTokenizer& tokenizer) {
  models::Seq2SeqConfig config = find_preset(s.model)->config;
  config.encoder_layers = s.encoder_layers.value_or(s.layers.value_or(config.encoder_layers));
  config.decoder_layers = s.decoder_layers.value_or(s.layers.value_or(config.decoder_layers));
  config.hidden = s.ffn.value_or(config.hidden / config.width * s.width.value_or(config.width));
  config.width = s.width.value_or(config.width);
  config.heads = s.heads.value_or(config.heads);
  const bool suits = tokenizer.joint() && (!names_tokenizer(s) || s.model == "transformer-mini");
  config.shared_embeddings =
      s.embeddings == "auto" ? config.shared_embeddings || suits : s.embeddings == "shared";
  return {.network = config, .source_end = s.source_end};
}

void refuse_changes(const NmtSettings& s, const settings::Options& options, const TranslationConfig& own) {
  const models::Seq2SeqConfig& sizes = own.network;
  const auto check = [&](const char* name, bool same) {
    if (options.given(name) && !same) throw BadInput("--{} cannot change the model in {}", name, s.model);
  };
  check("layers", s.layers == sizes.encoder_layers && s.layers == sizes.decoder_layers);
  check("encoder-layers", s.encoder_layers == sizes.encoder_layers);
  check("decoder-layers", s.decoder_layers == sizes.decoder_layers);
  check("width", s.width == sizes.width);
  check("heads", s.heads == sizes.heads);
  check("ffn", s.ffn == sizes.hidden);
  check("vocab-size", false);
  check("embeddings", s.embeddings != (sizes.shared_embeddings ? "separate" : "shared"));
  check("source-end", s.source_end == own.source_end);
}

void describe(const NmtSettings& s, const TranslationModel& model, const TranslationData& data) {
  const models::Seq2SeqConfig& config = model.config.network;
  log("Model {}: {} parameters; {}+{} layers, width {}, {} heads, FFN {}, {} embeddings", s.model,
      format_count(model.parameters.count()), config.encoder_layers, config.decoder_layers, config.width,
      config.heads, config.hidden, config.shared_embeddings ? "shared" : "separate");
  log("Text: {} pairs, {} target tokens, {} pairs for validation; vocabularies of {} and {} {}",
      format_count(data.corpus.size()), format_count(data.corpus.target_tokens()),
      format_count(std::ssize(data.validation)), format_count(config.source_vocabulary),
      format_count(config.target_vocabulary),
      model.tokenizer.target.subwords() != nullptr ? "subwords" : "words");
  if (s.train.eval_only) return;
  log("Recipe: schedule {}, warm-up {}, dropout {}, label smoothing {}", s.train.schedule,
      format_count(*s.train.warmup), s.train.dropout, s.label_smoothing);
}

void train_translator(NmtSettings& s, settings::Options& options) {
  normalise(s);
  train::RunFolder run(options, s.train, "nmt");
  if (s.train.eval_only && s.src.empty() && s.tgt.empty()) {
    s.src = s.valid_src;
    s.tgt = s.valid_tgt;
  }
  const Machine machine = train::open_machine(s.train);

  const bool resumes = !run.own_model().empty();
  const bool from_model = !s.model.empty() && find_preset(s.model) == nullptr;
  const fs::path earlier = resumes || !from_model ? run.own_model() : formats::find_local_model(s.model);
  run.check_model(earlier);
  std::optional<TranslationConfig> config;
  if (!earlier.empty()) config = read_translation_config(earlier);
  if (from_model) refuse_changes(s, options, *config);

  const data::ParallelText text = gather_text(s);
  const bool validation_given = !s.valid_src.empty() || !s.valid_tgt.empty();
  std::vector<data::TextPair> validation;
  if (validation_given)
    validation = data::read_pairs(data::pair_files(s.valid_src, s.valid_tgt, "--valid-src and --valid-tgt"),
                                  s.encoding);
  const std::vector<double> weights = parse_weights(s.weights);
  std::optional<data::PairSurvey> survey(text);
  data::CorpusSpec spec{.longest = {s.max_src_length, s.max_tgt_length}, .threads = machine.threads};
  if (!validation_given) validation = spec.held_out = survey->hold_out(s.valid_pairs);
  if (s.model.empty()) s.model = suitable_preset(survey->pairs);
  const data::PairTokenizer tokenizer = choose_tokenizer(s, earlier, *survey);
  const data::ParallelCorpus corpus(text, *survey, tokenizer, spec);
  survey.reset();

  const Situation situation{.pairs = corpus.size(),
                            .target_tokens = corpus.target_tokens(),
                            .example = s.src.empty(),
                            .fine_tunes = from_model && !s.train.from_scratch,
                            .validates = !validation.empty(),
                            .resumes = resumes,
                            .speed = usual_speed(machine, s.train.ranks.value_or(1))};
  if (s.model == "transformer-mini") train::prefer_muon(options, s.train);
  choose_batch_and_dropout(s, options, situation);
  const data::PairBatches batches(corpus, {.size = *s.train.batch_size,
                                           .counts_pairs = s.batch_unit == "pairs",
                                           .weights = weights,
                                           .seed = static_cast<uint64_t>(s.train.seed)});
  if (!config) config = preset_config(s, tokenizer);
  config->longest_source = std::max(config->longest_source, s.max_src_length);
  config->network.dropout = s.train.dropout;
  config->network.attention_dropout = *s.attention_dropout;
  config->network.hidden_dropout = *s.ffn_dropout;
  config->network.frozen = s.tuning.frozen_layers(
      config->network.encoder_layers + config->network.decoder_layers, situation.fine_tunes);
  TranslationModel model(*config, tokenizer);
  model.parameters.set_rates([&](const std::string& part) { return model.network.is_frozen(part) ? 0 : 1; });
  choose_schedule(s, options, situation, config->network.width, batches.updates_per_epoch());

  const data::PairLengths longest{config->longest_source, std::max(config->longest_source, s.max_tgt_length)};
  TranslationData data{corpus, batches, data::validation_pairs(validation, tokenizer, longest)};
  describe(s, model, data);
  s.tuning.apply(model.parameters);
  TranslationTask task(model, std::move(data), s, resumes || situation.fine_tunes ? earlier : fs::path());
  train::run_trainer(task, s.train, machine, run);
}

}  // namespace

void nmt_train(int argc, const char* const* argv) {
  NmtSettings s;
  settings::Options options("nmt-train",
                            "Trains a translator on two text files, or on an OpenNMT-tf --config data.yml.",
                            "--src train.en --tgt train.de");
  declare(options, s);
  options.parse(argc, argv);
  train_translator(s, options);
  if (!s.train.dry_run && !s.train.eval_only)
    log("To translate with it: nmt-translate {} < FILE", train::shell_word(s.train.out));
}

}  // namespace headroom::tasks
