#pragma once

#include <functional>
#include <optional>

#include "runtime/files.h"
#include "train/state.h"

namespace headroom::train {

struct Checkpoint {
  fs::path folder;  // a model's files, optimizer.safetensors and state.json
  State state;
};

bool has_checkpoints(const fs::path& run);

// The newest one whose files match their checksums. It names those that do not.
std::optional<Checkpoint> find_checkpoint(const fs::path& run);

// Writes a checkpoint, whole or not at all; `fill` writes the tensors. It leaves `kept` in all: this one,
// then `previous` and those before it.
fs::path save_checkpoint(const fs::path& run, const State& state, const fs::path& previous, int64_t kept,
                         const std::function<void(const fs::path&)>& fill);

// Where a run's model/ came from.
struct ModelOrigin {
  int64_t step;
  std::optional<Score> validation;
  int64_t averaged = 1;  // how many sets of weights it is the mean of
};

std::optional<ModelOrigin> find_model_origin(const fs::path& run);
void save_model(const fs::path& run, const ModelOrigin& origin,
                const std::function<void(const fs::path&)>& fill);

}  // namespace headroom::train
