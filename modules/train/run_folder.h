#pragma once

#include <optional>

#include "settings/options.h"
#include "train/checkpoints.h"
#include "train/train_settings.h"

namespace headroom::train {

// A run's folder, held against other processes. Nothing is written to it before `begin`.
class RunFolder {
 public:
  // If it holds an earlier run, the settings that were not given become that run's.
  RunFolder(settings::Options& options, const TrainSettings& settings, std::string task);

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] const std::optional<Checkpoint>& checkpoint() const { return checkpoint_; }
  // The model to start from: the checkpoint, or for --eval-only the best. Empty for a new run.
  [[nodiscard]] fs::path own_model() const;

  [[nodiscard]] bool given(std::string_view option) const { return options_.given(option); }
  [[nodiscard]] std::string settings_text() const { return options_.run_file_text({}); }

  // Refuses --eval-only where the task has found no `model` to start from.
  void check_model(const fs::path& model) const;
  // Refuses data other than the earlier run's, and otherwise says how the settings differ from its own.
  void check_data(const std::string& fingerprint) const;
  // Creates the folder, and records the settings as they now stand.
  void begin(const std::string& fingerprint);

 private:
  void lock();
  void resume();
  [[nodiscard]] bool holds_training() const;
  [[noreturn]] void refuse(std::string_view reason) const;

  settings::Options& options_;
  fs::path path_;
  bool eval_only_;
  settings::RunIdentity identity_;
  std::vector<std::string> kept_, changed_;
  std::optional<File> lock_;
  std::optional<Checkpoint> checkpoint_;
};

// Quoted for a shell, if it needs to be.
std::string shell_word(const std::string& word);

}  // namespace headroom::train
