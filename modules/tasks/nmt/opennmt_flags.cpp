#include "tasks/nmt/opennmt_flags.h"

#include <algorithm>
#include <set>

#include "data/yaml_file.h"
#include "runtime/error.h"

namespace headroom::tasks {
namespace {

using Names = std::set<std::string>;

const Names valued{"model_type",
                   "model_dir",
                   "run_dir",
                   "data_dir",
                   "checkpoint_path",
                   "num_gpus",
                   "features_file",
                   "labels_file",
                   "predictions_file",
                   "log_level",
                   "intra_op_parallelism_threads",
                   "inter_op_parallelism_threads"};
const Names switches{"auto_config",     "with_eval",        "mixed_precision",    "jit_compile",
                     "eager_execution", "gpu_allow_growth", "log_prediction_time"};
const Names our_switches{"--dry-run", "--eval-only", "--from-scratch", "--gentle",
                         "--scores",  "--sample",    "--source-end"};
const Names run_types{"train", "train_and_eval", "eval", "infer"};

const std::map<std::string, std::string> refusals{
    {"--horovod", "give --num_gpus, or start it with torchrun"},
    {"--continue_from_checkpoint", "a run resumes from its own folder, so name that as model_dir"},
    {"export", "a run's model/ folder is a CTranslate2 model already"},
    {"average_checkpoints", "training averages by itself; set train.average_last_checkpoints or --average"},
    {"score",
     "`eval` gives the loss of a whole file, and nmt-translate --scores scores its own translations"},
    {"update_vocab", "a model keeps the vocabulary that it was first trained with"}};

std::string dashed(std::string flag) {
  std::ranges::replace(flag, '_', '-');
  return flag;
}

// Makes two words of --name=value, if the flag may be OpenNMT-tf's.
std::vector<std::string> split_values(const std::vector<std::string>& words) {
  std::vector<std::string> split;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    const std::string name =
        word.starts_with("--") && equals != std::string::npos ? word.substr(2, equals - 2) : "";
    if (valued.contains(name) || name == "config") {
      split.insert(split.end(), {"--" + name, word.substr(equals + 1)});
    } else {
      split.push_back(word);
    }
  }
  return split;
}

}  // namespace

OpenNmtFlags::OpenNmtFlags(const std::vector<std::string>& command) {
  const std::vector<std::string> words = split_values(command);
  std::vector<std::string> bare;  // a run type, or nmt-translate's run
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    const std::string name = word.starts_with("--") ? word.substr(2) : "";
    const auto next_is = [&](const auto& test) { return at + 1 < words.size() && test(words[at + 1]); };
    const auto is_value = [](const std::string& next) { return !next.starts_with("--"); };
    if (name == "config" && next_is(data::has_yaml_extension)) {
      while (next_is(data::has_yaml_extension)) configs.push_back(words[++at]);
    } else if (valued.contains(name)) {
      if (!next_is(is_value)) throw BadInput("{} needs a value", word);
      theirs[name] = words[++at];
    } else if (switches.contains(name)) {
      theirs[name] = "";
    } else if (!word.starts_with('-') || refusals.contains(word)) {
      bare.push_back(word);
    } else {
      ours.push_back(word);
      if (!word.contains('=') && !our_switches.contains(dashed(word)) && next_is(is_value))
        ours.push_back(words[++at]);
    }
  }
  if (!any()) return;
  for (const std::string& word : bare) {
    if (refusals.contains(word))
      throw BadInput("OpenNMT-tf's {} is not supported; {}", word, refusals.at(word));
    if (run_types.contains(word) && run_type.empty()) {
      run_type = word;
    } else if (!theirs.try_emplace("checkpoint_path", word).second || !fs::is_directory(word)) {
      throw BadInput("unexpected argument '{}'; the run types are train, eval and infer", word);
    }
  }
  if (our("model").value_or("").ends_with(".py")) {
    throw BadInput(
        "--model {}: a model written in Python is not supported; give --model_type Transformer, and "
        "set its sizes with --layers, --width, --heads and --ffn",
        *our("model"));
  }
}

std::optional<std::string> OpenNmtFlags::their(const std::string& name) const {
  const auto found = theirs.find(name);
  return found == theirs.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string> OpenNmtFlags::our(const std::string& name) const {
  std::optional<std::string> value;
  for (size_t at = 0; at < ours.size(); ++at) {
    const size_t equals = ours[at].find('=');
    if (dashed(ours[at].substr(0, equals)) != "--" + name) continue;
    value = equals != std::string::npos ? ours[at].substr(equals + 1)
            : at + 1 < ours.size()      ? ours[at + 1]
                                        : "";
  }
  return value;
}

}  // namespace headroom::tasks
