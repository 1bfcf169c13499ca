#pragma once

#include <map>
#include <string>

#include "runtime/files.h"

namespace headroom::tasks {

// The flags that the pipeline in Rasa's config.yml stands for, by name, and their values. It warns of each
// component and key that has no effect here. A file that the user has not `named` may be another tool's.
std::map<std::string, std::string> read_rasa_config(const fs::path& path, bool named);

}  // namespace headroom::tasks
