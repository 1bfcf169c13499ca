#include "tasks/nmt/opennmt_keys.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "data/text_reader.h"
#include "decode/search_settings.h"
#include "runtime/log.h"

namespace headroom::tasks {
namespace {

using settings::YamlSettings;

constexpr int64_t longest = decode::longest_sentence;

// These change only speed, logs or TensorFlow's own files, or matter only beside a key that is refused.
constexpr std::array harmless{"data.export_vocabulary_assets",
                              "params.guided_alignment_weight",
                              "params.scheduled_sampling_k",
                              "params.max_margin_eta",
                              "params.decoding_subword_token",
                              "params.decoding_subword_token_is_spacer",
                              "train.batch_size_autotune_scale",
                              "train.keep_checkpoint_max",
                              "train.length_bucket_width",
                              "train.save_summary_steps",
                              "eval.batch_size",
                              "eval.batch_type",
                              "eval.length_bucket_width",
                              "eval.save_eval_predictions",
                              "eval.export_format",
                              "eval.max_exports_to_keep",
                              "infer.batch_size",
                              "infer.batch_type",
                              "infer.length_bucket_width",
                              "score"};

struct Unsupported {
  const char* key;
  const char* neutral = "";  // the value at which it does nothing
  const char* advice = "remove it";
};

constexpr auto unsupported = std::to_array<Unsupported>(
    {{"data.train_alignments"},
     {"data.example_weights", "", "train_files_weights can weigh whole files"},
     {"data.source_embedding"},
     {"data.target_embedding"},
     {"data.source_sequence_controls.start", "false"},
     {"data.target_sequence_controls", "true"},
     {"params.average_loss_in_time", "true", "the loss is always a mean over target tokens"},
     {"params.start_decay_steps", "0"},
     {"params.decay_step_duration", "1"},
     {"params.minimum_learning_rate", "0"},
     {"params.freeze_layers"},
     {"params.regularization", "", "--weight-decay is the nearest"},
     {"params.guided_alignment_type"},
     {"params.scheduled_sampling_type", "constant"},
     {"params.scheduled_sampling_read_probability", "1"},
     {"params.contrastive_learning", "false"},
     {"params.coverage_penalty", "0"},
     {"params.replace_unknown_target", "false", "with subwords there are no unknown words to replace"},
     {"params.decoding_noise"},
     {"params.optimizer_params.amsgrad", "false"},
     {"params.optimizer_params.clipnorm", "", "global_clipnorm clips the whole gradient"},
     {"params.optimizer_params.clipvalue", "", "global_clipnorm clips the whole gradient"},
     {"params.optimizer_params.weight_decay", "0", "give --weight-decay, which is multiplied by the rate"},
     {"params.decay_params.initial_learning_rate", "0"},
     {"train.moving_average_decay", "", "average_last_checkpoints does a like job"},
     {"infer.with_alignments", "false"}});

class KeyReader {
 public:
  KeyReader(YamlSettings& yaml, const std::vector<fs::path>& folders) : yaml_(yaml), folders_(folders) {}

  OpenNmtKeys translate() {
    data();
    optimizer();
    schedule();
    batches();
    evaluation();
    decoding();
    for (const char* key : harmless) yaml_.ignore(key);
    for (const auto& [key, neutral, advice] : unsupported) yaml_.refuse_unless(key, neutral, advice);
    yaml_.refuse_unknown();
    return keys_;
  }

 private:
  [[nodiscard]] std::string locate(const std::string& path) const {
    const auto folder =
        std::ranges::find_if(folders_, [&](const fs::path& f) { return fs::exists(f / path); });
    return folder == folders_.end() ? path : (*folder / path).string();
  }

  void files(FlagValues& flags, const std::string& flag, const std::string& key) {
    for (const std::string& path : yaml_.list(key)) flags[flag].push_back(locate(path));
  }

  void data() {
    files(train_, "src", "data.train_features_file");
    files(train_, "tgt", "data.train_labels_file");
    files(keys_.validation, "valid-src", "data.eval_features_file");
    files(keys_.validation, "valid-tgt", "data.eval_labels_file");
    train_["weights"] = yaml_.list("data.train_files_weights");
    for (const auto& [side, flag] :
         {std::pair<std::string, std::string>{"source", "src"}, {"target", "tgt"}}) {
      files(train_, flag + "-vocab", "data." + side + "_words_vocabulary");  // OpenNMT-tf 1's name
      files(train_, flag + "-vocab", "data." + side + "_vocabulary");
      tokenization("data." + side + "_tokenization", flag + "-spm");
    }
    train_.set("source-end", yaml_.truth("data.source_sequence_controls.end"));
  }

