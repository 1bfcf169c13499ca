#pragma once

// gpt-2-simple's options that stand for others of ours. Those that only differ in name are aliases.

#include "settings/options.h"

namespace headroom::tasks {

struct SimpleRunName {
  std::string run_name, checkpoint_dir;

  void declare(settings::Options& options);
  // Gives the folder that they name to our `option`.
  void apply(settings::Options& options, std::string_view option) const;
};

struct SimpleFinetuning {
  SimpleRunName run;
  std::optional<int64_t> accumulate_gradients;
  std::string restore_from = "latest";
  bool saves_memory = false;

  void declare(settings::Options& options);
  void apply(settings::Options& options, std::optional<int64_t> batch_size) const;
  // Once the run's folder is known.
  void check(const fs::path& out) const;
};

}  // namespace headroom::tasks
