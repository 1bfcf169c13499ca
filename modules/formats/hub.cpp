#include "formats/hub.h"

#include <algorithm>
#include <map>

#include "formats/safetensors.h"
#include "runtime/error.h"
#include "runtime/log.h"
#include "runtime/process.h"

namespace headroom::formats {
namespace {

// Arguments: the model's name, then the files wanted.
constexpr const char* download_script = R"(
import sys
try:
    from huggingface_hub import snapshot_download
    snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:])
except Exception as error:
    sys.exit(str(error).strip().splitlines()[0])
)";

fs::path hub_cache() {
  const std::string caches = environment("XDG_CACHE_HOME", environment("HOME", ".") + "/.cache");
  return environment("HF_HUB_CACHE", environment("HF_HOME", caches + "/huggingface") + "/hub");
}

// Empty if the cache does not have the whole model.
fs::path cached_snapshot(std::string name, bool with_weights) {
  if (const size_t slash = name.find('/'); slash != std::string::npos) name.replace(slash, 1, "--");
  const fs::path repository = hub_cache() / ("models--" + name);
  if (!fs::exists(repository / "refs/main")) return {};
  const fs::path folder = repository / "snapshots" / read_file(repository / "refs/main");
  const auto has = [&](const fs::path& file) { return fs::exists(folder / file); };
  const bool preprocessing =
      has("tokenizer.json") || (has("vocab.json") && has("merges.txt")) || has("preprocessor_config.json");
  const bool whole = has("config.json") && preprocessing &&
                     (!with_weights || std::ranges::all_of(weight_files(folder), has));
  return whole ? folder : fs::path();
}

fs::path model_in_folder(const fs::path& folder) {
  if (fs::exists(folder / "config.json")) return folder;
  if (fs::exists(folder / "model/config.json")) return folder / "model";
  if (!is_run_folder(folder)) {
    throw BadInput("{} is neither a model nor a run: it has no config.json and no run.toml", folder.string());
  }
  // A run that was stopped before it had a best model.
  fs::path latest;
  if (fs::exists(folder / "checkpoints")) {
    for (const fs::path& checkpoint : fs::directory_iterator(folder / "checkpoints")) {
      if (checkpoint.filename().string().starts_with("step-")) latest = std::max(latest, checkpoint);
    }
  }
  if (latest.empty()) throw BadInput("the run {} has not saved a model yet", folder.string());
  return latest;
}

bool looks_like_hub_name(const std::string& name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./").contains(c);
  };
  const size_t slash = name.find('/');
  return !name.empty() && std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
         std::ranges::all_of(name, allowed) && slash == name.rfind('/') && name.back() != '/' &&
         (slash == std::string::npos ||
          (!name.starts_with("runs/") && !fs::is_directory(name.substr(0, slash))));
}

}  // namespace

std::string canonical_model_name(const std::string& name) {
  static const std::map<std::string, std::string> short_names{
      {"gpt2", "openai-community/gpt2"},       {"gpt2-medium", "openai-community/gpt2-medium"},
      {"124m", "openai-community/gpt2"},       {"355m", "openai-community/gpt2-medium"},
      {"gpt2-xl", "openai-community/gpt2-xl"}, {"gpt2-large", "openai-community/gpt2-large"},
      {"1558m", "openai-community/gpt2-xl"},   {"774m", "openai-community/gpt2-large"},
      {"distilgpt2", "distilbert/distilgpt2"}};
  if (fs::is_directory(name)) return fs::canonical(name);
  std::string lower = name;
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto found = short_names.find(lower);
  return found == short_names.end() ? name : found->second;
}

fs::path find_model(const std::string& name, bool with_weights) {
  if (fs::is_directory(name)) return model_in_folder(name);
  if (fs::exists(name))
    throw BadInput("{} is a file; give the model's folder, which holds config.json", name);
  const std::string hub_name = canonical_model_name(name);
  if (!looks_like_hub_name(hub_name)) throw BadInput("there is no model folder '{}'", name);
  if (fs::path folder = cached_snapshot(hub_name, with_weights); !folder.empty()) return folder;

  log("Downloading {} from the Hugging Face Hub into {}", hub_name, hub_cache().string());
  std::vector<std::string> command{environment("HEADROOM_PYTHON", HEADROOM_PYTHON),
                                   "-P",
                                   "-c",
                                   download_script,
                                   hub_name,
                                   "config.json",
                                   "vocab.json",
                                   "merges.txt",
                                   "tokenizer.json",
                                   "tokenizer_config.json",
                                   "added_tokens.json",
                                   "special_tokens_map.json",
                                   "preprocessor_config.json"};
  if (with_weights) command.insert(command.end(), {"model*.safetensors", "model.safetensors.index.json"});
  if (run_program(command) != 0) {
    throw BadInput(
        "cannot download the model '{}'. Check the name (--help lists the short ones) "
        "and the network, or give a model's folder",
        name);
  }
  fs::path folder = cached_snapshot(hub_name, with_weights);
  if (folder.empty())
    throw BadInput("{} lacks a config.json, a tokenizer or image processor, or weights in safetensors format",
                   name);
  return folder;
}

fs::path find_local_model(const std::string& name) {
  if (!fs::exists(name)) throw BadInput("there is no run or model folder '{}'", name);
  return find_model(name);
}

}  // namespace headroom::formats