  // A map, or the name of a file that holds one. With no `type`, it is the OpenNMT Tokenizer's options.
  void tokenization(const std::string& key, const std::string& flag) {
    constexpr std::string_view advice =
        "the tokenizers are SpaceTokenizer and SentencePieceTokenizer. Tokenize the files beforehand, or "
        "remove the tokenization and vocabulary keys to have subwords learnt";
    if (const auto file = yaml_.text(key)) yaml_.read(locate(*file), key);
    const auto type = yaml_.text(key + ".type");
    const std::string options = type ? key + ".params" : key;
    if (type == "SentencePieceTokenizer") {
      files(train_, flag, options + ".model");
      if (train_[flag].empty()) yaml_.refuse(key + ".type", "name its model under params.model");
    } else if (type.value_or("OpenNMTTokenizer") == "OpenNMTTokenizer" && yaml_.mentions(options + ".mode")) {
      files(train_, flag, options + ".sp_model_path");
      if (yaml_.text(options + ".mode") != (train_[flag].empty() ? "space" : "none"))
        yaml_.refuse(options + ".mode", advice);
      yaml_.refuse_unless(options + ".spacer_annotate", train_[flag].empty() ? "false" : "true", advice);
    } else if (type && type != "SpaceTokenizer") {
      yaml_.refuse(key + ".type", advice);
    }
    yaml_.refuse_unless(key, "false", advice);
  }

  void optimizer() {
    const std::string options = "params.optimizer_params.";
    if (const auto name = yaml_.text("params.optimizer")) {
      if (name != "Adam" && name != "LazyAdam") yaml_.refuse("params.optimizer", "choose Adam or LazyAdam");
      for (const auto& [key, value] :
           {std::pair{"beta_2", "0.999"}, {"epsilon", "1e-7"}, {"global_clipnorm", "0"}})
        yaml_.suggest(options + key, value, "Keras");
    }
    train_.set("beta1", yaml_.number(options + "beta_1", 0, 0.9999));
    train_.set("beta2", yaml_.number(options + "beta_2", 0, 0.99999));
    train_.set("adam-epsilon", yaml_.number(options + "epsilon"));
    train_.set("clip", yaml_.number(options + "global_clipnorm"));
    train_.set("label-smoothing", yaml_.number("params.label_smoothing", 0, 0.9));
    for (const char* flag : {"dropout", "attention-dropout", "ffn-dropout"})
      train_.set(flag, yaml_.number("params.dropout", 0, 0.99));
  }

  // Both decays rise in a line and then fall as 1 / sqrt(step). They differ in what learning_rate means.
  void schedule() {
    const std::string key = "params.decay_type";
    const auto decay = yaml_.text(key);
    const auto rate = yaml_.number("params.learning_rate");
    const auto warmup = yaml_.integer("params.decay_params.warmup_steps", 1);
    const auto width = yaml_.number("params.decay_params.model_dim", 1);
    if (!decay) {
      if (rate > 0.1)
        yaml_.refuse("params.learning_rate", "without decay_type it is the rate itself; try 0.0003");
      if (rate) train_.insert({{"schedule", {"constant"}}, {"warmup", {"0"}}});
      return train_.set("lr", rate);
    }
    const bool noam = decay == "NoamDecay";
    if (!noam && decay != "InvSqrtDecay") yaml_.refuse(key, "choose NoamDecay, InvSqrtDecay or null");
    if (!rate || !warmup || (noam && !width))
      yaml_.refuse(key, "it needs learning_rate, and under decay_params warmup_steps and for Noam model_dim");
    train_.set("schedule", "noam");
    train_.set("warmup", warmup);
    train_.set("lr", noam ? *rate / std::sqrt(*width * static_cast<double>(*warmup)) : *rate);
  }

