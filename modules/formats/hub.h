#pragma once

#include <string>

#include "runtime/files.h"

namespace headroom::formats {

// One spelling for each model: an absolute path for a folder, else its Hub name. Knows GPT-2's short names.
std::string canonical_model_name(const std::string& name);

// The folder that holds a model's config.json. `name` is a folder, a run, a checkpoint, or a short or Hub
// name. A Hub model comes from the standard Hugging Face cache, and is downloaded into it if it is not there.
fs::path find_model(const std::string& name, bool with_weights = true);

// The same for a task that has no models on the Hub.
fs::path find_local_model(const std::string& name);

}  // namespace headroom::formats
