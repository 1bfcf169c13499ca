#include "train/run_folder.h"

#include <fmt/ranges.h>
#include <sys/file.h>

#include <algorithm>

#include "runtime/error.h"
#include "runtime/log.h"
#include "runtime/placement.h"

namespace headroom::train {

RunFolder::RunFolder(settings::Options& options, const TrainSettings& settings, std::string task)
    : options_(options),
      path_(settings.out),
      eval_only_(settings.eval_only),
      identity_{.task = std::move(task)} {
  if (!fs::exists(path_)) return;
  if (!fs::is_directory(path_)) throw BadInput("--out {} is a file, not a folder", path_.string());
  if (!is_run_folder(path_)) {
    if (has_visible_files(path_) && !eval_only_) {
      throw BadInput("{} has files in it and is not a run; give a new or empty folder as --out",
                     path_.string());
    }
    return;
  }
  if (!settings.eval_only && !settings.dry_run && placement().rank == 0) {
    lock();
    recover_folder(path_ / "model");
  }
  // A model that is named for scoring is not the one in the default folder.
  const bool scores_another = eval_only_ && !given("out") && options.given("model");
  // A run that never saved has nothing to keep.
  if (holds_training() && !scores_another) resume();
}

bool RunFolder::holds_training() const { return has_checkpoints(path_) || fs::exists(path_ / "model"); }

void RunFolder::resume() {
  const settings::RunIdentity stored = settings::Options::read_identity(path_ / "run.toml");
  if (stored.task != identity_.task)
    throw BadInput("{} holds a {} run; choose another --out", path_.string(), stored.task);
  identity_ = stored;
  const auto differences = options_.inherit(path_ / "run.toml");
  if (!differences.refused.empty()) {
    refuse(fmt::format("has settings that cannot change ({})", fmt::join(differences.refused, "; ")));
  }
  checkpoint_ = find_checkpoint(path_);
  if (!checkpoint_ && !eval_only_) refuse("has no whole checkpoint to resume from");
  kept_ = differences.kept;
  changed_ = differences.changed;
}

void RunFolder::refuse(std::string_view reason) const {
  throw BadInput(
      "the run in {0} {1}; nothing was changed.\nFor a new run, choose another --out. To train its model "
      "further, give: {2} ... --model {3} --out {4}",
      path_.string(), reason, options_.command(), shell_word(path_),
      shell_word((path_ / "").parent_path().string() + "-2"));
}

void RunFolder::lock() {
  if (lock_) return;
  if (flock(lock_.emplace(path_ / ".lock", File::Mode::append).descriptor(), LOCK_EX | LOCK_NB) != 0 &&
      errno == EWOULDBLOCK) {
    throw BadInput("another process is training in {}; wait for it, stop it, or choose another --out",
                   path_.string());
  }
}

fs::path RunFolder::own_model() const {
  if (eval_only_ && !identity_.data.empty() && fs::exists(path_ / "model")) return path_ / "model";
  return checkpoint_ ? checkpoint_->folder : fs::path();
}

void RunFolder::check_model(const fs::path& model) const {
  if (eval_only_ && model.empty())
    throw BadInput("--eval-only needs a model: name a run with --out or --model");
}

void RunFolder::check_data(const std::string& fingerprint) const {
  if (!identity_.data.empty() && identity_.data != fingerprint && !eval_only_)
    refuse("was trained on other data");
  if (!kept_.empty()) log("Keeping the run's settings: {}", fmt::join(kept_, ", "));
  if (!changed_.empty()) log("Changed settings: {}", fmt::join(changed_, ", "));
}

void RunFolder::begin(const std::string& fingerprint) {
  identity_.data = fingerprint;
  const std::string text = options_.run_file_text(identity_);
  fs::create_directories(path_);
  lock();
  if (!checkpoint_ && holds_training()) refuse("was begun by another process just now");
  write_file(path_ / "run.toml", text);
}

std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '-' || c == '_';
  };
  if (std::ranges::all_of(word, plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace headroom::train
