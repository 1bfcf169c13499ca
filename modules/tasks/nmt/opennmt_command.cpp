#include "tasks/nmt/opennmt_command.h"

#include <fmt/ranges.h>

#include "formats/hub.h"
#include "runtime/log.h"
#include "runtime/process.h"
#include "settings/values.h"
#include "tasks/nmt/commands.h"
#include "tasks/nmt/opennmt_flags.h"
#include "tasks/nmt/opennmt_keys.h"
#include "tasks/nmt/presets.h"
#include "tasks/nmt/translation_model.h"
#include "train/checkpoints.h"

namespace headroom::tasks {
namespace {

// The flags that come of OpenNMT-tf's command line and files.
class Rewriter {
 public:
  explicit Rewriter(const OpenNmtFlags& flags) : flags_(flags) {
    for (const std::string& path : flags.configs) {
      settings::YamlSettings file;
      file.read(path);
      yaml_.merge(file, {"params.optimizer_params", "params.decay_params"});
    }
    if (yaml_.mentions("save_data") || yaml_.mentions("data.corpus_1")) {
      throw BadInput(
          "{} is OpenNMT-py's, and only OpenNMT-tf's files are read; name the text with --src and --tgt",
          fmt::join(flags.configs, ", "));
    }
    find_folders();
    check_model_type();
    auto_config_ = yaml_.truth("auto_config") == true || flags.their("auto_config");
    if (auto_config_) {
      add_auto_config(yaml_, width());
      if (model_.empty() && !is_run_folder(run_)) model_ = "Transformer";
    }
    keys_ = translate_keys(yaml_, data_folders_);
    if (flags.their("intra_op_parallelism_threads").value_or("0") != "0")
      keys_.search.set("threads", flags.their("intra_op_parallelism_threads"));
  }

  FlagValues training() {
    FlagValues& result = keys_.training;
    result.merge(keys_.search);
    if (!run_.empty()) result.set("out", run_.string());
    if (!model_.empty()) result.set("model", model_);
    if (model_.starts_with("Transformer") && find_preset(model_) != nullptr) {
      result.set("embeddings", find_preset(model_)->config.shared_embeddings ? "shared" : "separate");
      result.insert({"source-end", {"false"}});
    }
    result.set("ranks", flags_.their("num_gpus"));
    if (result["src"].empty() && !flags_.our("src") && !is_run_folder(run_))
      throw BadInput("no training text was given; set data.train_features_file and data.train_labels_file");

    if (flags_.run_type == "eval") {
      result.set("eval-only", true);
      keys_.validation.set("valid-src", flags_.their("features_file"));
      keys_.validation.set("valid-tgt", flags_.their("labels_file"));
    }
    if (flags_.run_type != "train" || flags_.their("with_eval") || flags_.our("eval-every")) {
      result.merge(keys_.validation);
    } else {
      result.insert({{"eval-every", {"0"}}, {"valid-pairs", {"0"}}});
    }
    return result;
  }

  FlagValues translation() {
    FlagValues& result = keys_.translation;
    result.merge(keys_.search);
    // Validation keeps to a limit that follows the source, as a young model never ends a sentence.
    if (auto_config_) result.insert({"max-length", {"250"}});
    result.set("input", flags_.their("features_file"));
    result.set("output", flags_.their("predictions_file"));
    return result;
  }

  [[nodiscard]] std::string translator() const {
    if (!checkpoint_.empty()) return checkpoint_;
    if (run_.empty()) throw BadInput("no model was named; set model_dir, or give --checkpoint_path RUN");
    return run_;
  }

 private:
  void find_folders() {
    const std::string named = flags_.their("model_dir").value_or(yaml_.text("model_dir").value_or(""));
    const fs::path model_dir = named.empty() ? "" : fs::path(flags_.their("run_dir").value_or("")) / named;
    if (const auto folder = flags_.their("data_dir")) data_folders_.emplace_back(*folder);
    if (!named.empty()) data_folders_.push_back(model_dir);

    // A model_dir often holds vocabularies or TensorFlow's checkpoints, which are left alone.
    const bool taken =
        fs::is_directory(model_dir) && !is_run_folder(model_dir) && has_visible_files(model_dir);
    run_ = flags_.our("out").value_or(taken ? model_dir / "headroom" : model_dir);
    if (taken && !fs::exists(run_) && !flags_.our("out"))
      log("{} holds other files, so the run's folder is {}", model_dir.string(), run_.string());

    checkpoint_ = flags_.their("checkpoint_path").value_or("");
    const fs::path path = (checkpoint_ / "").parent_path();
    if (path.filename() == "avg" && !fs::exists(path))
      checkpoint_ = path.parent_path();  // model/ is the average
    if (fs::exists(path.string() + ".index") || (!path.empty() && fs::is_regular_file(path / "checkpoint")))
      throw BadInput("--checkpoint_path {} is TensorFlow's, which cannot be read; train anew", path.string());
  }