  void batches() {
    const auto type = yaml_.text("train.batch_type").value_or("examples");
    if (type != "examples" && type != "tokens") yaml_.refuse("train.batch_type", "choose tokens or examples");
    // How an update is cut up to fit in memory, which is batch_size's job there, is planned here.
    const int64_t size = std::max(yaml_.integer("train.batch_size", 0, 1e6).value_or(0),
                                  yaml_.integer("train.effective_batch_size", 0, 1e6).value_or(0));
    if (size > 0) {
      train_.set("batch-size", size);
      train_.set("batch-unit", type == "tokens" ? "tokens" : "pairs");
    }
    if (yaml_.integer("train.sample_buffer_size", -1) == 0)
      yaml_.refuse("train.sample_buffer_size", "the whole corpus is always shuffled");

    const auto limit = [&](const std::string& key, const std::string& flag, int64_t end_tokens) {
      const int64_t tokens = yaml_.integer(key, 2).value_or(longest) - end_tokens;
      if (yaml_.mentions(key)) train_.set(flag, std::min(tokens, longest - 1));
    };
    limit("train.maximum_features_length", "max-src-length", 0);
    limit("train.maximum_labels_length", "max-tgt-length", 1);

    const int64_t steps = yaml_.integer("train.max_step", 1, 1e9).value_or(1'000'000'000);
    if (yaml_.mentions("train.max_step")) train_.set("steps", steps);
    if (yaml_.truth("train.single_pass") == true) train_.set("epochs", 1);
    const auto spacing = yaml_.integer("train.save_checkpoints_steps", 1);
    train_.set("save-every", spacing);
    train_.set("average-every", spacing);
    if (const auto count = yaml_.integer("train.average_last_checkpoints"))
      train_.set("average", std::max<int64_t>(1, *count));
  }

  std::optional<std::string> metric(const std::string& key) {
    const auto name = yaml_.text(key);
    if (!name) return {};
    const std::string lower = data::ascii_lower(*name);
    if (lower != "bleu" && lower != "loss" && lower != "perplexity") yaml_.refuse(key, "choose bleu or loss");
    return lower == "bleu" ? "bleu" : "loss";
  }

  void evaluation() {
    FlagValues& flags = keys_.validation;
    flags.set("eval-every", yaml_.integer("eval.steps", 1));
    const auto patience = yaml_.integer("eval.early_stopping.steps");
    const std::string stopper = metric("eval.early_stopping.metric").value_or("loss");
    const auto chooser = metric("eval.export_on_best");
    flags.set("patience", patience);
    flags.set("min-improvement", yaml_.number("eval.early_stopping.min_improvement"));
    flags.set("best-by", chooser);
    if (patience > 0) {
      if (chooser && chooser != stopper)
        yaml_.refuse("eval.export_on_best", "give early_stopping the same metric");
      flags.set("best-by", stopper);
    }
    for (const char* key : {"eval.scorers", "eval.external_evaluators"}) {
      for (const std::string& scorer : yaml_.list(key)) {
        if (!data::ascii_lower(scorer).ends_with("bleu"))
          log("Validation reports BLEU and the loss, not {}", scorer);
      }
    }
  }

  void decoding() {
    keys_.search.set("beam", yaml_.integer("params.beam_width", 1, 64));
    keys_.search.set("length-penalty", yaml_.number("params.length_penalty", 0, 10));
    keys_.search.set("min-length", yaml_.integer("params.minimum_decoding_length", 0, longest));
    keys_.search.set("max-length", yaml_.integer("params.maximum_decoding_length", 1, longest));
    FlagValues& flags = keys_.translation;
    flags.set("n-best", yaml_.integer("params.num_hypotheses", 1));
    flags.set("n-best", yaml_.integer("infer.n_best", 1));
    flags.set("scores", yaml_.truth("infer.with_scores"));
    const auto temperature = yaml_.number("params.sampling_temperature");
    if (const int64_t top = yaml_.integer("params.sampling_topk").value_or(1); top != 1) {
      if (yaml_.integer("params.beam_width") > 1)
        yaml_.refuse("params.sampling_topk", "set beam_width: 1 too");
      flags.set("sample", true);
      flags.set("top-k", top);
      flags.set("temperature", temperature);
    }
  }

  YamlSettings& yaml_;
  const std::vector<fs::path>& folders_;
  OpenNmtKeys keys_;
  FlagValues& train_ = keys_.training;
};

}  // namespace

void add_auto_config(YamlSettings& yaml, int64_t width) {
  using Values = std::map<std::string, std::string>;
  Values values{{"params.optimizer", "LazyAdam"},
                {"params.learning_rate", "2"},
                {"params.decay_type", "NoamDecay"},
                {"params.dropout", "0.1"},
                {"params.label_smoothing", "0.1"},
                {"params.beam_width", "4"},
                {"params.length_penalty", "0"},
                {"params.minimum_decoding_length", "0"},
                {"train.batch_size", "3072"},
                {"train.batch_type", "tokens"},
                {"train.effective_batch_size", "25000"},
                {"train.max_step", "500000"},
                {"train.maximum_features_length", "100"},
                {"train.maximum_labels_length", "100"},
                {"train.save_checkpoints_steps", "5000"},
                {"train.average_last_checkpoints", "8"},
                {"eval.steps", "5000"},
                {"eval.early_stopping.steps", "0"}};
  // The user's own map replaces these two whole.
  if (!yaml.mentions("params.optimizer_params")) values["params.optimizer_params.beta_2"] = "0.998";
  if (!yaml.mentions("params.decay_params")) {
    values.merge(Values{{"params.decay_params.model_dim", std::to_string(width)},
                        {"params.decay_params.warmup_steps", "8000"}});
  }
  for (const auto& [key, value] : values) yaml.suggest(key, value, "--auto_config");
}

OpenNmtKeys translate_keys(YamlSettings& yaml, const std::vector<fs::path>& folders) {
  return KeyReader(yaml, folders).translate();
}

}  // namespace headroom::tasks