  void check_model_type() {
    const auto type = flags_.their("model_type");
    if (type && find_preset(*type) == nullptr) {
      throw BadInput("--model_type {} is not supported; did you mean {}? The models are {}", *type,
                     settings::nearest(*type, preset_names()), fmt::join(preset_names(), ", "));
    }
    const bool fine_tunes = !checkpoint_.empty() && checkpoint_ != run_;
    model_ = flags_.our("model").value_or(fine_tunes ? checkpoint_.string() : type.value_or(""));
  }

  // Of the model that will be trained, for Noam's rate.
  [[nodiscard]] int64_t width() const {
    int64_t given = 0;
    if (const auto word = flags_.our("width")) settings::store({.target = &given}, {*word}, "--width");
    if (given > 0) return given;
    const std::string name = !run_.empty() && train::has_checkpoints(run_) ? run_.string() : model_;
    const Preset* preset = find_preset(name);
    if (preset == nullptr && fs::is_directory(name))
      return read_translation_config(formats::find_local_model(name)).network.width;
    return (preset != nullptr ? preset : find_preset("Transformer"))->config.width;
  }

  const OpenNmtFlags& flags_;
  settings::YamlSettings yaml_;
  std::vector<fs::path> data_folders_;
  fs::path run_;
  fs::path checkpoint_;
  std::string model_;
  bool auto_config_ = false;
  OpenNmtKeys keys_;
};

// Whether nmt-train was given no data, and the current folder has some.
bool wants_local_config(const OpenNmtFlags& flags) {
  const bool has_data = flags.our("src") || flags.our("tgt") || flags.our("config") ||
                        !flags.configs.empty() || (flags.our("eval-only") && flags.our("valid-src")) ||
                        (!flags.any() && flags.our("out") && is_run_folder(*flags.our("out")));
  return !has_data && fs::exists("data.yml");
}

// `words` is without the program's name, and so is the result.
std::vector<std::string> rewrite(NmtProgram& program, std::vector<std::string> words) {
  OpenNmtFlags flags(words);
  if (flags.our("help") || flags.our("version") || std::ranges::contains(words, "-h"))
    return flags.any() ? flags.ours : words;
  if (program == NmtProgram::train && wants_local_config(flags)) {
    log("No data was given, so this reads data.yml");
    words.insert(words.begin(), {"--config", "data.yml"});
    flags = OpenNmtFlags(words);
  }
  if (!flags.any()) return words;
  if (!flags.run_type.empty())
    program = flags.run_type == "infer" ? NmtProgram::translate : NmtProgram::train;
  if (program == NmtProgram::train && flags.run_type != "eval" && flags.their("features_file"))
    throw BadInput("--features_file needs the run type infer or eval");

  Rewriter rewriter(flags);
  words.clear();
  if (program == NmtProgram::translate) words.push_back(rewriter.translator());
  for (const auto& [name, values] :
       program == NmtProgram::train ? rewriter.training() : rewriter.translation()) {
    if (flags.our(name)) continue;
    for (const std::string& value : values) words.push_back(fmt::format("--{}={}", name, value));
  }
  words.insert(words.end(), flags.ours.begin(), flags.ours.end());
  return words;
}

}  // namespace

void run_nmt(NmtProgram program, int argc, const char* const* argv) {
  std::vector<std::string> words = rewrite(program, {argv + 1, argv + argc});
  words.insert(words.begin(), argv[0]);
  (program == NmtProgram::train ? nmt_train : nmt_translate)(static_cast<int>(words.size()),
                                                             c_strings(words).data());
}

}  // namespace headroom::tasks
